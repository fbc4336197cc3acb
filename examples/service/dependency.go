package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// A mode is how the dependency behaves.
type mode string

const (
	healthy mode = "healthy"
	slow    mode = "slow"
	failing mode = "failing"
	hung    mode = "hung"
)

func parseMode(text string) (mode, error) {
	switch m := mode(text); m {
	case healthy, slow, failing, hung:
		return m, nil
	default:
		return "", fmt.Errorf("the mode must be healthy, slow, failing or hung, got %q", text)
	}
}

// A dependency stands for the search server that the search handler would call.
type dependency struct {
	slowCall time.Duration // how long a call takes in the slow mode

	mu      sync.Mutex
	mode    mode
	changed chan struct{} // closed when the mode is next set
}

func newDependency(m mode, slowCall time.Duration) *dependency {
	return &dependency{slowCall: slowCall, mode: m, changed: make(chan struct{})}
}

func (d *dependency) setMode(m mode) {
	d.mu.Lock()
	defer d.mu.Unlock()
	close(d.changed)
	d.mode, d.changed = m, make(chan struct{})
}

func (d *dependency) currentMode() (_ mode, changed <-chan struct{}) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.mode, d.changed
}

// call starts again whenever the mode is set, so that a hung call ends on recovery.
func (d *dependency) call(ctx context.Context) error {
	for {
		m, changed := d.currentMode()
		var answered <-chan time.Time
		switch m {
		case healthy:
			answered = time.After(200 * time.Millisecond)
		case slow:
			answered = time.After(d.slowCall)
		case failing:
			return errors.New("search server: 503 Service Unavailable")
		case hung: // No answer ever comes.
		}
		select {
		case <-answered:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-changed:
		}
	}
}
