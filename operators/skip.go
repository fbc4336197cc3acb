package operators

import (
	"context"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/stream"
)

// Skip discards the first n values. With n = 2:
//
//	source: -a-b-c-d-|
//	result: -----c-d-|
//
// Demand: passed on, with n more on subscription.
//
// Termination: with the source.
//
// Reactor: Flux.skip.
func Skip[T any](n int) flux.Operator[T, T] {
	check.NotNegative("operators.Skip", "n", n)
	return lift(func(ctx context.Context, down flux.Subscriber[T]) flux.Subscriber[T] {
		return &skip[T]{stream.NewRelay(ctx, down), n}
	})
}

type skip[T any] struct {
	stream.Relay[T]
	left int
}

func (s *skip[T]) OnSubscribe(up flux.Subscription) {
	n := int64(s.left)
	s.Relay.OnSubscribe(up)
	if n > 0 {
		up.Request(n)
	}
}

func (s *skip[T]) OnNext(v T) {
	if s.left == 0 {
		s.Down.OnNext(v)
		return
	}
	s.left--
	stream.Discard(s.Env, v)
}

// SkipWhile discards values until one fails the test, and emits from that one on.
// Here the test is for odd numbers:
//
//	source: -1-3-4-5-|
//	result: -----4-5-|
//
// Demand: as [Filter].
//
// Termination: with the source, or on a panic in test.
//
// Reactor: Flux.skipWhile.
func SkipWhile[T any](test func(T) bool) flux.Operator[T, T] {
	check.NotNil("operators.SkipWhile", "test", test != nil)
	return stateful(func(context.Context) flux.Operator[T, T] {
		open := false
		return Filter(func(v T) bool {
			open = open || !test(v)
			return open
		})
	})
}
