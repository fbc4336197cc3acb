package operators

import (
	"context"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
	"github.com/sluice/sluice/scheduler"
)

// A ParallelFlux is a Flux that has been split into rails, which are Fluxes that each
// get a share of the values and can run on different goroutines. [Parallel] makes one,
// [RunOn] and [Rails] work on it, and [Sequential] joins it again. The zero value
// is empty.
type ParallelFlux[T any] struct {
	// open makes the rails for one subscription.
	open func(context.Context) ([]flux.Flux[T], feed)
}

// feed is the source's end of a set of rails.
type feed interface {
	connect()
	Cancel()
}

// Parallel splits the source into rails, which are Fluxes that each get a share of the
// values. If rails is 0, there is one for each core. It starts no goroutine: follow it
// with [RunOn]. With each rail collected:
//
//	source: -a-b-c-d-|
//	result: ---------([ac][bd]|)
//
// Demand: prefetches 256 values. They go to the rails in turn, skipping any that
// has no demand.
//
// Termination: completion follows the prefetched values; an error reaches every
// rail at once. The source is cancelled when every rail has cancelled.
//
// Reactor: Flux.parallel.
func Parallel[T any](rails int) func(flux.Flux[T]) ParallelFlux[T] {
	check.NotNegative("operators.Parallel", "rails", rails)
	return func(source flux.Flux[T]) ParallelFlux[T] {
		return ParallelFlux[T]{func(ctx context.Context) ([]flux.Flux[T], feed) {
			d := newFanOut(env.Of(ctx), source, false)
			laid := make([]flux.Flux[T], rails)
			if rails == 0 {
				laid = make([]flux.Flux[T], d.Env.Runtime.Cores())
			}
			for i := range laid {
				laid[i] = define(d.Join(d.Env).Attach)
			}
			return laid, d
		}}
	}
}

// RunOn moves each rail onto s, so that the stages below run in parallel.
//
//	source: -a-b-c-|
//	result: -a-b-c-|
//
// Demand: each rail prefetches 256 values; see [Prefetch].
//
// Termination: as [PublishOn], rail by rail.
//
// Reactor: ParallelFlux.runOn.
func RunOn[T any](s scheduler.Scheduler, opts ...PrefetchOption) func(ParallelFlux[T]) ParallelFlux[T] {
	check.NotNil("operators.RunOn", "scheduler", s != nil)
	return Rails(PublishOn[T](s, opts...))
}

// Rails applies op to each rail. The functions of op are then called from several
// goroutines at once. With [Map] to the capital letter:
//
//	source: -a-b-c-|
//	result: -A-B-C-|
//
// Demand: as op, rail by rail.
//
// Termination: as op. A rail can be subscribed once, so an op that retries or
// repeats its source fails.
//
// Reactor: ParallelFlux.map, filter, flatMap and the like, and transformGroups.
func Rails[T, R any](op flux.Operator[T, R]) func(ParallelFlux[T]) ParallelFlux[R] {
	check.NotNil("operators.Rails", "op", op != nil)
	return func(p ParallelFlux[T]) ParallelFlux[R] {
		if p.open == nil {
			return ParallelFlux[R]{}
		}
		return ParallelFlux[R]{func(ctx context.Context) ([]flux.Flux[R], feed) {
			rails, feed := p.open(ctx)
			changed := make([]flux.Flux[R], len(rails))
			for i, rail := range rails {
				changed[i] = flux.Defer(func(context.Context) flux.Flux[R] { return op(rail) })
			}
			return changed, feed
		}}
	}
}

// Sequential merges the rails into one Flux. Each rail's values stay in order.
//
//	source: -a-b-c-|
//	result: -a-b-c-|
//
// Demand: prefetches 256 values from each rail.
//
// Termination: completes when every rail has. The first error is passed on at
// once, and cancels the other rails and the source.
//
// Reactor: ParallelFlux.sequential.
func Sequential[T any](p ParallelFlux[T]) flux.Flux[T] {
	if p.open == nil {
		return flux.Empty[T]()
	}
	cfg := &stream.MergeConfig{Concurrency: flux.Unbounded, Prefetch: stream.LargePrefetch, Help: stream.SmallPrefetch}
	return define(func(ctx context.Context, down flux.Subscriber[T]) {
		rails, feed := p.open(ctx)
		stream.MergeAll(ctx, cfg, rails, stream.WithCleanup(feed.Cancel, down))
		feed.connect()
	})
}
