package operators

import (
	"context"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// sampler is the engine of the sample family. The newest value in its queue is
// the candidate, which a newer one replaces until it has been released and has
// found demand. Any values ahead of it wait only for a delivery in progress.
type sampler[T any] struct {
	unboundedReader[T]
	held bool // the candidate has not been released
}

func (s *sampler[T]) Claim() bool {
	return (!s.held || s.Queue.Len() > 1) && stream.Spend(&s.Demand)
}

// withdraw takes the candidate out, unless it is as good as delivered. It
// needs the lock.
func (s *sampler[T]) withdraw() (old T, found bool) {
	found = s.Queue.Len() > 0 && (s.held || s.Spare() < 0)
	if s.held = false; found {
		old = s.Queue.PopNewest()
	}
	return old, found
}

// hold makes v the candidate, after a withdraw. It needs the lock.
func (s *sampler[T]) hold(v T) {
	s.Queue.Push(v)
	s.held = true
}

// release lets the candidate leave. It needs the lock.
func (s *sampler[T]) release() { s.held = false }

// replaceAndUnlock makes v the candidate, and discards the one before. It is called with
// the lock, and releases it.
func (s *sampler[T]) replaceAndUnlock(v T, released bool) {
	old, found := s.withdraw()
	if s.hold(v); released {
		s.release()
	}
	s.DrainAndUnlock()
	if found {
		s.Drop(old)
	}
}

func (s *sampler[T]) OnComplete() {
	s.Lock()
	s.release()
	s.End(nil)
	s.DrainAndUnlock()
}

// Sample emits the latest value once every period, if there is a new one, and
// discards the others. With 4 ticks:
//
//	source: -ab---c------d-|
//	result: ----b---c------(d|)
//
// Demand: the source is read without limit. A value that falls due without demand
// waits, and a newer value replaces it.
//
// Termination: when the source completes, the waiting value is emitted first. An
// error or a cancel discards it.
//
// Reactor: Flux.sample.
func Sample[T any](period time.Duration) flux.Operator[T, T] {
	check.Positive("operators.Sample", "period", period)
	return lift(func(ctx context.Context, down flux.Subscriber[T]) flux.Subscriber[T] {
		s := &sample[T]{period: period}
		s.Init(ctx, s, down)
		s.timer.Task = s
		s.Env.After(&s.timer, period)
		return s
	})
}

type sample[T any] struct {
	sampler[T]
	period time.Duration
	timer  env.Timer
}

func (s *sample[T]) OnNext(v T) {
	s.Lock()
	s.replaceAndUnlock(v, false)
}

func (s *sample[T]) Run() {
	s.Lock()
	if s.release(); !s.Ended() {
		s.Env.Timers.Set(&s.timer, env.Later(s.timer.Due(), s.period))
	}
	s.EnterAndUnlock()
}

func (s *sample[T]) OnComplete() {
	s.sampler.OnComplete()
	s.Stop()
}

func (s *sample[T]) Stop() { s.Env.Timers.Stop(&s.timer) }

// SampleFirst emits a value, and then discards values until period has passed.
// With 4 ticks:
//
//	source: -a-b--c-d---e-|
//	result: -a----c-----e-|
//
// Demand: the source is read without limit. A value to be emitted waits for
// demand, and the next such value replaces it.
//
// Termination: completion follows the waiting value. An error discards it.
//
// Reactor: Flux.sampleFirst.
func SampleFirst[T any](period time.Duration) flux.Operator[T, T] {
	check.NotNegative("operators.SampleFirst", "period", period)
	return stateful(func(ctx context.Context) flux.Operator[T, T] {
		timers := env.Of(ctx).Timers
		opens := timers.Elapsed()
		firsts := Filter(func(T) bool {
			now := timers.Elapsed()
			open := now >= opens
			if open {
				opens = env.Later(now, period)
			}
			return open
		})
		return func(source flux.Flux[T]) flux.Flux[T] { return source.Transform(firsts, OnBackpressureLatest[T]()) }
	})
}
