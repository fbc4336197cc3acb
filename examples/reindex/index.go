package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/scheduler"
)

// An index stands in for a search engine, which is slow and can be down.
type index struct {
	say  func(who, what string)
	down atomic.Bool

	mu       sync.Mutex
	versions map[string]int
}

func (i *index) refresh(ctx context.Context, e edit) error {
	if err := scheduler.Sleep(ctx, 300*time.Millisecond); err != nil {
		return err
	}
	if i.down.Load() {
		i.say(e.profile, fmt.Sprintf("FAILED to index version %d", e.version))
		return errors.New("the index is down")
	}
	i.say(e.profile, fmt.Sprintf("indexed version %d", e.version))
	i.mu.Lock()
	defer i.mu.Unlock()
	i.versions[e.profile] = e.version
	return nil
}

func (i *index) check(truth map[string]int) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	if !maps.Equal(i.versions, truth) {
		return fmt.Errorf("the index is stale: it has %v, and the profiles are at %v", i.versions, truth)
	}
	return nil
}
