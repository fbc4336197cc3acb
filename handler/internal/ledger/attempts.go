package ledger

import (
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/handler/internal/clock"
)

// Attempts records the calls of Handle for one event. It changes under the run's lock.
type Attempts struct {
	Count   int
	Lag     time.Duration // at the first call
	LastErr error

	// These describe the call that is running.
	started  time.Duration   // since the run began
	deadline *clock.Deadline // nil without an AttemptTimeout
	index    int32           // in runningCalls
	overdue  bool            // it has been warned of
}

// RunningCalls has the events that are in a call of Handle, in no order.
type RunningCalls struct{ Events []*Event }

// A RunningCall is a copy of what runningCalls knows of one call, to be read without the lock.
type RunningCall struct {
	Event   *Event
	Attempt int
	Running time.Duration
}

// CallOf describes the call that e is in.
func CallOf(e *Event, now time.Duration) RunningCall {
	return RunningCall{e, e.Attempts.Count, max(now-e.Attempts.started, 0)}
}

// Begin counts a call for e, and lists it.
func (c *RunningCalls) Begin(e *Event, now, lag time.Duration, d *clock.Deadline) {
	a := e.Attempts
	if a.Count++; a.Count == 1 {
		a.Lag = lag
	}
	a.started, a.deadline, a.overdue = now, d, false
	a.index = int32(len(c.Events)) //nolint:gosec // Each call has a goroutine.
	c.Events = append(c.Events, e)
}

// End records what the call for e returned, and takes it off the list.
func (c *RunningCalls) End(e *Event, err error) {
	a, last := e.Attempts, len(c.Events)-1
	a.LastErr, a.deadline = err, nil
	moved := c.Events[last]
	c.Events[a.index], moved.Attempts.index = moved, a.index
	c.Events = slices.Delete(c.Events, last, last+1)
}

// NewlyOverdue returns, once each, the calls that have been running for limit. If any
// other is running, it also returns how long it is until the next one is overdue.
func (c *RunningCalls) NewlyOverdue(now, limit time.Duration) (overdue []RunningCall, next time.Duration, more bool) {
	next = math.MaxInt64
	for _, e := range c.Events {
		switch call := CallOf(e, now); {
		case e.Attempts.overdue:
		case call.Running >= limit:
			e.Attempts.overdue = true
			overdue = append(overdue, call)
		default:
			next, more = min(next, limit-call.Running), true
		}
	}
	return overdue, next, more
}

// Deadlines returns those of the running calls.
func (c *RunningCalls) Deadlines() (all []*clock.Deadline) {
	for _, e := range c.Events {
		if d := e.Attempts.deadline; d != nil {
			all = append(all, d)
		}
	}
	return all
}
