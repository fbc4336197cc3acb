package handler

import (
	"math"
	"slices"
	"time"
)

// attempts records the calls of Handle for one event. It changes under the run's lock.
type attempts struct {
	count   int
	lag     time.Duration // at the first call
	lastErr error

	// These describe the call that is running.
	started  time.Duration // since the run began
	deadline *deadline     // nil without an AttemptTimeout
	index    int32         // in runningCalls
	overdue  bool          // it has been warned of
}

// runningCalls has the events that are in a call of Handle, in no order.
type runningCalls struct{ events []*event }

// A runningCall is a copy of what runningCalls knows of one call, to be read without the lock.
type runningCall struct {
	event   *event
	attempt int
	running time.Duration
}

func callOf(e *event, now time.Duration) runningCall {
	return runningCall{e, e.attempts.count, max(now-e.attempts.started, 0)}
}

// begin counts a call for e, and lists it.
func (c *runningCalls) begin(e *event, now, lag time.Duration, d *deadline) {
	a := e.attempts
	if a.count++; a.count == 1 {
		a.lag = lag
	}
	a.started, a.deadline, a.overdue = now, d, false
	a.index = int32(len(c.events)) //nolint:gosec // Each call has a goroutine.
	c.events = append(c.events, e)
}

// end records what the call for e returned, and takes it off the list.
func (c *runningCalls) end(e *event, err error) {
	a, last := e.attempts, len(c.events)-1
	a.lastErr, a.deadline = err, nil
	moved := c.events[last]
	c.events[a.index], moved.attempts.index = moved, a.index
	c.events = slices.Delete(c.events, last, last+1)
}

// newlyOverdue returns, once each, the calls that have been running for limit. If any
// other is running, it also returns how long it is until the next one is overdue.
func (c *runningCalls) newlyOverdue(now, limit time.Duration) (overdue []runningCall, next time.Duration, more bool) {
	next = math.MaxInt64
	for _, e := range c.events {
		switch call := callOf(e, now); {
		case e.attempts.overdue:
		case call.running >= limit:
			e.attempts.overdue = true
			overdue = append(overdue, call)
		default:
			next, more = min(next, limit-call.running), true
		}
	}
	return overdue, next, more
}

func (c *runningCalls) deadlines() (all []*deadline) {
	for _, e := range c.events {
		if d := e.attempts.deadline; d != nil {
			all = append(all, d)
		}
	}
	return all
}
