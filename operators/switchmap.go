package operators

import (
	"context"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/stream"
)

// SwitchMap calls fn with each value, and emits the values of the Flux that it returns,
// until the next value comes. That cancels the inner Flux, and starts a new one.
//
//	source: -a----b-----|
//	fn(a):   -1-2---3|
//	fn(b):        -4-5|
//	result: --1-2--4-5--|
//
// Demand: the source is read without limit. Each inner Flux gets the demand that
// is unmet.
//
// Termination: completes when the source and the last inner Flux have. An error
// from either is passed on at once, and cancels the other.
//
// Reactor: Flux.switchMap.
func SwitchMap[T, R any](fn func(T) flux.Flux[R]) flux.Operator[T, R] {
	check.NotNil("operators.SwitchMap", "fn", fn != nil)
	return lift(func(ctx context.Context, down flux.Subscriber[R]) flux.Subscriber[T] {
		s := &switchMap[T, R]{fn: fn}
		s.Init(ctx, s, down)
		return s
	})
}

type switchMap[T, R any] struct {
	unboundedReader[R]
	fn         func(T) flux.Flux[R]
	current    *switchInner[T, R] // nil once it has ended
	sourceDone bool
}

func (s *switchMap[T, R]) OnNext(v T) {
	if !s.replace(nil) {
		stream.Discard(s.Env, v)
		return
	}
	inner, err := apply(s.fn, v)
	if err != nil {
		if !stream.Skip(s.Env, err, v) {
			s.Fail(err)
		}
		return
	}
	next := &switchInner[T, R]{outer: s}
	s.replace(next)
	innerFlux(s.Env, v, inner).Attach(s.Env, next)
}

// replace cancels the current inner Flux, and reports whether next took its place.
func (s *switchMap[T, R]) replace(next *switchInner[T, R]) bool {
	s.Lock()
	outgoing, open := s.currentSubscription(), !s.Ended()
	if s.current = nil; open {
		s.current = next
	}
	s.Unlock()
	outgoing.Cancel()
	return open
}

func (s *switchMap[T, R]) currentSubscription() flux.Subscription {
	if s.current == nil || s.current.up == nil {
		return stream.Inert{}
	}
	return s.current.up
}

func (s *switchMap[T, R]) OnComplete() {
	s.Lock()
	if s.sourceDone = true; s.current == nil {
		s.End(nil)
	}
	s.DrainAndUnlock()
}

func (s *switchMap[T, R]) Request(n int64) {
	s.Lock()
	s.Demand = stream.Add(s.Demand, n)
	inner := s.currentSubscription()
	s.DrainAndUnlock()
	s.RequestAfterLoop(inner, n)
}

func (s *switchMap[T, R]) Stop() { s.replace(nil) }

type switchInner[T, R any] struct {
	outer *switchMap[T, R]
	up    flux.Subscription
}

func (in *switchInner[T, R]) OnSubscribe(up flux.Subscription) {
	s := in.outer
	s.Lock()
	in.up = up
	current, unmet := s.current == in, s.Spare()
	s.Unlock()
	if !current {
		up.Cancel()
	} else if unmet > 0 {
		up.Request(unmet)
	}
}

func (in *switchInner[T, R]) OnNext(v R) {
	s := in.outer
	s.Lock()
	if s.current != in {
		s.Unlock()
		s.Drop(v)
		return
	}
	s.Queue.Push(v)
	s.DrainAndUnlock()
}

func (in *switchInner[T, R]) OnComplete() { in.OnError(nil) }

func (in *switchInner[T, R]) OnError(err error) {
	s := in.outer
	s.Lock()
	if s.current != in {
		s.Unlock()
		s.Env.DropError(err)
		return
	}
	if err != nil {
		in.up = nil
		s.Unlock()
		s.Fail(err)
		return
	}
	if s.current = nil; s.sourceDone {
		s.End(nil)
	}
	s.DrainAndUnlock()
}
