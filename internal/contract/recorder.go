package contract

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/scheduler"
)

// A Recorder is a subscriber for tests of a single scenario, which drive it through
// its Subscription. It is safe from any goroutine.
type Recorder[T any] struct {
	flux.Subscription
	demand  int64
	elapsed func() time.Duration

	mu       sync.Mutex
	values   []T
	timeline []string
	ended    bool
	err      error
}

// Record subscribes to f, with that much demand at first.
func Record[T any](ctx context.Context, f flux.Flux[T], demand int64) *Recorder[T] {
	start := scheduler.Now(ctx)
	r := &Recorder[T]{demand: demand, elapsed: func() time.Duration { return scheduler.Since(ctx, start) }}
	f.Subscribe(ctx, r)
	return r
}

// OnSubscribe implements flux.Subscriber.
func (r *Recorder[T]) OnSubscribe(up flux.Subscription) {
	if r.Subscription = up; r.demand > 0 {
		up.Request(r.demand)
	}
}

// OnNext implements flux.Subscriber.
func (r *Recorder[T]) OnNext(v T) { r.add(v, func() { r.values = append(r.values, v) }) }

// OnError implements flux.Subscriber.
func (r *Recorder[T]) OnError(err error) { r.add("#", func() { r.ended, r.err = true, err }) }

// OnComplete implements flux.Subscriber.
func (r *Recorder[T]) OnComplete() { r.add("|", func() { r.ended = true }) }

func (r *Recorder[T]) add(signal any, change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timeline = append(r.timeline, fmt.Sprintf("%v@%d", signal, r.elapsed().Milliseconds()))
	change()
}

// Timeline lists the signals with their times in milliseconds, as in "a@0 b@30 |@50".
// An error is "#".
func (r *Recorder[T]) Timeline() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Join(r.timeline, " ")
}

// Values returns the values so far.
func (r *Recorder[T]) Values() []T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.values)
}

// Completed reports whether the Flux has completed.
func (r *Recorder[T]) Completed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ended && r.err == nil
}

// Err returns the error that the Flux has failed with, if any.
func (r *Recorder[T]) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

// Discards adds a discard hook to ctx, and returns a way to list what it has been given.
func Discards[T any](ctx context.Context) (hooked context.Context, discarded func() []T) {
	r := &Recorder[T]{}
	return flux.WithDiscard(ctx, func(v T) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.values = append(r.values, v)
	}), r.Values
}
