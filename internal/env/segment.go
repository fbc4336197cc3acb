package env

import (
	"context"
	"errors"
)

// A segment is the stages above one that catches errors, such as Retry, a timeout or the
// terminal, as far up as the next that does. An error ends all of them or none, so they
// share the record of it. That record is how a source learns why it was cancelled: Cancel
// has no argument, and users' own stages could not pass one on.
type segment struct {
	below     *segment
	listeners lazyListeners // the contexts of calls that must end if the segment fails, and why it would
}

// A Catcher is the room for an Env that a stage which catches errors gives to those above it.
type Catcher struct {
	Env     Env
	segment segment
}

// Init makes that Env from e, the stage's own, and returns it.
func (c *Catcher) Init(e *Env) *Env {
	c.Env, c.segment.below = Env{e.Settings, e.Scope, &c.segment}, e.segment
	return &c.Env
}

// Catching is [Catcher.Init] for a stage that has no Catcher in it.
func (e *Env) Catching() *Env { return new(Catcher).Init(e) }

// Below undoes Catching.
func (e *Env) Below() *Env { return &Env{e.Settings, e.Scope, e.segment.below} }

// SetCause says why the stages that have this Env are about to be cancelled.
func (e *Env) SetCause(err error) { e.segment.listeners.get().cause.Store(&err) }

// Cause returns why the stage that has this Env was cancelled: the nearest reason
// given below it, or else [context.Canceled].
func (e *Env) Cause() error {
	for s := e.segment; s != nil; s = s.below {
		if l := s.listeners.Load(); l != nil && l.cause.Load() != nil {
			return *l.cause.Load()
		}
	}
	return context.Canceled
}

// Fail is called, with the Env that Catching made, by a stage that has caught err or is
// giving its source up. It ends the context of each call above, even one that succeeded.
func (e *Env) Fail(err error) {
	e.SetCause(err)
	e.segment.listeners.get().notify(err)
}

// failure returns the error of the nearest segment that has failed, or nil.
func (s *segment) failure() error {
	for ; s != nil; s = s.below {
		if l := s.listeners.Load(); l != nil {
			if err := l.failure.Load(); err != nil {
				return *err
			}
		}
	}
	return nil
}

// CommittedDespite records that a transaction was committed although cause had cut in, so
// that no Retry below answers that error by committing again.
func (e *Env) CommittedDespite(cause error) {
	for s := e.segment; s != nil; s = s.below {
		l := s.listeners.get()
		l.commit.Store(&cause)
		if caught := l.failure.Load(); caught != nil { // A stage on the way may have changed the error.
			l.commit.Store(caught)
		}
	}
}

// HasCommittedDespite reports whether CommittedDespite was called above e because of failure.
func (e *Env) HasCommittedDespite(failure error) bool {
	l := e.segment.listeners.get()
	cause := l.commit.Load()
	return cause != nil && (cause == l.failure.Load() || errors.Is(failure, *cause))
}
