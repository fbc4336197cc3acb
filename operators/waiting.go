package operators

import (
	"context"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/queue"
	"github.com/sluice/sluice/internal/stream"
	"github.com/sluice/sluice/scheduler"
)

// DelayUntil calls fn with each value, and emits the value once the Flux that fn returns
// has completed. It takes one value at a time, and discards whatever fn's Flux emits.
//
//	source: -a-b-----|
//	fn(a):   -1-|
//	fn(b):      --|
//	result: ----a-b--|
//
// Demand: as [ConcatMap].
//
// Termination: completion follows the last value. An error from the source or from
// fn's Flux is passed on at once, and the value that was waiting is discarded.
//
// Reactor: Flux.delayUntil.
func DelayUntil[T, U any](fn func(T) flux.Flux[U]) flux.Operator[T, T] {
	check.NotNil("operators.DelayUntil", "fn", fn != nil)
	thenKeep := Then[U](flux.Just(true))
	return keepWhen(func(v T) flux.Flux[bool] { return thenKeep(fn(v)) })
}

// FilterWhen is [Filter] for a test that takes time. It emits a value if the first
// thing that keep's Flux emits is true, and discards it if that is false or the Flux
// is empty. It tests one value at a time. Here t is true and f is false:
//
//	source:  -a-b-c----|
//	keep(a):  ---t
//	keep(b):     -f
//	keep(c):      --t
//	result:  ----a--c--|
//
// Demand: prefetches 256 values, and tests one only when there is demand for it.
//
// Termination: the source's ending, an error too, follows the values that it has
// emitted. An error from keep's Flux is passed on at once.
//
// Reactor: Flux.filterWhen.
func FilterWhen[T any](keep func(T) flux.Flux[bool]) flux.Operator[T, T] {
	check.NotNil("operators.FilterWhen", "keep", keep != nil)
	tested := keepWhen(func(v T) flux.Flux[bool] {
		// This ConcatMap is here because it does nothing before its first request.
		return ConcatMap(func(struct{}) flux.Flux[bool] { return Take[bool](1)(keep(v)) })(flux.Just(struct{}{}))
	})
	return errorLast(flux.Compose(PublishOn[T](scheduler.Immediate()), tested))
}

// RateLimit emits at most n values in any stretch of time as long as period. A value
// that would be one too many waits; none is dropped. Each subscription has a limit of
// its own. With 2 values in 5 ticks:
//
//	source: -abc-d-----e-|
//	result: -ab---cd---e-|
//
// Demand: as [ConcatMap], so the source is slowed to the rate. Values count when they
// are emitted, so put RateLimit straight above the stage that makes the calls.
//
// Termination: the source's ending, an error too, follows the value that is waiting.
//
// Reactor: none.
func RateLimit[T any](n int, period time.Duration) flux.Operator[T, T] {
	check.Positive("operators.RateLimit", "n", n)
	check.Positive("operators.RateLimit", "period", period)
	return errorLast(stateful(func(ctx context.Context) flux.Operator[T, T] {
		timers := env.Of(ctx).Timers
		var expiries queue.Queue[time.Duration] // when each recent value stops counting
		wait := DelayUntil(func(T) flux.Flux[struct{}] {
			now := timers.Elapsed()
			for expiries.Len() > 0 && expiries.Peek() <= now {
				expiries.Pop()
			}
			if expiries.Len() < n {
				return flux.Empty[struct{}]()
			}
			return DelaySubscription[struct{}](expiries.Peek() - now)(flux.Empty[struct{}]())
		})
		return flux.Compose(wait, DoOnNext(func(T) { expiries.Push(env.Later(timers.Elapsed(), period)) }))
	}))
}

// keepWhen takes one value at a time, and emits it if its decision, a Flux of at most
// one value, emits true. Otherwise the value is discarded.
func keepWhen[T any](decide func(T) flux.Flux[bool]) flux.Operator[T, T] {
	return stateful(func(ctx context.Context) flux.Operator[T, T] {
		skipping := env.Of(ctx).Skip != nil
		return ConcatMap(func(v T) flux.Flux[T] {
			decision := decide(v)
			return holding(ctx, v, func(claim func() bool) flux.Flux[T] {
				if skipping { // OnErrorContinue reports the value, so it must not be discarded too.
					decision = DoOnError[bool](func(error) { claim() })(decision)
				}
				return Handle(func(keep bool, out *SynchronousSink[T]) {
					if keep && claim() {
						out.Next(v)
					}
				})(decision)
			})
		})
	})
}

// errorLast keeps the source's error from op, and passes it on once op has ended.
func errorLast[T any](op flux.Operator[T, T]) flux.Operator[T, T] {
	return func(source flux.Flux[T]) flux.Flux[T] {
		return define(func(ctx context.Context, down flux.Subscriber[T]) {
			errs := stream.Postponed{Env: env.Of(ctx)}
			completing := define(func(ctx context.Context, down flux.Subscriber[T]) {
				source.Attach(ctx, stream.Postpone(&errs, down))
			})
			op(completing).Attach(ctx, stream.Reraise(&errs, down))
		})
	}
}
