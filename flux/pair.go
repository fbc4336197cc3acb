package flux

import (
	"context"

	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/queue"
	"github.com/sluice/sluice/internal/stream"
)

// Zip combines the first values of a and b, then the second ones, and so on.
//
//	first:  -a---b-----c-|
//	second: --1-------2-----|
//	result: --[a1]----[b2]--|
//
// Demand: prefetches 32 values from each side.
//
// Termination: completes once a side has completed and has no value left, and
// cancels the other. An error, or a panic in combine, is passed on at once.
//
// Reactor: Flux.zip.
func Zip[A, B, R any](a Flux[A], b Flux[B], combine func(A, B) R) Flux[R] {
	check.NotNil("flux.Zip", "combine", combine != nil)
	return pairUp(a, b, combine, false)
}

// CombineLatest waits until a and b have each emitted a value. From then on, it combines
// their latest values each time that either emits.
//
//	first:  -a------b---------|
//	second: ---1---------2------|
//	result: ---[a1]-[b1]-[b2]---|
//
// Demand: prefetches 32 values from each side.
//
// Termination: completes when both sides have, or when one completes without a
// value. An error, or a panic in combine, is passed on at once.
//
// Reactor: Flux.combineLatest.
func CombineLatest[A, B, R any](a Flux[A], b Flux[B], combine func(A, B) R) Flux[R] {
	check.NotNil("flux.CombineLatest", "combine", combine != nil)
	return pairUp(a, b, combine, true)
}

func pairUp[A, B, R any](a Flux[A], b Flux[B], combine func(A, B) R, reuse bool) Flux[R] {
	return define(func(ctx context.Context, down Subscriber[R]) {
		p := &pairing[A, B, R]{env: env.Of(ctx), down: down, combine: combine}
		p.Init(p)
		p.a = side[A]{owner: p, env: p.env, reuse: reuse}
		p.b = side[B]{owner: p, env: p.env, reuse: reuse}
		down.OnSubscribe(p)
		a.Attach(p.env, &p.a)
		p.Lock()
		stopped := p.Stopped()
		p.Unlock()
		if !stopped {
			b.Attach(p.env, &p.b)
		}
	})
}

// pairing queues pairs, and combines each as it leaves.
type pairing[A, B, R any] struct {
	stream.Drain[pair[A, B]]
	env     *env.Env
	down    Subscriber[R]
	combine func(A, B) R
	a       side[A]
	b       side[B]
}

type pair[A, B any] struct {
	a half[A]
	b half[B]
}

// A half is one side's value in a pair. CombineLatest uses a value in several pairs, and
// it is fresh only in the first. That pair requests the next value, or discards this one.
type half[T any] struct {
	value T
	fresh bool
}

// matchAndUnlock is called with the lock after a side has changed, and releases it.
func (p *pairing[A, B, R]) matchAndUnlock() {
	if !p.Ended() && p.a.ready() && p.b.ready() && p.a.unpaired.Len()+p.b.unpaired.Len() > 0 {
		p.Queue.Push(pair[A, B]{p.a.take(), p.b.take()})
	}
	if p.a.spent() || p.b.spent() || p.a.done && p.b.done {
		p.End(nil)
	}
	p.DrainAndUnlock()
}

func (p *pairing[A, B, R]) Deliver(v pair[A, B]) {
	var combined R
	if err := try(func() { combined = p.combine(v.a.value, v.b.value) }); err != nil {
		p.Drop(v)
		p.Fail(err)
		return
	}
	p.down.OnNext(combined)
	p.a.replace(v.a)
	p.b.replace(v.b)
}

func (p *pairing[A, B, R]) Environment() *env.Env { return p.env }

func (p *pairing[A, B, R]) Drop(v pair[A, B]) {
	p.a.report(v.a)
	p.b.report(v.b)
}

func (p *pairing[A, B, R]) Finish(err error) {
	p.Stop()
	stream.Finish(p.down, err)
}

func (p *pairing[A, B, R]) Stop() {
	defer p.b.close() // It is deferred because the first may run a hook that calls Goexit.
	p.a.close()
}

type sideOwner interface {
	Lock()
	Unlock()
	Fail(error)
	RequestAfterLoop(stream.Requester, int64)
	matchAndUnlock()
}

// side is one input of a pairing, whose lock guards it.
type side[T any] struct {
	owner sideOwner
	env   *env.Env
	reuse bool // a value stays, to be paired again, until a newer one comes

	up       Subscription
	refill   stream.Refill
	unpaired queue.Queue[T]
	latest   T
	paired   bool // latest is set
	done     bool
	failed   bool
	closed   bool
}

func (s *side[T]) ready() bool { return s.unpaired.Len() > 0 || s.paired }

func (s *side[T]) spent() bool { return s.done && !s.ready() }

func (s *side[T]) take() half[T] {
	if s.unpaired.Len() == 0 {
		return half[T]{value: s.latest}
	}
	v := s.unpaired.Pop()
	if s.reuse {
		s.latest, s.paired = v, true
	}
	return half[T]{value: v, fresh: true}
}

func (s *side[T]) replace(h half[T]) {
	if h.fresh {
		s.owner.RequestAfterLoop(s.up, s.refill.Use(stream.SmallPrefetch))
	}
}

func (s *side[T]) report(h half[T]) {
	if h.fresh {
		stream.Discard(s.env, h.value)
	}
}

func (s *side[T]) close() {
	s.owner.Lock()
	up, running := s.up, !s.done && !s.failed && !s.closed
	s.closed = true
	unpaired := s.unpaired.Take()
	s.owner.Unlock()
	if up != nil && running {
		up.Cancel()
	}
	for unpaired.Len() > 0 {
		stream.Discard(s.env, unpaired.Pop())
	}
}

func (s *side[T]) OnSubscribe(up Subscription) {
	s.owner.Lock()
	s.up = up
	closed := s.closed
	s.owner.Unlock()
	if closed {
		up.Cancel()
	} else {
		up.Request(stream.SmallPrefetch)
	}
}

func (s *side[T]) OnNext(v T) {
	s.owner.Lock()
	if s.closed {
		s.owner.Unlock()
		stream.Discard(s.env, v)
		return
	}
	s.unpaired.Push(v)
	if !s.reuse || s.unpaired.Len() == 1 {
		s.owner.matchAndUnlock()
		return
	}
	outdated := s.unpaired.Pop()
	s.owner.Unlock()
	stream.Discard(s.env, outdated)
	s.up.Request(1)
}

func (s *side[T]) OnError(err error) {
	s.owner.Lock()
	s.failed = true
	s.owner.Unlock()
	s.owner.Fail(err)
}

func (s *side[T]) OnComplete() {
	s.owner.Lock()
	s.done = true
	s.owner.matchAndUnlock()
}
