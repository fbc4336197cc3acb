package flux

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
	"github.com/sluice/sluice/scheduler"
)

// FromFunc emits what fn returns, calling it once per subscription. The context
// given to fn ends with the subscription, so a Timeout further down really stops
// the call. To fn that is a plain cancel: its context has no deadline.
//
//	result: (a|)
//
// Demand: fn is called at the first request, on the goroutine that makes it.
//
// Termination: completes with the value, or fails with the error or panic of fn.
// A value that fn returns after a cancel is discarded.
//
// Reactor: Mono.fromCallable.
func FromFunc[T any](fn func(context.Context) (T, error)) Flux[T] {
	check.NotNil("flux.FromFunc", "fn", fn != nil)
	return FromFuncOn(scheduler.Immediate(), fn)
}

// FromFuncOn is [FromFunc] with the call made on s: the way to wrap a function
// that blocks.
//
//	result: (a|)
//
// Demand: the call is scheduled at the first request.
//
// Termination: as FromFunc, or with the error of s if it refuses the call. After
// a cancel, a call that has not begun is not made.
//
// Reactor: Mono.fromCallable, then subscribeOn.
func FromFuncOn[T any](s scheduler.Scheduler, fn func(context.Context) (T, error)) Flux[T] {
	check.NotNil("flux.FromFuncOn", "scheduler", s != nil)
	check.NotNil("flux.FromFuncOn", "fn", fn != nil)
	return Flux[T]{func(ctx context.Context, down Subscriber[T]) {
		down.OnSubscribe(&fromFunc[T]{env: env.Of(ctx), down: down, on: s, fn: fn})
	}}
}

var errGoexit = errors.New("flux.FromFunc: the function ended its goroutine with runtime.Goexit")

type fromFunc[T any] struct {
	env  *env.Env
	down Subscriber[T]
	on   scheduler.Scheduler
	fn   func(context.Context) (T, error)

	mu        sync.Mutex
	interrupt context.CancelFunc
	requested bool
	cancelled bool
	inPlace   atomic.Bool // Schedule has not returned, so Run may be on a timer's goroutine
}

func (c *fromFunc[T]) Request(n int64) {
	c.mu.Lock()
	start := n > 0 && !c.requested && !c.cancelled
	c.requested = c.requested || start
	c.mu.Unlock()
	if !start {
		return
	}
	foreign := stream.PoolOf(c.on) == nil
	if foreign {
		c.inPlace.Store(true)
	}
	err := stream.Wake(c.env, c.on, c)
	if foreign {
		c.inPlace.Store(false)
	}
	if err != nil {
		c.down.OnError(err)
	}
}

func (c *fromFunc[T]) Cancel() {
	c.mu.Lock()
	c.cancelled = true
	interrupt := c.interrupt
	c.mu.Unlock()
	if interrupt != nil {
		interrupt()
	}
}

func (c *fromFunc[T]) isCancelled() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.cancelled
}

func (c *fromFunc[T]) Run() {
	parent := c.env.OnWorker()
	if c.inPlace.Load() {
		parent = c.env
		c.env.Timers.HandOff()
	}
	ctx, interrupt := context.WithCancel(parent)
	c.mu.Lock()
	c.interrupt = interrupt
	cancelled := c.cancelled
	c.mu.Unlock()
	if cancelled {
		interrupt()
		return
	}
	var v T
	err := errGoexit
	defer func() {
		interrupt()
		c.conclude(v, err)
	}()
	v, err = c.invoke(ctx)
}

func (c *fromFunc[T]) invoke(ctx context.Context) (v T, err error) {
	defer Recover(&err)
	return c.fn(ctx)
}

func (c *fromFunc[T]) conclude(v T, err error) {
	if err == nil {
		if c.isCancelled() {
			stream.Discard(c.env, v)
			return
		}
		c.down.OnNext(v)
	}
	if !c.isCancelled() {
		stream.Finish(c.down, err)
	}
}
