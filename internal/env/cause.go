package env

import "context"

// A Subscription's Cancel carries no reason, and users' own stages could not pass one
// on. So a stage that cancels because of an error leaves it in the Env that it gave
// to the stages above, and a source that is cancelled looks it up.

// Above returns a copy of e for the stages above a stage that will call SetCause.
func (e *Env) Above() *Env {
	above := &Env{Context: e.Context, Settings: e.Settings, below: e}
	above.inner = above
	if e.Skip != nil {
		above.inner = e.inner.Above()
		above.inner.below = above
	}
	return above
}

// Below returns the Env that Above was called on.
func (e *Env) Below() *Env { return e.below }

// SetCause says why the stages that have this Env are about to be cancelled. Only
// the first call counts.
func (e *Env) SetCause(err error) { e.cause.CompareAndSwap(nil, &err) }

// Cause returns why the stage that has this Env was cancelled: the nearest reason
// given below it, or else [context.Canceled].
func (e *Env) Cause() error {
	for ; e != nil; e = e.below {
		if cause := e.cause.Load(); cause != nil {
			return *cause
		}
	}
	return context.Canceled
}

// WithCancel makes the context for a call of a user's function. Every context that
// a stage cancels is made here.
func WithCancel(parent context.Context) (context.Context, context.CancelCauseFunc) {
	return context.WithCancelCause(parent)
}
