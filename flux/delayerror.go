package flux

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// ConcatDelayError is [Concat] that goes on to the next source when one fails.
//
//	first:  -a-#
//	second:    -b-|
//	result: -a--b-#
//
// Demand: as Concat.
//
// Termination: ends when the last source has. If any failed, it fails with their
// errors, joined as by [errors.Join].
//
// Reactor: Flux.concatDelayError.
func ConcatDelayError[T any](sources ...Flux[T]) Flux[T] { return delayErrors(Concat[T], sources) }

// MergeDelayError is [Merge] that lets the other sources finish when one fails.
//
//	first:  -a-#
//	second: --b--c-|
//	result: -ab--c-#
//
// Demand: as Merge.
//
// Termination: ends when every source has ended and its values have left. If any
// failed, it fails with their errors, joined as by [errors.Join].
//
// Reactor: Flux.mergeDelayError.
func MergeDelayError[T any](sources ...Flux[T]) Flux[T] { return delayErrors(Merge[T], sources) }

func delayErrors[T any](combine func(...Flux[T]) Flux[T], sources []Flux[T]) Flux[T] {
	sources = slices.Clone(sources)
	return define(func(ctx context.Context, down Subscriber[T]) {
		errs := stream.Postponed{Env: env.Of(ctx)}
		completing := make([]Flux[T], len(sources))
		for i, source := range sources {
			completing[i] = define(func(ctx context.Context, down Subscriber[T]) { source.Attach(ctx, stream.Postpone(&errs, down)) })
		}
		combine(completing...).Attach(ctx, stream.Reraise(&errs, down))
	})
}
