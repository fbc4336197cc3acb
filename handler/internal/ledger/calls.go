package ledger

import (
	"time"

	"github.com/sluice/sluice/handler/internal/clock"
	"github.com/sluice/sluice/handler/internal/container"
)

// A Call is a call of Handle that is running. Its exported fields do not change.
type Call struct {
	Context clock.Deadline
	Event   *Event // the first, if it has several
	Attempt int
	Started time.Duration

	container.Position
	slowAt, timeoutAt time.Duration // each is clock.Never once it has been dealt with
}

// Before implements container.Item.
func (c *Call) Before(other *Call) bool { return c.next() < other.next() }

func (c *Call) next() time.Duration { return min(c.slowAt, c.timeoutAt) }

// Calls has the running calls, in the order that they will be slow or time out. So one
// timer serves them all, and a quick call costs none.
type Calls struct {
	SlowAfter, Timeout time.Duration // either may be clock.Never
	Running            container.Heap[*Call]
}

// Begin adds call, and returns when Overdue will first have something to say of it.
func (c *Calls) Begin(call *Call) time.Duration {
	call.slowAt, call.timeoutAt = clock.Add(call.Started, c.SlowAfter), clock.Add(call.Started, c.Timeout)
	c.Running.Put(call)
	return call.next()
}

// Overdue returns, once each, the calls that are slow and those that have timed out, and
// then when to ask again.
func (c *Calls) Overdue(now time.Duration) (slow, timedOut []*Call, next time.Duration) {
	for len(c.Running) > 0 {
		switch call := c.Running[0]; {
		case call.slowAt <= now:
			slow, call.slowAt = append(slow, call), clock.Never
		case call.timeoutAt <= now:
			timedOut, call.timeoutAt = append(timedOut, call), clock.Never
		default:
			return slow, timedOut, call.next()
		}
		c.Running.Put(c.Running[0])
	}
	return slow, timedOut, clock.Never
}
