package operators

import (
	"context"
	"errors"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/stream"
)

// Map emits what fn returns for each value. For a function that can fail, see [TryMap].
// Here fn gives the capital letter:
//
//	source: -a-b-c-|
//	result: -A-B-C-|
//
// Demand: passed on.
//
// Termination: with the source, or on a panic in fn.
//
// Reactor: Flux.map.
func Map[T, R any](fn func(T) R) flux.Operator[T, R] {
	check.NotNil("operators.Map", "fn", fn != nil)
	staged := lift(func(ctx context.Context, down flux.Subscriber[R]) flux.Subscriber[T] {
		return &mapper[T, R]{stream.NewRelay(ctx, down), fn}
	})
	return overList(staged, func(source stream.List[T]) stream.List[R] {
		return stream.List[R]{Len: source.Len, Make: func(place int) (result R, ok bool) {
			if source.IsPlain() {
				return fn(source.Plain(place)), true
			}
			if v, ok := source.At(place); ok {
				return fn(v), true
			}
			return result, false
		}}
	})
}

type mapper[T, R any] struct {
	stream.Relay[R]
	fn func(T) R
}

func (m *mapper[T, R]) OnNext(v T) {
	if m.Done {
		stream.Discard(m.Env, v)
		return
	}
	calling := true
	defer func() { // This is spelt out, as apply would cost a third of the stage's time.
		if calling {
			failOnPanic(&m.Relay, recover(), v)
		}
	}()
	result := m.fn(v)
	calling = false
	m.Down.OnNext(result)
}

// TryMap is [Map] for a function that can fail. Here it fails for c:
//
//	source: -a-b-c-d-|
//	result: -A-B-#
//
// Demand: passed on.
//
// Termination: with the source, or with the first error from fn, which cancels it.
//
// Reactor: Flux.map with a function that throws.
func TryMap[T, R any](fn func(T) (R, error)) flux.Operator[T, R] {
	check.NotNil("operators.TryMap", "fn", fn != nil)
	return Handle(func(v T, out *SynchronousSink[R]) {
		if result, err := fn(v); err != nil {
			out.Fail(err)
		} else {
			out.Next(result)
		}
	})
}

// Handle maps, filters and ends in one step: for each value, fn may emit one
// value, or none, and may end the Flux. Here it drops b and completes at d:
//
//	source: -a-b-c-d-e-|
//	result: -A---C-|
//
// Demand: passed on, with one more for each value that gives nothing.
//
// Termination: with the source, or as fn says, which cancels the source.
//
// Reactor: Flux.handle.
func Handle[T, R any](fn func(v T, out *SynchronousSink[R])) flux.Operator[T, R] {
	check.NotNil("operators.Handle", "fn", fn != nil)
	return lift(func(ctx context.Context, down flux.Subscriber[R]) flux.Subscriber[T] {
		return &handle[T, R]{Relay: stream.NewRelay(ctx, down), fn: fn}
	})
}

// A SynchronousSink records what the function of [Handle] makes of one value. It
// is valid only during that call.
type SynchronousSink[R any] struct {
	value     R
	emitted   bool
	completed bool
	rejected  bool // the input is to be discarded
	err       error
}

var errSecondNext = errors.New("operators.Handle: Next was called twice for one value")

// Next emits v. A second call for the same input is an error.
func (s *SynchronousSink[R]) Next(v R) {
	if s.emitted {
		s.err = errSecondNext
		return
	}
	s.value, s.emitted = v, true
}

// Complete ends the Flux, after the value given to Next, if any.
func (s *SynchronousSink[R]) Complete() { s.completed = true }

// Fail ends the Flux with err, after the value given to Next, if any.
func (s *SynchronousSink[R]) Fail(err error) {
	check.NotNil("operators.SynchronousSink.Fail", "err", err != nil)
	s.err = err
}

type handle[T, R any] struct {
	stream.Relay[R]
	fn  func(T, *SynchronousSink[R])
	out SynchronousSink[R]
}

func (h *handle[T, R]) OnNext(v T) {
	if h.Done {
		stream.Discard(h.Env, v)
		return
	}
	if err := try(func() { h.fn(v, &h.out) }); err != nil {
		h.out.err = err
	}
	out := h.out
	h.out = SynchronousSink[R]{}
	if out.err != nil && !out.emitted {
		stream.FailOn(&h.Relay, out.err, v)
		return
	}
	if out.rejected {
		stream.Discard(h.Env, v)
	}
	if out.emitted {
		h.Down.OnNext(out.value)
	}
	switch {
	case out.err != nil && h.Env.Skip != nil:
		h.Env.Skip(out.err, v)
	case out.err != nil || out.completed:
		h.Quit(out.err)
	case !out.emitted:
		h.Up.Request(1)
	}
}
