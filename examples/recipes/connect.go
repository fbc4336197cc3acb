package main

import (
	"context"
	"sync/atomic"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/sink"
)

// refCount is publish().refCount(n): operators.Share that waits for n subscribers
// before it subscribes to f.
func refCount[T any](f flux.Flux[T], n int64) flux.Flux[T] {
	var present atomic.Int64
	arrivals := sink.NewBroadcast[struct{}](1, 1)
	enough := arrivals.Flux().Transform(operators.Filter(func(struct{}) bool { return present.Load() >= n }))
	shared := delaySubscription(f, enough).Transform(operators.Share[T]())
	return flux.New(func(ctx context.Context, down flux.Subscriber[T]) {
		// A subscriber is counted only once it is attached, or it could miss the first values.
		shared.Transform(operators.DoFinally[T](func(operators.Ending) { present.Add(-1) })).Attach(ctx, down)
		present.Add(1)
		_ = arrivals.TryEmit(struct{}{}) // A broadcast sink is never full.
	})
}

// autoConnect is publish().autoConnect(n): it subscribes to f once, when the n-th
// subscriber comes. Subscribers that leave do not cancel f; the end of ctx does.
// While there are none, up to 256 values wait for the next, and then f is held up.
func autoConnect[T any](ctx context.Context, f flux.Flux[T], n int64) flux.Flux[T] {
	var arrived atomic.Int64
	out := sink.NewMulticast[T](256)
	connect := func() {
		if err := f.ForEach(ctx, func(v T) error { return out.Emit(ctx, v) }); err != nil {
			out.Fail(err)
		} else {
			out.Complete()
		}
	}
	return flux.New(func(ctx context.Context, down flux.Subscriber[T]) {
		out.Flux().Attach(ctx, down)
		if arrived.Add(1) == n {
			go connect()
		}
	})
}
