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
func Just[T any](values ...T) Flux[T] {
	if len(values) == 0 || len(values) > len(inlineValues[T]{}) {
		return FromSlice(append([]T(nil), values...))
	}
	// Kept inline, the values cost no allocation of their own.
	inline, n := inlineValues[T]{values[0], values[len(values)-1]}, len(values)
	return Flux[T]{func(_ context.Context, down Subscriber[T]) {
		s := &inlineSource[T]{values: inline}
		s.down, s.rest = down, s.values[:n]
		down.OnSubscribe(&s.sliceSource)
	}}
}

type inlineValues[T any] [2]T

type inlineSource[T any] struct {
	sliceSource[T]
	values inlineValues[T]
}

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
func FromSlice[T any](values []T) Flux[T] {
	if len(values) == 0 {
		return Empty[T]()
	}
	return Flux[T]{func(_ context.Context, down Subscriber[T]) {
		down.OnSubscribe(&sliceSource[T]{down: down, rest: values})
	}}
}

type sliceSource[T any] struct {
	emission
	down Subscriber[T]
	rest []T
}

func (s *sliceSource[T]) Request(n int64) {
	for owed := s.begin(n); owed > 0; owed = s.subtract(owed) {
		batch := s.rest[:min(owed, int64(len(s.rest)))]
		for _, v := range batch {
			if s.cancelled.Load() {
				return
			}
			s.down.OnNext(v)
		}
		if s.rest = s.rest[len(batch):]; len(s.rest) == 0 {
			if !s.cancelled.Load() {
				s.down.OnComplete()
			}
			return
		}
	}
}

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
	return Flux[int]{func(_ context.Context, down Subscriber[int]) {
		down.OnSubscribe(&rangeSource{down: down, next: start, left: count})
	}}
}

type rangeSource struct {
	emission
	down       Subscriber[int]
	next, left int
}

func (s *rangeSource) Request(n int64) {
	for owed := s.begin(n); owed > 0; owed = s.subtract(owed) {
		first, batch := s.next, int(min(owed, int64(s.left)))
		for i := range batch {
			if s.cancelled.Load() {
				return
			}
			s.down.OnNext(first + i)
		}
		if s.next, s.left = first+batch, s.left-batch; s.left == 0 {
			if !s.cancelled.Load() {
				s.down.OnComplete()
			}
			return
		}
	}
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
	return Flux[T]{func(_ context.Context, down Subscriber[T]) { stream.EndEmpty(down, err) }}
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
	return Flux[T]{func(_ context.Context, down Subscriber[T]) { down.OnSubscribe(stream.Inert{}) }}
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
	return Flux[T]{func(ctx context.Context, down Subscriber[T]) {
		var source Flux[T]
		if err := try(func() { source = fn(ctx) }); err != nil {
			source = Error[T](err)
		}
		source.Attach(ctx, down)
	}}
}
