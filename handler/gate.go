package handler

import (
	"context"
	"errors"

	"github.com/sluice/sluice/flux"
)

// The gate is the head of the pipeline, and the one place where events are accepted,
// whether they come from Emit or from a Flux. It passes them on one at a time, as the
// limits and the demand from below allow. Its fields need the run's lock.
//
// Whoever brings an event delivers it too, if nothing is ahead of it. Any backlog is
// delivered in the background, or a publisher could be kept for as long as others
// kept publishing.
type gate struct {
	run    *run
	turn   turn              // needs no lock
	source flux.Subscription // nil if events come from Emit, or once the source has ended
	down   flux.Subscriber[*event]
	demand int64

	delivering bool // some goroutine has the right to signal down
	closed     bool // no more events are accepted
	stopped    bool // no more are delivered either

	room         signal // for the calls of Emit that wait at the limits
	backlogGone  signal // for those that wait for a backlog
	backlogAhead int    // how many events the first of those is still waiting for
}

// open connects the gate to the stages below it. source is nil if events come from Emit.
func (g *gate) open(source flux.Subscription, down flux.Subscriber[*event]) {
	g.run.mu.Lock()
	g.source, g.down = source, down
	g.run.mu.Unlock()
	down.OnSubscribe(g)
	g.run.mu.Lock()
	g.stepDownAndUnlock()
}

// patience is what a publisher will wait for. Emit waits once for a long backlog, so
// that publishers cannot outrun the pipeline.
type patience struct{ atLimits, forBacklog bool }

var errBacklog = errors.New("handler: a backlog is being delivered")

// offer accepts e, or returns why not. If the caller can wait, and waiting may help,
// it also returns a channel that is closed when it is time to offer e again.
func (g *gate) offer(e *event, waits patience) (again <-chan struct{}, err error) {
	g.turn.take()
	defer g.turn.end()
	g.run.mu.Lock()
	if again, err = g.refusalLocked(e, waits); err != nil {
		g.run.mu.Unlock()
		return again, err
	}
	g.acceptAndUnlock(e)
	return nil, nil
}

func (g *gate) refusalLocked(e *event, waits patience) (again <-chan struct{}, err error) {
	switch t := &g.run.tracker; {
	case g.closed:
		return nil, ErrClosed
	case t.partitions.full(e.keys.partition):
		if waits.atLimits {
			again = t.partitions.wait(e.keys.partition)
		}
		return again, errPartitionFull
	case t.limits.full():
		if waits.atLimits {
			again = g.room.wait()
		}
		return again, ErrFull
	case waits.forBacklog && t.backlog() >= g.run.props.BufferSize:
		if g.backlogAhead == 0 {
			g.backlogAhead = t.backlog()
		}
		return g.backlogGone.wait(), errBacklog
	}
	return nil, nil
}

func (g *gate) acceptAndUnlock(e *event) {
	r := g.run
	r.tracker.accept(e)
	switch {
	case r.ending.cause != nil: // A Flux may still send what it was asked for.
		r.finishAndUnlock(e, result{outcome: Abandoned, err: r.abandonedError(r.ending.cause, nil)})
	case g.delivering || !g.canDeliverLocked():
		e.delayed = true
		g.resumeAndUnlock()
	default:
		g.delivering = true
		g.deliverAndUnlock()
		r.mu.Lock()
		g.stepDownAndUnlock()
	}
}

func (g *gate) canDeliverLocked() bool { return !g.stopped && g.demand > 0 && g.run.tracker.hasNext() }

// drainedLocked reports whether all that is left to do is to complete.
func (g *gate) drainedLocked() bool {
	t := &g.run.tracker
	return g.closed && !g.stopped && t.pending.queued == 0 && !t.hasNext()
}

// deliverAndUnlock passes on one event. The caller must have set delivering.
func (g *gate) deliverAndUnlock() {
	r := g.run
	g.demand--
	e, replaced := r.tracker.next()
	if g.backlogAhead = max(g.backlogAhead-1, 0); g.backlogAhead == 0 {
		g.backlogGone.wake()
	}
	if replaced != nil {
		r.finishAndUnlock(replaced, result{outcome: Superseded, replacement: e})
	} else {
		r.mu.Unlock()
	}
	g.down.OnNext(e)
}

// deliverBacklog runs in the background, with delivering set.
func (g *gate) deliverBacklog(context.Context) {
	r := g.run
	for {
		r.mu.Lock()
		if catchUp := &r.tracker.catchUp; g.drainedLocked() && !catchUp.closed {
			// This is the last chance for kept events, as shutting down does not wait for Enable.
			catchUp.closed = true
			catchUp.recall(&r.tracker.pending)
		}
		switch {
		case g.canDeliverLocked():
			g.deliverAndUnlock()
		case g.drainedLocked():
			g.stopped = true
			r.mu.Unlock()
			g.down.OnComplete()
			return
		default:
			g.stepDownAndUnlock()
			return
		}
	}
}

// stepDownAndUnlock ends a spell of delivering. The caller has nothing else to do, so
// it asks the source for more itself, even though that may block.
func (g *gate) stepDownAndUnlock() {
	g.delivering = false
	source, more := g.source, g.grantLocked()
	g.resumeAndUnlock()
	if more > 0 {
		source.Request(more)
	}
}

// resumeAndUnlock follows any change that may have made room or work. It starts that
// work in the background, since its caller may be a worker or a rail.
func (g *gate) resumeAndUnlock() {
	r := g.run
	if r.tracker.limits.admit(); !r.tracker.limits.full() {
		g.room.wake()
	}
	deliver := !g.delivering && (g.canDeliverLocked() || g.drainedLocked())
	g.delivering = g.delivering || deliver
	source, more := g.source, g.grantLocked()
	r.mu.Unlock()
	if deliver {
		r.inBackground(g.deliverBacklog)
	}
	if more > 0 {
		r.inBackground(func(context.Context) { source.Request(more) })
	}
}

// grantLocked returns how many events the caller must request from the source. None
// is asked for until those that have come are delivered.
func (g *gate) grantLocked() int64 {
	t := &g.run.tracker
	if g.delivering || g.closed || g.stopped || t.pending.queued > 0 {
		return 0
	}
	if more := t.limits.grant(); g.source != nil {
		return int64(more)
	}
	return 0
}

// closeLocked refuses all events from now on, those of a waiting Emit too.
func (g *gate) closeLocked() {
	g.closed = true
	g.room.wake()
	g.backlogGone.wake()
	g.run.tracker.partitions.wakeAll()
}

// catchUp follows the enabling of the handler.
func (g *gate) catchUp() {
	r := g.run
	r.mu.Lock()
	r.tracker.catchUp.recall(&r.tracker.pending)
	g.resumeAndUnlock()
}

// Request implements flux.Subscription.
func (g *gate) Request(n int64) {
	g.run.mu.Lock()
	g.demand += min(n, flux.Unbounded-g.demand)
	g.resumeAndUnlock()
}

// Cancel implements flux.Subscription.
func (g *gate) Cancel() {
	g.run.mu.Lock()
	source := g.source
	g.source, g.stopped = nil, true
	g.run.mu.Unlock()
	if source != nil {
		source.Cancel()
	}
}
