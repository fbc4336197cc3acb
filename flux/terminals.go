package flux

import (
	"context"
	"errors"

	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
)

// ForEach calls fn with each value and waits for the ending, which it returns.
// An error from fn cancels the pipeline and is returned. Calls of fn never
// overlap, run on the goroutines of the pipeline, and are over when ForEach
// returns.
//
// Demand: unbounded, so a source is slowed only by the time that fn takes.
func (f Flux[T]) ForEach(ctx context.Context, fn func(T) error) error {
	check.NotNil("flux.Flux.ForEach", "fn", fn != nil)
	return f.consume(ctx, Unbounded, fn)
}

// Collect waits for the ending and returns all the values. With an error it
// returns those that came before it.
//
// Reactor: Flux.collectList, then block.
func (f Flux[T]) Collect(ctx context.Context) ([]T, error) {
	var values []T
	err := f.ForEach(ctx, func(v T) error {
		values = append(values, v)
		return nil
	})
	return values, err
}

var errFound = errors.New("found")

// BlockFirst waits for the first value and cancels the rest. If there is none,
// the error is [ErrEmpty].
//
// Reactor: Flux.blockFirst.
func (f Flux[T]) BlockFirst(ctx context.Context) (T, error) {
	var first T
	err := f.consume(ctx, 1, func(v T) error {
		first = v
		return errFound
	})
	switch {
	case err == nil:
		err = ErrEmpty
	case errors.Is(err, errFound):
		err = nil
	}
	return first, err
}

// BlockLast waits for completion and returns the last value. If there is none,
// the error is [ErrEmpty].
//
// Reactor: Flux.blockLast.
func (f Flux[T]) BlockLast(ctx context.Context) (T, error) {
	var last, zero T
	missing := ErrEmpty
	err := f.ForEach(ctx, func(v T) error {
		last, missing = v, nil
		return nil
	})
	if err != nil {
		return zero, err
	}
	return last, missing
}

func (f Flux[T]) consume(ctx context.Context, demand int64, fn func(T) error) error {
	c := &consumer[T]{demand: demand, fn: fn, done: make(chan struct{})}
	f.Subscribe(ctx, c)
	if stuck := awaitSignal(ctx, c.done); stuck != nil {
		c.up.Cancel()
		return stuck
	}
	return c.err
}

// awaitSignal waits for a subscriber to be signalled. It need not watch ctx,
// whose end is such a signal, so it fails only if virtual time is stuck.
func awaitSignal(ctx context.Context, signalled <-chan struct{}) error {
	if env.Closed(signalled) {
		return nil
	}
	return env.Await(context.WithoutCancel(ctx), signalled)
}

type consumer[T any] struct {
	demand int64
	fn     func(T) error
	up     Subscription
	done   chan struct{}
	err    error
}

func (c *consumer[T]) OnSubscribe(up Subscription) {
	c.up = up
	up.Request(c.demand)
}

func (c *consumer[T]) OnNext(v T) {
	if err := c.fn(v); err != nil {
		c.up.Cancel()
		c.OnError(err)
	}
}

func (c *consumer[T]) OnError(err error) {
	c.err = err
	close(c.done)
}

func (c *consumer[T]) OnComplete() { close(c.done) }
