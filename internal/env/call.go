package env

import (
	"context"
	"sync"

	"github.com/sluice/sluice/internal/queue"
)

// Call is the Task for a user's function and the context it is to be given.
type Call struct {
	Context context.Context //nolint:containedctx // It is an argument kept for later.
	Func    func(context.Context)

	timed   *Env // nil unless the call is for scheduler.AfterFunc
	waiting bool // it is due, and another timed call is running
}

// NewTimedCall returns a Call that never overlaps another timed call of its pipeline,
// except while one of them waits in [Await].
func NewTimedCall(e *Env, fn func(context.Context)) Call { return Call{Context: e, Func: fn, timed: e} }

// Run implements Task.
func (c *Call) Run() {
	if c.timed == nil {
		c.Func(c.Context)
	} else if calls := &c.timed.Pipeline.timedCalls; calls.enter(waiter{call: c}) {
		calls.run(c)
	}
}

// Withdraw stops a timed call that is waiting for another, and reports whether it was.
func (c *Call) Withdraw() bool {
	calls := &c.timed.Pipeline.timedCalls
	calls.mu.Lock()
	defer calls.mu.Unlock()
	waiting := c.waiting
	c.waiting = false
	return waiting
}

// timedCalls keeps the calls of scheduler.AfterFunc apart. The timers cannot, as they
// go on without a call that blocks.
type timedCalls struct {
	mu      sync.Mutex
	running int
	waiters queue.Queue[waiter]
}

// A waiter is a call that is yet to start, or one that has come back from Await.
type waiter struct {
	call   *Call
	resume chan struct{}
}

// enter reports whether w may run now. Otherwise it is queued.
func (t *timedCalls) enter(w waiter) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.running <= 0 {
		t.running++
		return true
	}
	if w.call != nil {
		w.call.waiting = true
	}
	t.waiters.Push(w)
	return false
}

// leave lets the next waiter in. If that is a call, the caller must run it.
func (t *timedCalls) leave() *Call {
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.running--; t.running <= 0 && t.waiters.Len() > 0; {
		switch w := t.waiters.Pop(); {
		case w.call == nil:
			t.running++
			close(w.resume)
		case w.call.waiting:
			t.running++
			w.call.waiting = false
			return w.call
		}
	}
	return nil
}

// run makes the call c, which has entered, and then those that fell due meanwhile.
//
//go:noinline
func (t *timedCalls) run(c *Call) {
	defer func() {
		if c != nil { // The function called runtime.Goexit.
			t.pause()
		}
	}()
	for ; c != nil; c = t.leave() {
		c.Func(c.Context)
	}
}

func (t *timedCalls) callerIsRunning() bool {
	t.mu.Lock()
	running := t.running > 0
	t.mu.Unlock()
	return running && calledFrom((*timedCalls).run)
}

// pause lets the other calls go on without the one that is running.
func (t *timedCalls) pause() {
	if next := t.leave(); next != nil {
		next.timed.Go(func() { t.run(next) })
	}
}

// resume follows pause, and waits until no other call is running.
func (t *timedCalls) resume(e *Env) {
	if w := (waiter{resume: make(chan struct{})}); !t.enter(w) {
		_ = e.Runtime.Await(context.WithoutCancel(e), w.resume) // It fails only when a virtual-time test is over.
	}
}
