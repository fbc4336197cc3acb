package operators

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
)

// RetryFunc lets a function be used as a [RetryPolicy], such as one that waits for as
// long as a server has asked.
//
// Reactor: Retry.from and Retry.withThrowable.
type RetryFunc func(context.Context, RetrySignal) flux.Flux[struct{}]

// Retry calls f.
func (f RetryFunc) Retry(ctx context.Context, signal RetrySignal) flux.Flux[struct{}] {
	return f(ctx, signal)
}

// A RetrySpec is a [RetryPolicy] that allows a number of retries, with or without
// waits. Its methods return changed copies. The zero value never retries.
type RetrySpec struct {
	retries     int
	first, max  time.Duration
	jitter      float64
	transient   bool
	filter      func(error) bool
	beforeRetry func(RetrySignal)
}

// Backoff allows that many retries. The wait starts at first and doubles each time.
// Each wait is then moved at random by up to half, so that clients which failed together
// do not retry together; see [RetrySpec.Jitter].
//
// Reactor: Retry.backoff.
func Backoff(retries int, first time.Duration) RetrySpec {
	check.NotNegative("operators.Backoff", "retries", retries)
	check.NotNegative("operators.Backoff", "first", first)
	return RetrySpec{retries: retries, first: first, max: env.Never, jitter: 0.5}
}

// FixedDelay allows that many retries, each after the same wait.
//
// Reactor: Retry.fixedDelay.
func FixedDelay(retries int, wait time.Duration) RetrySpec {
	check.NotNegative("operators.FixedDelay", "retries", retries)
	check.NotNegative("operators.FixedDelay", "wait", wait)
	return RetrySpec{retries: retries, first: wait, max: wait}
}

// MaxRetries allows that many retries, with no wait.
//
// Reactor: Retry.max.
func MaxRetries(retries int) RetrySpec {
	check.NotNegative("operators.MaxRetries", "retries", retries)
	return RetrySpec{retries: retries}
}

// Jitter moves each wait up or down by a random part of it, up to factor, which
// is from 0 to 1. A wait stays between the first one and the maximum. In virtual
// time the randomness is seeded.
func (r RetrySpec) Jitter(factor float64) RetrySpec {
	if valid := factor >= 0 && factor <= 1; !valid {
		panic(fmt.Sprintf("operators.RetrySpec.Jitter: factor must be from 0 to 1, got %v", factor))
	}
	r.jitter = factor
	return r
}

// MaxBackoff caps the wait, jitter included.
func (r RetrySpec) MaxBackoff(limit time.Duration) RetrySpec {
	check.NotNegative("operators.RetrySpec.MaxBackoff", "limit", limit)
	r.max = limit
	return r
}

// Filter retries only the errors that accept returns true for. Others are passed
// on as they are.
func (r RetrySpec) Filter(accept func(error) bool) RetrySpec {
	check.NotNil("operators.RetrySpec.Filter", "accept", accept != nil)
	r.filter = accept
	return r
}

// Transient makes each value reset the count of retries, and with it the wait.
//
// Reactor: transientErrors(true).
func (r RetrySpec) Transient() RetrySpec {
	r.transient = true
	return r
}

// BeforeRetry adds a function to be called when a retry is decided on, before its wait.
//
// Reactor: doBeforeRetry.
func (r RetrySpec) BeforeRetry(fn func(RetrySignal)) RetrySpec {
	check.NotNil("operators.RetrySpec.BeforeRetry", "fn", fn != nil)
	earlier := r.beforeRetry
	r.beforeRetry = func(signal RetrySignal) {
		if earlier != nil {
			earlier(signal)
		}
		fn(signal)
	}
	return r
}

// Retry implements [RetryPolicy].
func (r RetrySpec) Retry(ctx context.Context, signal RetrySignal) flux.Flux[struct{}] {
	made := signal.TotalRetries
	if r.transient {
		made = signal.TotalRetriesInARow
	}
	if r.filter != nil && !r.filter(signal.Failure) {
		return flux.Error[struct{}](signal.Failure)
	}
	if made >= r.retries {
		return flux.Error[struct{}](fmt.Errorf("operators.RetryWhen: %w (%d/%d): %w",
			flux.ErrRetriesExhausted, made, r.retries, signal.Failure))
	}
	if r.beforeRetry != nil {
		r.beforeRetry(signal)
	}
	now := flux.Just(struct{}{})
	if wait := r.wait(made, env.RuntimeOf(ctx)); wait > 0 {
		return DelaySubscription[struct{}](wait)(now)
	}
	return now
}

func (r RetrySpec) wait(made int, runtime env.Runtime) time.Duration {
	base := r.max
	if r.first <= r.max>>made { // Compared this way round, it cannot overflow.
		base = r.first << made
	}
	spread := fraction(base, r.jitter)
	low, high := max(base-spread, min(r.first, base)), min(env.Later(base, spread), r.max)
	if low >= high {
		return base
	}
	return low + fraction(high-low, runtime.Random())
}

// fraction is d times a factor from 0 to 1. The longest durations round up in a
// float64, and would overflow on the way back.
func fraction(d time.Duration, factor float64) time.Duration {
	if part := float64(d) * factor; part < float64(d) {
		return time.Duration(part)
	}
	return d
}
