package operators

import (
	"context"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// ConcatMap calls fn with each value, and emits the values of the Flux that it returns.
// It waits for one such inner Flux to complete, and for its calls to return, before it
// takes the next value.
//
//	source: -a-b-------|
//	fn(a):   -1-2|
//	fn(b):       -3-4|
//	result: --1-2-3-4--|
//
// Demand: goes straight to the inner Flux. The source is asked for one value at
// the first request, and for the next when an inner Flux completes.
//
// Termination: completes when the source and the last inner Flux have. An error
// from either is passed on at once, and cancels the other.
//
// Reactor: Flux.concatMap, without prefetch.
func ConcatMap[T, R any](fn func(T) flux.Flux[R]) flux.Operator[T, R] {
	check.NotNil("operators.ConcatMap", "fn", fn != nil)
	return lift(func(ctx context.Context, down flux.Subscriber[R]) flux.Subscriber[T] {
		c := &concatMap[T, R]{fn: fn}
		c.inner.Env, c.inner.Down = env.Of(ctx), down
		return c
	})
}

type concatMap[T, R any] struct {
	inner stream.Interruptible[R]
	up    flux.Subscription
	fn    func(T) flux.Flux[R]
	place *env.Scope // of the current inner Flux, unless that is a list

	started, active, sourceDone bool // under the lock of inner
}

func (c *concatMap[T, R]) OnSubscribe(up flux.Subscription) {
	c.up = up
	c.inner.Down.OnSubscribe(c)
}

func (c *concatMap[T, R]) Request(n int64) {
	c.inner.Lock()
	first := !c.started
	c.started = true
	c.inner.RequestAndUnlock(n)
	if first {
		c.up.Request(1)
	}
}

func (c *concatMap[T, R]) Cancel() {
	defer c.up.Cancel() // It is deferred because the first may run a hook that calls Goexit.
	c.inner.Cancel()
}

func (c *concatMap[T, R]) OnNext(v T) {
	e := c.inner.Env
	c.inner.Lock()
	c.active = true
	cancelled := c.inner.Cancelled
	c.inner.Unlock()
	if cancelled {
		stream.Discard(e, v)
		return
	}
	switch inner, err := apply(c.fn, v); {
	case err == nil:
		source := innerFlux(e, v, inner)
		if !source.IsList() {
			c.place = e.NewScope(c)
			e = &c.place.Env
		}
		source.Attach(e, (*concatInner[T, R])(c))
	case stream.Skip(e, err, v):
		c.advance(nil)
	default:
		c.advance(err)
	}
}

func (c *concatMap[T, R]) OnError(err error) { c.inner.Interrupt(err) }

func (c *concatMap[T, R]) OnComplete() {
	c.inner.Lock()
	c.sourceDone = true
	idle := !c.active && !c.inner.Cancelled
	c.inner.Unlock()
	if idle {
		c.inner.End(nil)
	}
}

// advance follows the end of an inner Flux.
func (c *concatMap[T, R]) advance(err error) {
	place := c.place
	c.place = nil
	c.inner.Lock()
	c.inner.Detach()
	c.active = err != nil // The source's completion must not overtake the error.
	last, cancelled := c.sourceDone, c.inner.Cancelled
	c.inner.Unlock()
	switch {
	case cancelled:
		c.inner.Env.DropError(err)
	case err != nil:
		c.inner.Env.SetCause(err)
		c.Cancel()
		c.inner.End(err)
	case last:
		c.inner.End(nil)
	case place.Close():
		c.Run()
	}
}

// Run asks for the next value, once the work of the last inner Flux has ended.
func (c *concatMap[T, R]) Run() { c.up.Request(1) }

// concatInner is a concatMap in its role as the subscriber to its inner Flux.
type concatInner[T, R any] concatMap[T, R]

func (c *concatInner[T, R]) OnSubscribe(up flux.Subscription) { c.inner.Switch(up) }

func (c *concatInner[T, R]) OnNext(v R) { c.inner.OnNext(v) }

func (c *concatInner[T, R]) OnError(err error) { (*concatMap[T, R])(c).advance(err) }

func (c *concatInner[T, R]) OnComplete() { (*concatMap[T, R])(c).advance(nil) }

// DelayElements emits each value d after it has taken it. It takes one at a time,
// so the delays add up. With 2 ticks:
//
//	source: -ab-----c---|
//	result: ---a-b----c-|
//
// Demand: as [ConcatMap].
//
// Termination: completion follows the last value. An error is not delayed.
//
// Reactor: Flux.delayElements.
func DelayElements[T any](d time.Duration) flux.Operator[T, T] {
	wait := flux.Delay(d)
	return stateful(func(ctx context.Context) flux.Operator[T, T] {
		return ConcatMap(func(v T) flux.Flux[T] {
			return holding(ctx, v, func(claim func() bool) flux.Flux[T] {
				return Handle(func(_ int, out *SynchronousSink[T]) {
					if claim() {
						out.Next(v)
					}
				})(wait)
			})
		})
	})
}
