package flux

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// Concat plays the sources one after another, subscribing to each when the one
// before has completed.
//
//	first:  -a-b|
//	second:     -c-|
//	result: -a-b-c-|
//
// Demand: passed to the current source; what it leaves unmet goes to the next.
//
// Termination: completes with the last source, and fails with the first error.
//
// Reactor: Flux.concat.
func Concat[T any](sources ...Flux[T]) Flux[T] {
	sources = slices.Clone(sources)
	return New(func(ctx context.Context, down Subscriber[T]) {
		c := &concat[T]{rest: sources}
		c.Start(env.Of(ctx), down)
		c.OnComplete()
	})
}

type concat[T any] struct {
	stream.Chain[T]
	rest []Flux[T]
}

func (c *concat[T]) OnComplete() {
	if len(c.rest) == 0 {
		c.Down.OnComplete()
		return
	}
	next := c.rest[0]
	c.rest = c.rest[1:]
	c.Play(next, c)
}

// Merge subscribes to all the sources, in order, and emits their values as they come.
//
//	first:  -a---b-|
//	second: ---c-----d-|
//	result: -a-c-b---d-|
//
// Demand: prefetches 32 values from each source.
//
// Termination: completes when all the sources have. The first error is passed on
// at once, and cancels the others.
//
// Reactor: Flux.merge.
func Merge[T any](sources ...Flux[T]) Flux[T] {
	sources = slices.Clone(sources)
	cfg := &stream.MergeConfig{Concurrency: Unbounded, Prefetch: stream.SmallPrefetch}
	return New(func(ctx context.Context, down Subscriber[T]) { stream.MergeAll(ctx, cfg, sources, down) })
}
