package env

import (
	"context"
	"sync/atomic"
)

// A Scope counts the goroutines that are inside some stages, and says when the last has
// left. A terminal has one around its pipeline, Using has one around its resource, and
// FlatMap, Concat and the like have one around each place.
//
// Whoever carries a goroutine into a stage enters that stage's Scope, and with it all the
// Scopes around that one. A Scope is over once it is closed and empty. It then lets nobody
// in, so nothing inside can start. A nil Scope is never over.
type Scope struct {
	// Env is for the stages inside.
	Env Env

	outer   *Scope
	state   atomic.Int32 // closed, plus entered for each that is inside
	started atomic.Bool
	then    Task
	endWait func() // not nil while a warning is due if it does not become empty
	segment segment
}

const (
	closed  = 1
	entered = 2
)

// Init puts s inside the Scope of e, and returns it. See [Scope.Close] for when it runs then.
func (s *Scope) Init(e *Env, then Task) *Scope {
	s.Env, s.outer, s.then = Env{e.Settings, s, e.segment}, e.Scope, then
	return s
}

// NewScope is Init for a Scope of its own allocation.
func (e *Env) NewScope(then Task) *Scope { return new(Scope).Init(e, then) }

// Catching makes s the Scope of a stage that catches errors, as [Env.Catching] does. It
// must be called before anything is subscribed inside.
func (s *Scope) Catching() *Scope {
	s.segment.below, s.Env.segment = s.Env.segment, &s.segment
	return s
}

// Enter reports whether the caller may go in. If so, it must call Leave.
func (s *Scope) Enter() bool {
	for ; s != nil; s = s.outer {
		for {
			state := s.state.Load()
			if state == closed {
				return false // The inner counts stay raised, as nothing there is waited for any more.
			}
			if s.state.CompareAndSwap(state, state+entered) {
				break
			}
		}
	}
	return true
}

// Leave undoes Enter. It may run the stages that were waiting, so the caller must hold no lock.
func (s *Scope) Leave() {
	for ; s != nil; s = s.outer {
		if s.state.Add(-entered) == closed {
			s.runThen()
			return
		}
	}
}

func (s *Scope) runThen() {
	defer s.outer.Leave()
	s.stopWaiting()
	s.Env.Pipeline.Run(s.then.Run)
}

// Close says that the stages inside have ended or been cancelled, and reports whether s
// is over now. If it is not, the last goroutine to leave runs the Scope's task, while it is
// still inside the outer Scopes. Close calls no stage, so the caller may hold a lock.
func (s *Scope) Close() (over bool) {
	if s == nil {
		return true
	}
	// One that is inside is the caller, about to leave, unless that comes from a retry's backoff.
	if inside := s.state.Load() / entered; inside > 1 || inside == 1 && s.segment.failure() != nil {
		s.endWait = s.Env.WaitFor(0)
	}
	if over = s.state.Or(closed) == 0; over {
		s.stopWaiting()
	}
	return over
}

func (s *Scope) stopWaiting() {
	if s.endWait != nil {
		s.endWait()
		s.endWait = nil
	}
}

// Empty reports whether s is open, and nobody is inside.
func (s *Scope) Empty() bool { return s.state.Load() == 0 }

// Reopen makes a Scope that is empty or over as good as new.
func (s *Scope) Reopen() {
	if s.Concurrent() {
		s.started.Store(false)
	}
	if s.state.Load() == closed {
		s.state.Store(0)
	}
}

// Concurrent reports whether MarkConcurrent has been called, here or on an inner Scope.
func (s *Scope) Concurrent() bool { return s.started.Load() }

// MarkConcurrent notes that a stage inside s has handed work to another goroutine.
func (s *Scope) MarkConcurrent() {
	for ; s != nil && !s.Concurrent(); s = s.outer {
		s.started.Store(true)
	}
}

// Run carries the calling goroutine into the stages of e, by calling fn inside their Scope.
// If that is over, it reports false and does nothing.
func (e *Env) Run(fn func()) bool {
	if !e.Scope.Enter() {
		return false
	}
	defer e.Scope.Leave()
	e.Pipeline.Run(fn)
	return true
}

// Keep is for a stage that has been cancelled, but keeps its source for the groups or
// windows that it has emitted. That counts as work until release is called. If the
// pipeline's context ends first, giveUp is called with the cause.
func (e *Env) Keep(giveUp func(error)) (release func()) {
	if e.Scope == nil || !e.Scope.Enter() {
		return func() {}
	}
	if e.Done() == nil {
		return e.Scope.Leave
	}
	unwatch := e.Runtime.Watch(e.Context, func() { e.Run(func() { giveUp(context.Cause(e)) }) })
	return func() {
		unwatch()
		e.Scope.Leave()
	}
}

// Start runs task, which will enter the stages of e, on a goroutine of its own.
func (e *Env) Start(task Task) {
	e.Scope.MarkConcurrent()
	e.Runtime.Go(&e.Pipeline.Goroutines, task)
}

// Go is Run on a goroutine of its own.
func (e *Env) Go(fn func()) { e.Start(TaskFunc(func() { e.Run(fn) })) }
