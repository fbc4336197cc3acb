// Package stream holds the hard parts of the protocol, so that an operator
// holds only its own idea:
//
//   - [Relay] for a stage that handles each value as it comes;
//   - [Drain], the one drain loop, with [Outlet] and [Branch] on top, for a
//     stage that queues values, has timers or has several inputs;
//   - [Arbiter] and [Chain] for a stage that changes its upstream;
//   - [Merge] for the flatMap family, and [Hub] for several subscribers.
//
// None of them calls a user's function, and none holds a lock while calling
// another stage.
package stream

import (
	"context"
	"fmt"
	"math"

	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/scheduler"
)

// Subscription is identical to flux.Subscription, which cannot be imported here.
type Subscription = interface {
	Request(n int64)
	Cancel()
}

// Subscriber is identical to flux.Subscriber.
type Subscriber[T any] = interface {
	OnSubscribe(Subscription)
	OnNext(T)
	OnError(error)
	OnComplete()
}

// Source is satisfied by flux.Flux.
type Source[T any] interface {
	Attach(context.Context, Subscriber[T])
}

// Unbounded is the demand that is never used up.
const Unbounded int64 = math.MaxInt64

// Reactor's default numbers of values to ask for ahead.
const (
	SmallPrefetch = 32
	LargePrefetch = 256
)

// Add sums two demands, saturating at Unbounded. It ignores an n below one:
// only a user's subscriber can ask for that, and Subscribe reports it.
func Add(demand, n int64) int64 {
	if n > Unbounded-demand {
		return Unbounded
	}
	return demand + max(n, 0)
}

// Multiply scales a demand, saturating at Unbounded.
func Multiply(demand int64, factor int) int64 {
	if demand > Unbounded/int64(factor) {
		return Unbounded
	}
	return demand * int64(factor)
}

// Spend uses up one unit of demand, if there is any.
func Spend(demand *int64) bool {
	if *demand == 0 {
		return false
	}
	if *demand != Unbounded {
		*demand--
	}
	return true
}

// Demand converts a limit given by a user, for whom math.MaxInt means none.
func Demand(limit int) int64 {
	if limit == math.MaxInt {
		return Unbounded
	}
	return int64(limit)
}

// Refill keeps an upstream's prefetch topped up, in batches of three quarters.
type Refill struct{ used int32 }

// Use notes that a value has left the stage, and asks up for more if it is time.
func (r *Refill) Use(up Subscription, prefetch int64) {
	if prefetch == Unbounded {
		return
	}
	if r.used++; int64(r.used) >= min(prefetch-prefetch/4, math.MaxInt32) {
		n := int64(r.used)
		r.used = 0
		up.Request(n)
	}
}

// Inert is the Subscription of a source that has nothing to give.
type Inert struct{}

// Request does nothing.
func (Inert) Request(int64) {}

// Cancel does nothing.
func (Inert) Cancel() {}

// Finish sends s the terminal signal that err stands for.
func Finish[T any](s Subscriber[T], err error) {
	if err != nil {
		s.OnError(err)
	} else {
		s.OnComplete()
	}
}

// Dismiss ends s, which has not been subscribed yet, without a value.
func Dismiss[T any](s Subscriber[T], err error) {
	s.OnSubscribe(Inert{})
	Finish(s, err)
}

// Discard reports a value that will not be delivered.
func Discard[T any](e *env.Env, v T) {
	if e.Discard != nil {
		e.Discard(v)
	}
}

// Skip deals with a value that a user's function failed on. If OnErrorContinue
// covers the stage it returns true, and the stage should ask for another.
func Skip[T any](e *env.Env, err error, v T) bool {
	if e.Skip == nil {
		Discard(e, v)
		return false
	}
	e.Skip(err, v)
	return true
}

// Wake runs a stage's task on s. Our own pools never refuse one.
func Wake(e *env.Env, s scheduler.Scheduler, task env.Task) error {
	if pool := PoolOf(s); pool != nil {
		e.Runtime.Submit(pool, task, false)
		return nil
	}
	if err := s.Schedule(e, func(context.Context) { task.Run() }); err != nil {
		return fmt.Errorf("scheduling on %T: %w", s, err)
	}
	return nil
}

// PoolOf returns the pool that s is, or nil if s is any other scheduler.
func PoolOf(s scheduler.Scheduler) *env.Pool {
	p, _ := s.(*scheduler.Pool)
	if pool := (*env.Pool)(p); pool != nil && pool.Limits().Workers > 0 {
		return pool
	}
	return nil
}
