package flux

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// FirstWithValue subscribes to the sources in order, plays the one that is first to
// emit a value, and cancels the others. Use [Go] for calls that are to run side by side.
//
//	first:  -#
//	second: ---a-b-|
//	third:  -----c-|
//	result: ---a-b-|
//
// Demand: passed to every source until one has won, and then to that one.
//
// Termination: with the winner. If every source ends without a value, it fails with
// their errors, joined as by [errors.Join]. If all were empty, or there are none,
// the error is [ErrEmpty].
//
// Reactor: Flux.firstWithValue.
func FirstWithValue[T any](sources ...Flux[T]) Flux[T] {
	if len(sources) == 0 {
		return Error[T](ErrEmpty)
	}
	return firstOf(sources, true)
}

// FirstWithSignal is like [FirstWithValue], but a source also wins by being the first to
// complete or fail.
//
//	first:  ---a-|
//	second: -#
//	result: -#
//
// Demand: as FirstWithValue.
//
// Termination: with the winner. With no sources, it completes at once.
//
// Reactor: Flux.firstWithSignal.
func FirstWithSignal[T any](sources ...Flux[T]) Flux[T] {
	if len(sources) == 0 {
		return Empty[T]()
	}
	return firstOf(sources, false)
}

func firstOf[T any](sources []Flux[T], needsValue bool) Flux[T] {
	sources = slices.Clone(sources)
	return define(func(ctx context.Context, down Subscriber[T]) {
		r := &race[T]{env: env.Of(ctx), down: down, needsValue: needsValue, entrants: make([]entrant[T], len(sources))}
		for i := range r.entrants {
			r.entrants[i].race, r.entrants[i].env = r, r.env.Catching()
		}
		down.OnSubscribe(r)
		for i, source := range sources {
			if r.winner.Load() == nil && !r.cancelled.Load() {
				source.Attach(r.entrants[i].env, &r.entrants[i])
			}
		}
	})
}

type race[T any] struct {
	env        *env.Env
	down       Subscriber[T]
	needsValue bool
	entrants   []entrant[T]

	winner    atomic.Pointer[entrant[T]]
	valueless atomic.Int64 // how many entrants have ended without a value
	cancelled atomic.Bool
}

func (r *race[T]) Request(n int64) {
	if winner := r.winner.Load(); winner != nil {
		winner.Request(n)
		return
	}
	for i := range r.entrants {
		r.entrants[i].Request(n)
	}
}

func (r *race[T]) Cancel() {
	r.cancelled.Store(true)
	r.cancelAllBut(nil)
}

func (r *race[T]) cancelAllBut(kept *entrant[T]) {
	var others []Subscription
	for i := range r.entrants {
		if e := &r.entrants[i]; e != kept {
			others = append(others, e)
		}
	}
	stream.Each(others, Subscription.Cancel)
}

// wins makes e the winner if there is none yet, and reports whether e is the winner.
// If it wins by failing, that is the cause with which the others are cancelled.
func (r *race[T]) wins(e *entrant[T], err error) bool {
	if r.winner.Load() == nil && r.winner.CompareAndSwap(nil, e) {
		if err != nil {
			r.env.SetCause(err)
		}
		r.cancelAllBut(e)
	}
	return r.winner.Load() == e
}

// An entrant is the subscriber of one source in a race.
type entrant[T any] struct {
	stream.Arbiter
	race *race[T]
	env  *env.Env
	err  error
}

func (e *entrant[T]) OnSubscribe(up Subscription) { e.Switch(up) }

func (e *entrant[T]) OnNext(v T) {
	if e.race.wins(e, nil) {
		e.race.down.OnNext(v)
	} else {
		stream.Discard(e.race.env, v)
	}
}

func (e *entrant[T]) OnComplete() { e.OnError(nil) }

func (e *entrant[T]) OnError(err error) {
	r := e.race
	e.Forget()
	if r.winner.Load() == e || !r.needsValue && r.wins(e, err) {
		stream.Finish(r.down, err)
		return
	}
	if e.IsCancelled() {
		r.env.DropError(err)
		return
	}
	if e.err = err; err != nil {
		e.env.Fail(err)
	}
	if r.valueless.Add(1) == int64(len(r.entrants)) {
		errs := make([]error, len(r.entrants))
		for i := range errs {
			errs[i] = r.entrants[i].err
		}
		r.down.OnError(cmp.Or(errors.Join(errs...), ErrEmpty))
	}
}
