package flux

import (
	"context"
	"fmt"
	"math"

	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/stream"
)

// Just emits the given values.
//
//	result: (abc|)
//
// Demand: values are emitted on the goroutine that requests them.
//
// Termination: completes with the last value.
//
// Reactor: Flux.just.
func Just[T any](values ...T) Flux[T] { return Flux[T](stream.Just(values)) }

// FromSlice is [Just] for a slice. It does not copy the slice, which must not
// change while the Flux is in use.
//
//	result: (abc|)
//
// Demand: values are emitted on the goroutine that requests them.
//
// Termination: completes with the last value.
//
// Reactor: Flux.fromArray.
func FromSlice[T any](values []T) Flux[T] { return Flux[T](stream.FromSlice(values)) }

// Range emits count integers, going up from start.
//
//	result: (123|)
//
// Demand: values are emitted on the goroutine that requests them.
//
// Termination: completes with the last value.
//
// Reactor: Flux.range.
func Range(start, count int) Flux[int] {
	check.NotNegative("flux.Range", "count", count)
	if count == 0 {
		return Empty[int]()
	}
	if start > math.MaxInt-(count-1) {
		panic(fmt.Sprintf("flux.Range: the last value must fit in an int, got start %d and count %d", start, count))
	}
	return Flux[int](stream.Range(start, count))
}

// Empty completes at once.
//
//	result: |
//
// Demand: none is needed.
//
// Termination: on subscription.
//
// Reactor: Flux.empty.
func Empty[T any]() Flux[T] { return Flux[T]{} }

// Error fails at once with err.
//
//	result: #
//
// Demand: none is needed.
//
// Termination: on subscription.
//
// Reactor: Flux.error.
func Error[T any](err error) Flux[T] {
	check.NotNil("flux.Error", "err", err != nil)
	return define(func(_ context.Context, down Subscriber[T]) { stream.EndEmpty(down, err) })
}

// Never emits nothing and does not end.
//
//	result: ----
//
// Demand: ignored.
//
// Termination: only by cancelling.
//
// Reactor: Flux.never.
func Never[T any]() Flux[T] {
	return define(func(_ context.Context, down Subscriber[T]) { down.OnSubscribe(stream.Inert{}) })
}

// Defer calls fn for each subscription and plays the Flux that it returns, which
// gives each subscription state of its own. fn gets the pipeline's context.
//
//	fn():   -a-b-|
//	result: -a-b-|
//
// Demand: passed on.
//
// Termination: that of the Flux, or an error if fn panics.
//
// Reactor: Flux.defer and Flux.deferContextual.
func Defer[T any](fn func(context.Context) Flux[T]) Flux[T] {
	check.NotNil("flux.Defer", "fn", fn != nil)
	return define(func(ctx context.Context, down Subscriber[T]) {
		var source Flux[T]
		if err := try(func() { source = fn(ctx) }); err != nil {
			source = Error[T](err)
		}
		source.Attach(ctx, down)
	})
}
