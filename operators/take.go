package operators

import (
	"context"
	"sync/atomic"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// Take emits the first n values. With n = 2:
//
//	source: -a-b-c-|
//	result: -a-(b|)
//
// Demand: passed on, but never more than n in all.
//
// Termination: completes with the n-th value, and cancels the source. With 0 it
// does not subscribe to it.
//
// Reactor: Flux.take.
func Take[T any](n int) flux.Operator[T, T] {
	check.NotNegative("operators.Take", "n", n)
	if n == 0 {
		return func(flux.Flux[T]) flux.Flux[T] { return flux.Empty[T]() }
	}
	return lift(func(ctx context.Context, down flux.Subscriber[T]) flux.Subscriber[T] {
		t := &take[T]{Relay: stream.NewRelay(ctx, down), left: n}
		t.unrequested.Store(int64(n))
		return t
	})
}

type take[T any] struct {
	stream.Relay[T]
	left        int
	unrequested atomic.Int64
}

func (t *take[T]) OnSubscribe(up flux.Subscription) {
	t.Up = up
	t.Down.OnSubscribe(t)
}

func (t *take[T]) OnNext(v T) {
	if t.left == 0 {
		stream.Discard(t.Env, v)
		return
	}
	t.left--
	t.Down.OnNext(v)
	if t.left == 0 {
		t.Quit(nil)
	}
}

func (t *take[T]) Request(n int64) {
	for {
		unrequested := t.unrequested.Load()
		granted := min(n, unrequested)
		if granted <= 0 {
			return
		}
		if t.unrequested.CompareAndSwap(unrequested, unrequested-granted) {
			t.Up.Request(granted)
			return
		}
	}
}

func (t *take[T]) Cancel() { t.Up.Cancel() }

// TakeWhile emits values for as long as they pass the test. Here the test is for
// odd numbers:
//
//	source: -1-3-4-5-|
//	result: -1-3-|
//
// Demand: passed on.
//
// Termination: the first value to fail is discarded; the result completes and
// the source is cancelled.
//
// Reactor: Flux.takeWhile.
func TakeWhile[T any](test func(T) bool) flux.Operator[T, T] {
	check.NotNil("operators.TakeWhile", "test", test != nil)
	return Handle(func(v T, out *SynchronousSink[T]) {
		if test(v) {
			out.Next(v)
		} else {
			out.rejected = true
			out.Complete()
		}
	})
}

// TakeUntil emits values up to and including the first that passes the test. Here
// the test is for odd numbers:
//
//	source: -2-4-5-6-|
//	result: -2-4-(5|)
//
// Demand: passed on.
//
// Termination: completes with that value, and cancels the source.
//
// Reactor: Flux.takeUntil.
func TakeUntil[T any](test func(T) bool) flux.Operator[T, T] {
	check.NotNil("operators.TakeUntil", "test", test != nil)
	return Handle(func(v T, out *SynchronousSink[T]) {
		if test(v) {
			out.Complete()
		}
		out.Next(v)
	})
}

// TakeUntilOther emits values until other emits or completes.
//
//	source: -a-b---c-|
//	other:  -----x
//	result: -a-b-|
//
// Demand: passed on. One value is requested from other, which is subscribed first.
//
// Termination: with whichever of the two signals first, an error too. The other
// one is cancelled.
//
// Reactor: Flux.takeUntilOther; with flux.Delay as other, Flux.take(Duration).
func TakeUntilOther[T, U any](other flux.Flux[U]) flux.Operator[T, T] {
	return func(source flux.Flux[T]) flux.Flux[T] {
		return define(func(ctx context.Context, down flux.Subscriber[T]) {
			main := &stream.Interruptible[T]{Env: env.Of(ctx)}
			trigger := stream.NewTrigger[U](main.Env, func(_ bool, err error) { main.Interrupt(err) })
			main.Down = stream.WithCleanup(trigger.Cancel, down)
			main.Down.OnSubscribe(main)
			other.Attach(main.Env.Inner(), trigger)
			source.Attach(main.Env, main)
		})
	}
}
