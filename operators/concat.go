package operators

import (
	"context"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// StartWith emits the given values, and only then subscribes to the source. With x:
//
//	source: --a-b-|
//	result: x-a-b-|
//
// Demand: what the values leave unmet is passed on.
//
// Termination: with the source.
//
// Reactor: Flux.startWith.
func StartWith[T any](values ...T) flux.Operator[T, T] {
	return func(source flux.Flux[T]) flux.Flux[T] { return flux.Concat(flux.FromSlice(values), source) }
}

// ConcatWith plays other once the source has completed.
//
//	source: -a-b|
//	other:      -c-|
//	result: -a-b-c-|
//
// Demand: passed on; what the source leaves unmet goes to other.
//
// Termination: completes with other, and fails with either.
//
// Reactor: Flux.concatWith.
func ConcatWith[T any](other flux.Flux[T]) flux.Operator[T, T] {
	return func(source flux.Flux[T]) flux.Flux[T] { return flux.Concat(source, other) }
}

// SwitchIfEmpty plays other if the source completes without a value.
//
//	source: --|
//	other:    -a-|
//	result: ---a-|
//
// Demand: passed to the source, and then to other.
//
// Termination: with the source if it had a value or failed, otherwise with other.
//
// Reactor: Flux.switchIfEmpty.
func SwitchIfEmpty[T any](other flux.Flux[T]) flux.Operator[T, T] {
	return func(source flux.Flux[T]) flux.Flux[T] {
		return define(func(ctx context.Context, down flux.Subscriber[T]) {
			s := &switchIfEmpty[T]{other: other}
			s.Start(env.Of(ctx), down)
			s.Play(stream.Flux[T](source), s)
		})
	}
}

type switchIfEmpty[T any] struct {
	stream.Chain[T]
	other   flux.Flux[T]
	decided bool
}

func (s *switchIfEmpty[T]) OnNext(v T) {
	s.decided = true
	s.Chain.OnNext(v)
}

func (s *switchIfEmpty[T]) OnComplete() {
	if s.decided {
		s.Down.OnComplete()
		return
	}
	if s.decided = true; !s.IsCancelled() {
		s.other.Attach(s.Env, s)
	}
}

// DefaultIfEmpty emits value if the source completes without one. With x:
//
//	source: ---|
//	result: ---(x|)
//
// Demand: passed on. The default waits for demand.
//
// Termination: with the source, or with the default.
//
// Reactor: Flux.defaultIfEmpty.
func DefaultIfEmpty[T any](value T) flux.Operator[T, T] { return SwitchIfEmpty(flux.Just(value)) }

// Repeat subscribes to the source again each time it completes, n times. With n = 1:
//
//	source: -a-|
//	result: -a--a-|
//
// Demand: passed on; what one round leaves unmet goes to the next.
//
// Termination: completes after n+1 rounds, and fails with the first error.
//
// Reactor: Flux.repeat.
func Repeat[T any](n int) flux.Operator[T, T] {
	check.NotNegative("operators.Repeat", "n", n)
	return func(source flux.Flux[T]) flux.Flux[T] {
		return define(func(ctx context.Context, down flux.Subscriber[T]) {
			r := &repeat[T]{source: stream.Flux[T](source), left: n}
			r.Start(env.Of(ctx), down)
			r.Play(r.source, r)
		})
	}
}

type repeat[T any] struct {
	stream.Chain[T]
	source stream.Flux[T]
	left   int
}

func (r *repeat[T]) OnComplete() {
	if r.left == 0 {
		r.Down.OnComplete()
		return
	}
	r.left--
	r.Play(r.source, r)
}

// Then discards the values of the source, and plays next once it has completed.
// With an empty next, it gives only the ending.
//
//	source: -a-b|
//	other:      -c-|
//	result: -----c-|
//
// Demand: the source is read without limit. Demand goes to next.
//
// Termination: completes with next, and fails with either.
//
// Reactor: Flux.then and Flux.thenMany.
func Then[T, R any](next flux.Flux[R]) flux.Operator[T, R] {
	return func(source flux.Flux[T]) flux.Flux[R] { return flux.Concat(ending[T, R](true)(source), next) }
}

// DelaySubscription waits for d before it subscribes to the source. With 3 ticks:
//
//	source:    -a-b-|
//	result: ----a-b-|
//
// Demand: kept until then, and passed on.
//
// Termination: with the source. After an early cancel, it is never subscribed.
//
// Reactor: Flux.delaySubscription.
func DelaySubscription[T any](d time.Duration) flux.Operator[T, T] {
	wait := ending[int, T](false)(flux.Delay(d))
	return func(source flux.Flux[T]) flux.Flux[T] { return flux.Concat(wait, source) }
}

// ending reads its source to the end, and passes on nothing else.
func ending[T, R any](report bool) flux.Operator[T, R] {
	return lift(func(ctx context.Context, down flux.Subscriber[R]) flux.Subscriber[T] {
		return &ignore[T, R]{stream.NewRelay(ctx, down), report}
	})
}

type ignore[T, R any] struct {
	stream.Relay[R]
	report bool
}

func (i *ignore[T, R]) OnSubscribe(up flux.Subscription) {
	i.Relay.OnSubscribe(up)
	up.Request(flux.Unbounded)
}

func (i *ignore[T, R]) OnNext(v T) {
	if i.report {
		stream.Discard(i.Env, v)
	}
}
