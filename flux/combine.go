package flux

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// Concat plays the sources one after another, subscribing to each when the one
// before has completed and its calls have returned.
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
	all := &concatenation[T]{sources: slices.Clone(sources)}
	all.SourceFunc = func(ctx context.Context, down Subscriber[T]) {
		c := &concat[T]{rest: [][]Flux[T]{all.sources}}
		c.Start(env.Of(ctx), down)
		c.OnComplete()
	}
	return fromSource(all)
}

type concatenation[T any] struct {
	stream.SourceFunc[T]
	sources []Flux[T]
}

// concat plays the sources of a nested Concat itself, so that a value passes one stage
// however deep they are.
type concat[T any] struct {
	stream.Chain[T]
	rest [][]Flux[T] // what is left at each depth
}

func (c *concat[T]) OnComplete() {
	for len(c.rest) > 0 {
		sources := &c.rest[len(c.rest)-1]
		if len(*sources) == 0 {
			c.rest = c.rest[:len(c.rest)-1]
			continue
		}
		next := stream.Flux[T]((*sources)[0])
		*sources = (*sources)[1:]
		nested, ok := next.Source().(*concatenation[T])
		if !ok {
			c.Play(next, c)
			return
		}
		c.rest = append(c.rest, nested.sources)
	}
	c.Down.OnComplete()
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
	return define(func(ctx context.Context, down Subscriber[T]) { stream.MergeAll(ctx, cfg, sources, down) })
}
