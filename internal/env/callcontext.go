package env

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// A CallContext is the context of one call of a user's function, and the record of how far
// that call has got. It ends if the call fails or is cancelled. If the call succeeds, it goes
// on until the pipeline's context ends or a stage below fails.
//
// It costs nothing until it is used: Err looks for those events, and only a context whose
// Done has been called is told of them.
type CallContext struct {
	env *Env

	mu        sync.Mutex
	ended     atomic.Pointer[context.Context] // It has the error and the cause.
	done      chan struct{}
	listener  *listener
	endWait   func() // not nil while a cancelled call is running
	phase     callPhase
	cancelled atomic.Bool // set under the lock
}

type callPhase uint8

const (
	callWaiting callPhase = iota
	callRunning
	callFailed
	callSucceeded
)

// Init makes c the context of a call by a stage that has e.
func (c *CallContext) Init(e *Env) { c.env = e }

// Begin returns nil if the function may be called now, and otherwise why not. Either way,
// Return must follow.
func (c *CallContext) Begin() error {
	c.mu.Lock()
	c.phase = callRunning
	c.mu.Unlock()
	if c.Cancelled() {
		return context.Canceled
	}
	return context.Cause(c)
}

// Return records how the call went, and reports whether its result is still wanted. If not,
// it drops the error.
func (c *CallContext) Return(err error) (wanted bool) {
	c.mu.Lock()
	wanted, c.phase = !c.Cancelled(), callFailed
	if wanted && err == nil {
		c.phase = callSucceeded
	}
	l, endWait := c.listener, c.endWait
	c.mu.Unlock()
	if endWait != nil {
		endWait()
	}
	if err != nil && errors.Is(err, context.Cause(c)) { // It has not failed anew.
		CopyError(context.Cause(c), 1)
	}
	switch {
	case !wanted:
		c.env.DropError(err)
	case err != nil:
		c.End(nil)
	case l != nil:
		l.weaken()
	}
	return wanted
}

// Cancel ends the context with cause, unless the call has succeeded. fn is the function,
// which a warning will name if it does not return.
func (c *CallContext) Cancel(cause error, fn Func) {
	c.mu.Lock()
	if c.phase == callRunning && !c.Cancelled() {
		c.endWait = c.env.WaitFor(fn)
	}
	c.cancelled.Store(true)
	succeeded := c.phase == callSucceeded
	c.mu.Unlock()
	if !succeeded {
		c.End(cause)
	}
}

// Cancelled reports whether Cancel has been called.
func (c *CallContext) Cancelled() bool { return c.cancelled.Load() }

// End ends the context, if it has not ended, and returns one that has its error and cause.
func (c *CallContext) End(cause error) context.Context {
	ended := c.env.Context
	if ended.Err() == nil {
		var cancel context.CancelCauseFunc
		ended, cancel = context.WithCancelCause(context.WithoutCancel(ended))
		cancel(cause)
	}
	c.ended.CompareAndSwap(nil, &ended)
	c.mu.Lock()
	l := c.listener
	c.mu.Unlock()
	if l != nil {
		l.notify()
	}
	return *c.ended.Load()
}

// ending returns what End does, or nil if the context has not ended.
func (c *CallContext) ending() context.Context {
	if ended := c.ended.Load(); ended != nil {
		return *ended
	}
	if failure := c.env.segment.failure(); failure != nil || c.env.Err() != nil {
		return c.End(failure)
	}
	return nil
}

// Err implements context.Context.
func (c *CallContext) Err() error {
	if ended := c.ending(); ended != nil {
		return ended.Err()
	}
	return nil
}

// Deadline implements context.Context.
func (c *CallContext) Deadline() (time.Time, bool) { return c.env.Deadline() }

// Value implements context.Context. It is also how [context.Cause] finds the cause.
func (c *CallContext) Value(k any) any {
	if ended := c.ended.Load(); ended != nil && k != (key{}) {
		return (*ended).Value(k)
	}
	return c.env.Value(k)
}

// Done implements context.Context.
func (c *CallContext) Done() <-chan struct{} {
	c.mu.Lock()
	if c.done != nil {
		defer c.mu.Unlock()
		return c.done
	}
	done := make(chan struct{})
	l := &listener{done: done}
	c.done, c.listener = done, l
	succeeded := c.phase == callSucceeded
	c.mu.Unlock()

	if succeeded {
		l.weaken()
	}
	for s := c.env.segment; s != nil; s = s.below {
		s.listeners.get().add(nil, l) //nolint:staticcheck // A segment has no context to watch.
	}
	if c.env.Done() != nil {
		c.env.listeners.get().add(c.env.Context, l)
	}
	if c.ending() != nil {
		l.notify()
	}
	return done
}

// AfterFunc lets package context derive a context from c without starting a goroutine.
func (c *CallContext) AfterFunc(cancel func()) (stop func() bool) {
	c.Done()
	return c.listener.addChild(cancel)
}

// Detached returns an Env for a call that only its own stage may end.
func (e *Env) Detached() *Env {
	return Derive(context.WithoutCancel(e), func(detached *Env) { detached.segment = nil })
}
