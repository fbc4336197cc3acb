package flux

import (
	"context"
	"errors"
	"sync"

	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
	"github.com/sluice/sluice/scheduler"
)

// Go calls fn on a goroutine of its own, once per subscription, and emits what it
// returns. It is the usual way to put a blocking call in a pipeline. A terminal does
// not return until fn has.
//
//	result: (a|)
//
// The context given to fn ends when the subscription is cancelled, so a Timeout
// further down really stops the call, and [context.Cause] then says why. Otherwise it
// lasts until the next stage has taken the value, so that stage can still read from
// a response's body. A stage that queues, such as FlatMap, takes a value at once.
//
// Demand: fn is called at the first request.
//
// Termination: completes with the value, or fails with the error or panic of fn.
// A value that fn returns after a cancel is discarded.
//
// Reactor: Mono.fromCallable, then subscribeOn(Schedulers.boundedElastic()).
func Go[T any](fn func(context.Context) (T, error)) Flux[T] {
	check.NotNil("flux.Go", "fn", fn != nil)
	return call(nil, fn)
}

// FromFunc is like [Go], but starts no goroutine. It is for a function that returns
// quickly. While fn blocks, the goroutine that asked for its value can do nothing else,
// such as subscribe to the next source of a Merge or return from a terminal.
//
//	result: (a|)
//
// Demand: fn is called at the first request, on the goroutine that makes it.
//
// Termination: as Go.
//
// Reactor: Mono.fromCallable.
func FromFunc[T any](fn func(context.Context) (T, error)) Flux[T] {
	check.NotNil("flux.FromFunc", "fn", fn != nil)
	return call(scheduler.Immediate(), fn)
}

// FromFuncOn is like [Go], but makes the call on s, which can limit how many run at once.
// A terminal does not wait for a call that has been cancelled.
//
//	result: (a|)
//
// Demand: the call is scheduled at the first request.
//
// Termination: as Go, or with the error of s if it refuses the call. After a
// cancel, a call that has not begun is not made.
//
// Reactor: Mono.fromCallable, then subscribeOn.
func FromFuncOn[T any](s scheduler.Scheduler, fn func(context.Context) (T, error)) Flux[T] {
	check.NotNil("flux.FromFuncOn", "scheduler", s != nil)
	check.NotNil("flux.FromFuncOn", "fn", fn != nil)
	return call(s, fn)
}

func call[T any](on scheduler.Scheduler, fn func(context.Context) (T, error)) Flux[T] {
	return New(func(ctx context.Context, down Subscriber[T]) {
		down.OnSubscribe(&fromFunc[T]{env: env.Of(ctx), down: down, on: on, fn: fn})
	})
}

var errGoexit = errors.New("flux.FromFunc: the function ended its goroutine with runtime.Goexit")

type fromFunc[T any] struct {
	env.JobPlace
	env  *env.Env
	down Subscriber[T]
	on   scheduler.Scheduler // nil for Go
	fn   func(context.Context) (T, error)

	mu        sync.Mutex
	interrupt context.CancelCauseFunc
	requested bool
	cancelled bool
}

// String names the call in the failure of a virtual-time test.
func (c *fromFunc[T]) String() string {
	if c.on == nil {
		return "flux.Go"
	}
	return "flux.FromFunc"
}

func (c *fromFunc[T]) Request(n int64) {
	c.mu.Lock()
	start := n > 0 && !c.requested && !c.cancelled
	c.requested = c.requested || start
	c.mu.Unlock()
	if !start {
		return
	}
	if err := c.start(); err != nil && !c.isCancelled() {
		c.down.OnError(err)
	}
}

func (c *fromFunc[T]) start() error {
	if !stream.IsImmediate(c.on) {
		c.env.Pipeline.MarkConcurrent()
	}
	if c.on != nil {
		return stream.Wake(c.env, c.on, c)
	}
	return c.env.StartJob(c)
}

func (c *fromFunc[T]) Cancel() {
	c.mu.Lock()
	c.cancelled = true
	interrupt := c.interrupt
	c.mu.Unlock()
	if interrupt != nil {
		interrupt(c.env.Cause())
	}
}

func (c *fromFunc[T]) isCancelled() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.cancelled
}

func (c *fromFunc[T]) Run() {
	if c.on != nil && stream.PoolOf(c.on) == nil {
		c.env.Timers.HandOff() // The scheduler may be running it in place.
	}
	ctx, interrupt := env.WithCancel(c.env)
	c.mu.Lock()
	c.interrupt = interrupt
	cancelled := c.cancelled
	c.mu.Unlock()
	var v T
	err := errGoexit
	defer c.env.Pipeline.Run(func() { c.conclude(v, err, interrupt) })
	if cancelled {
		err = context.Canceled
		return
	}
	if stream.IsImmediate(c.on) { // A Goexit would unwind the stages that made the request.
		c.env.Pipeline.Run(func() { v, err = c.invoke(ctx) })
		return
	}
	v, err = c.invoke(ctx)
}

func (c *fromFunc[T]) invoke(ctx context.Context) (v T, err error) {
	if !c.env.Resource.Enter() {
		return v, env.ErrReleased
	}
	defer c.env.Resource.Leave()
	defer Recover(&err)
	return c.fn(ctx)
}

func (c *fromFunc[T]) conclude(v T, err error, endContext context.CancelCauseFunc) {
	if c.endJob(v, err) && err == nil {
		c.down.OnNext(v)
	}
	endContext(nil)
	if !c.isCancelled() {
		stream.Finish(c.down, err)
	}
}

// endJob reports whether the result is still wanted, and discards it if not. The
// terminal waits for this much, but not for the stages below, which may block.
func (c *fromFunc[T]) endJob(v T, err error) (wanted bool) {
	if c.on == nil {
		defer c.env.Pipeline.End(c)
	}
	if wanted = !c.isCancelled(); !wanted && err == nil {
		stream.Discard(c.env, v)
	}
	return wanted
}
