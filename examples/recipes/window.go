package main

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/sink"
)

// windowEvery is Flux.window(Duration). It opens a window at once and another after each
// period, with values or without. Values wait in their window without limit. For
// batches as slices, operators.BufferTimeout is simpler.
func windowEvery[T any](f flux.Flux[T], period time.Duration) flux.Flux[flux.Flux[T]] {
	return flux.Defer(func(ctx context.Context) flux.Flux[flux.Flux[T]] {
		var open atomic.Pointer[sink.Sink[T]]
		var begun atomic.Bool
		first := sink.NewUnicast[T](math.MaxInt)
		open.Store(first)
		windows := flux.Pipe(withTicks(f, period), operators.Handle(func(v *T, out *operators.SynchronousSink[*sink.Sink[T]]) {
			if v == nil {
				next := sink.NewUnicast[T](math.MaxInt)
				open.Swap(next).Complete()
				out.Next(next)
			} else if open.Load().TryEmit(*v) != nil {
				flux.Discard(ctx, *v)
			}
		})).Transform(
			operators.StartWith(first),
			operators.DoOnComplete[*sink.Sink[T]](func() { open.Load().Complete() }),
			operators.DoOnError[*sink.Sink[T]](func(err error) { open.Load().Fail(err) }),
			operators.DoOnCancel[*sink.Sink[T]](func() { open.Load().Fail(context.Canceled) }),
		)
		// The reader of a window subscribes to this too, so f goes on for it after a Take of the windows.
		shared := flux.Defer(func(context.Context) flux.Flux[*sink.Sink[T]] {
			if begun.Swap(true) {
				return flux.Empty[*sink.Sink[T]]()
			}
			return windows
		}).Transform(operators.Share[*sink.Sink[T]]())
		keepRunning := flux.Concat(then(shared).Transform(operators.OnErrorComplete[struct{}]()), flux.Never[struct{}]())
		return flux.Pipe(shared, operators.Map(func(window *sink.Sink[T]) flux.Flux[T] {
			return window.Flux().Transform(operators.TakeUntilOther[T](keepRunning))
		}))
	})
}

// withTicks emits the values of f, and nil after each period until f ends.
func withTicks[T any](f flux.Flux[T], period time.Duration) flux.Flux[*T] {
	ended := sink.NewOne[struct{}]()
	values := flux.Pipe2(f, operators.DoOnComplete[T](ended.Complete), operators.Map(func(v T) *T { return &v }))
	ticks := flux.Pipe3(flux.Interval(period),
		operators.OnBackpressureDrop[int](),
		operators.TakeUntilOther[int](ended.Flux()),
		operators.Map(func(int) *T { return nil }),
	)
	return flux.Merge(ticks, values)
}
