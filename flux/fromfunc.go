package flux

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
	"github.com/sluice/sluice/scheduler"
)

// Go calls fn on a goroutine of its own, once per subscription, and emits what it
// returns. It is the usual way to put a blocking call in a pipeline. The pipeline may
// use that goroutine for another call afterwards, once it has unlocked it from any thread.
//
//	result: (a|)
//
// The context given to fn ends if the call is cancelled, so a Timeout further down really
// stops it, and [context.Cause] then says why. A call that succeeds keeps its context, so
// a response's body can be read at any stage below, or after the terminal has returned.
// That lasts until the terminal's context ends, or a stage below fails or times out.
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
	return define(func(ctx context.Context, down Subscriber[T]) {
		c := &fromFunc[T]{env: env.Of(ctx), down: down, on: on, fn: fn}
		c.ctx.Init(c.env)
		down.OnSubscribe(c)
	})
}

var errGoexit = errors.New("flux.FromFunc: the function ended its goroutine with runtime.Goexit")

type fromFunc[T any] struct {
	env  *env.Env
	down Subscriber[T]
	on   scheduler.Scheduler // nil for Go
	fn   func(context.Context) (T, error)

	ctx       env.CallContext
	requested atomic.Bool
}

// String names the call in the failure of a virtual-time test.
func (c *fromFunc[T]) String() string {
	if c.on == nil {
		return "flux.Go"
	}
	return "flux.FromFunc"
}

func (c *fromFunc[T]) Request(n int64) {
	switch {
	case n <= 0 || c.requested.Swap(true) || c.ctx.Cancelled():
	case c.on == nil:
		c.env.Start(c)
	default:
		if err := stream.Schedule(c.env, c.on, c, true); err != nil && !c.ctx.Cancelled() {
			c.down.OnError(err)
		}
	}
}

func (c *fromFunc[T]) Cancel() { c.ctx.Cancel(c.env.Cause(), env.FuncOf(c.fn)) }

func (c *fromFunc[T]) Run() {
	if !c.env.Scope.Enter() {
		return
	}
	defer c.env.Scope.Leave()
	var v T
	err := errGoexit
	defer c.env.Pipeline.Run(func() { c.conclude(v, err) })
	if c.on != nil && stream.IsImmediate(c.on) { // A Goexit would unwind the stages that made the request.
		c.env.Pipeline.Run(func() { v, err = c.invoke() })
	} else {
		v, err = c.invoke()
	}
}

func (c *fromFunc[T]) invoke() (v T, err error) {
	if err := c.ctx.Begin(); err != nil {
		return v, err
	}
	defer Recover(&err)
	return c.fn(&c.ctx)
}

func (c *fromFunc[T]) conclude(v T, err error) {
	switch wanted := c.ctx.Return(err); {
	case wanted && err != nil:
		c.down.OnError(err)
	case wanted:
		if c.down.OnNext(v); !c.ctx.Cancelled() {
			c.down.OnComplete()
		}
	case err == nil:
		stream.Discard(c.env, v)
	}
}
