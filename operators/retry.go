package operators

import (
	"context"
	"errors"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// A RetryPolicy decides what follows each failure. [RetrySpec] is the usual one.
type RetryPolicy interface {
	// Retry returns a Flux whose first signal is the decision: a value means retry
	// now, an error ends the Flux with that error, and completion completes it.
	Retry(context.Context, RetrySignal) flux.Flux[struct{}]
}

// A RetrySignal describes a failure.
type RetrySignal struct {
	Failure error
	// TotalRetries counts the retries so far, so it is 0 at the first failure.
	TotalRetries int
	// TotalRetriesInARow counts those since the last value.
	TotalRetriesInARow int
}

// RetryWhen subscribes to the source again after an error, when and if the policy
// says so. With one retry after 2 ticks:
//
//	source: -a-#
//	result: -a----a-#
//
// The next attempt waits until the calls and releases of the last have returned. There
// is none once the pipeline's context has ended, or if the error cut in on the commit of a
// flux.Transaction which then succeeded.
//
// Demand: passed on; what one attempt leaves unmet goes to the next.
//
// Termination: completes with the source, or ends as the policy says. A
// [RetrySpec] gives up with an error that matches both flux.ErrRetriesExhausted
// and the last failure. Cancelling also ends a wait between attempts.
//
// Reactor: Flux.retryWhen.
func RetryWhen[T any](policy RetryPolicy) flux.Operator[T, T] {
	check.NotNil("operators.RetryWhen", "policy", policy != nil)
	return func(source flux.Flux[T]) flux.Flux[T] {
		return define(func(ctx context.Context, down flux.Subscriber[T]) {
			r := &retry[T]{source: source, policy: policy}
			r.Start(env.Of(ctx).Inner(), down)
			r.Play(stream.Flux[T](source), r)
		})
	}
}

type retry[T any] struct {
	stream.Chain[T]
	source        flux.Flux[T]
	policy        RetryPolicy
	total, inARow int
}

func (r *retry[T]) OnNext(v T) {
	r.inARow = 0
	r.Chain.OnNext(v)
}

func (r *retry[T]) OnError(failure error) {
	attempt := r.Catch(failure)
	if attempt == nil {
		return
	}
	if r.Env.Err() != nil {
		r.Down.OnError(failure)
		return
	}
	signal := RetrySignal{failure, r.total, r.inARow}
	r.total++
	r.inARow++
	var decision flux.Flux[struct{}]
	if err := try(func() { decision = r.policy.Retry(r.Env, signal) }); err != nil {
		r.Down.OnError(errors.Join(err, failure))
		return
	}
	trigger := stream.NewTrigger[struct{}](r.Env, func(again bool, err error) {
		if again {
			r.Play(r.nextAttempt(attempt, failure), r)
		} else {
			stream.Finish(r.Down, err)
		}
	})
	r.Switch(trigger)
	decision.Attach(r.Env, trigger)
}

// nextAttempt follows the one that had the Env last. It is subscribed once the work of that
// one has ended, and only then is it known whether that committed.
func (r *retry[T]) nextAttempt(last *env.Env, failure error) stream.Flux[T] {
	return stream.Flux[T](define(func(ctx context.Context, stage flux.Subscriber[T]) {
		if last.HasCommittedDespite(failure) {
			r.Down.OnError(failure)
		} else {
			r.source.Attach(ctx, stage)
		}
	}))
}

// Retry subscribes to the source again at once after each of its first n errors.
// With n = 1:
//
//	source: -a-#
//	result: -a--a-#
//
// Demand: as [RetryWhen].
//
// Termination: completes with the source. The error after the last retry is
// passed on as it is.
//
// Reactor: Flux.retry.
func Retry[T any](n int) flux.Operator[T, T] {
	check.NotNegative("operators.Retry", "n", n)
	return RetryWhen[T](plainRetries(n))
}

type plainRetries int

func (n plainRetries) Retry(_ context.Context, signal RetrySignal) flux.Flux[struct{}] {
	if signal.TotalRetries >= int(n) {
		return flux.Error[struct{}](signal.Failure)
	}
	return flux.Just(struct{}{})
}
