package flux

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
)

// ForEach calls fn with each value and waits for the ending, which it returns.
// An error from fn cancels the pipeline and is returned. Calls of fn never
// overlap, run on the goroutines of the pipeline, and are over when ForEach
// returns.
//
// Like every terminal, it returns only when none of the pipeline's functions is running,
// even after an error or a cancel.
//
// Demand: unbounded, so a source is slowed only by the time that fn takes.
func (f Flux[T]) ForEach(ctx context.Context, fn func(T) error) error {
	check.NotNil("flux.Flux.ForEach", "fn", fn != nil)
	return f.consume(ctx, &consumer[T]{demand: Unbounded, fn: fn})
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

// BlockFirst waits for the first value and cancels the rest. If there is none,
// the error is [ErrEmpty].
//
// Reactor: Flux.blockFirst.
func (f Flux[T]) BlockFirst(ctx context.Context) (T, error) {
	var first T
	c := &consumer[T]{demand: 1, once: true, fn: func(v T) error {
		first = v
		return nil
	}}
	err := f.consume(ctx, c)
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

// Listen subscribes, and does not wait for the ending. It calls onNext with each
// value, and then onEnd once, with what [Flux.ForEach] would have returned. Either
// may be nil; an error that has no onEnd to go to is logged, unless ctx has ended.
// To stop listening, end ctx.
//
// Sources that run on the goroutine that asks, such as [Just] and [FromFunc], run
// before Listen returns.
//
// Demand: unbounded.
//
// Reactor: Flux.subscribe with consumers.
func (f Flux[T]) Listen(ctx context.Context, onNext func(T), onEnd func(error)) {
	e := env.NewAwaited(ctx)
	c := &consumer[T]{env: e, demand: Unbounded, fn: func(v T) error {
		if onNext != nil {
			onNext(v)
		}
		return nil
	}}
	c.finished = func() {
		switch err := e.Pipeline.Result(c.err); {
		case onEnd != nil:
			if err := try(func() { onEnd(err) }); err != nil {
				slog.ErrorContext(ctx, "flux: the onEnd function of Listen panicked", "error", err)
			}
		case err != nil && (ctx.Err() == nil || err != c.err): //nolint:errorlint // It asks whether any were joined.
			slog.ErrorContext(ctx, "flux: a pipeline failed, and Listen was given no onEnd", "error", err)
		}
	}
	f.subscribe(e, c)
}

func (f Flux[T]) consume(ctx context.Context, c *consumer[T]) error {
	done := make(chan struct{})
	c.env, c.finished = env.NewAwaited(ctx), func() { close(done) }
	f.subscribe(c.env, c)
	if stuck := awaitSignal(ctx, done); stuck != nil {
		stuck = c.env.Pipeline.Checkpoints.Explain(stuck)
		c.quit(stuck)
		_ = awaitSignal(ctx, done) // If the work is stuck too, that is no news.
		return c.env.Pipeline.Result(stuck)
	}
	return c.env.Pipeline.Result(c.err)
}

// cancelFor cancels a terminal's subscription. If err is not nil, the terminal has failed with it.
func cancelFor(err error, e *env.Env, up Subscription) {
	if err != nil {
		e.SetCause(err)
		defer e.Fail(err) // It comes after the cancel, so that no stage sees a call fail because of it.
	}
	up.Cancel()
}

// awaitSignal waits for a subscriber to be signalled. It need not watch ctx,
// whose end is such a signal, so it fails only if virtual time is stuck.
func awaitSignal(ctx context.Context, signalled <-chan struct{}) error {
	if env.Closed(signalled) {
		return nil
	}
	return env.Await(context.WithoutCancel(ctx), signalled)
}

// consumer is the subscriber of the terminals that take a function.
type consumer[T any] struct {
	env      *env.Env
	demand   int64
	once     bool // exactly one value is wanted
	fn       func(T) error
	finished func() // called when the pipeline has ended, and so has its work
	up       Subscription
	ended    atomic.Bool
	err      error
}

func (c *consumer[T]) OnSubscribe(up Subscription) {
	c.up = up
	up.Request(c.demand)
}

func (c *consumer[T]) OnNext(v T) {
	if err := c.fn(v); err != nil || c.once {
		c.quit(err)
	}
}

func (c *consumer[T]) quit(err error) {
	defer c.OnError(err) // It is deferred because the cancel may run a hook that calls Goexit.
	cancelFor(err, c.env, c.up)
}

func (c *consumer[T]) OnError(err error) {
	if !c.ended.Swap(true) {
		c.err = err
		c.env.AfterWork(c.finished)
	}
}

func (c *consumer[T]) OnComplete() {
	if c.once {
		c.OnError(ErrEmpty)
	} else {
		c.OnError(nil)
	}
}
