// Package gate is the one place where an event is accepted, and let into the pipeline.
package gate

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler/internal/ledger"
)

// The reasons for a refusal.
var (
	ErrClosed        = errors.New("handler: shut down")
	ErrFull          = errors.New("handler: buffer is full")
	errPartitionFull = fmt.Errorf("%w: the partition has reached MaxPendingPerPartition", ErrFull)
)

// Config is what a Gate needs of its run.
type Config struct {
	Lock   *sync.Mutex
	Ledger *ledger.Ledger
	// InBackground runs a task that may block.
	InBackground func(task func(context.Context))
	// Report is given what Ledger.TakeSuperseded has returned.
	Report func([]ledger.Supersession)
}

// The Gate is the head of the pipeline. It accepts events, whether they come from Emit or
// from a Flux, and passes them on one at a time, as the limits and the demand from below
// allow. Its fields need the Lock.
//
// Whoever brings an event delivers it too, if nothing is ahead of it. Any backlog is
// delivered in the background, or a publisher could be kept for as long as others
// kept publishing.
type Gate struct {
	Config
	turn   turn              // needs no lock
	source flux.Subscription // nil if events come from Emit, or once it has been cancelled
	down   flux.Subscriber[*ledger.Event]
	demand int64

	delivering bool // some goroutine has the right to signal down
	inPlace    bool // it is passing on one event of its own, and will resume the gate after that
	closed     bool // no more events are accepted
	stopped    bool // no more are delivered either

	waiting      waiting       // the calls of Emit that wait at the limits
	backlogGone  chan struct{} // for those that wait for a backlog
	backlogAhead int           // how many events the first of those is still waiting for
}

// New returns a Gate that does nothing until it has been opened.
func New(cfg Config) *Gate { return &Gate{Config: cfg, delivering: true} }

// Open connects the gate to the stages below it. source is nil if events come from Emit.
func (g *Gate) Open(source flux.Subscription, down flux.Subscriber[*ledger.Event]) {
	g.Lock.Lock()
	g.source, g.down = source, down
	g.Lock.Unlock()
	down.OnSubscribe(g)
	g.Lock.Lock()
	g.stepDownAndUnlock()
}

// EndTurn lets the next publisher in. Call it before the user's logger.
func (g *Gate) EndTurn() { g.turn.end() }

// Offer accepts e, or returns why not. Given await, it waits at the limits. It then also
// waits once for a long backlog, so that publishers cannot outrun the pipeline, unless
// the caller is inside the handler and so may be the very thing that delays it.
func (g *Gate) Offer(e *ledger.Event, await func(done <-chan struct{}) error, inside func() bool) error {
	g.turn.take()
	g.Lock.Lock()
	if await != nil && !g.closed && g.Ledger.Backlog() >= g.Ledger.BufferSize {
		gone := g.backlogGoneLocked()
		g.Lock.Unlock()
		if g.turn.end(); !inside() {
			_ = await(gone) // Below the limits, even a publisher that has given up is not refused.
			e.Quiet = ledger.FromEntry
		}
		g.turn.take()
		g.Lock.Lock()
	}
	switch err := g.refusalLocked(e); {
	case err == nil:
		superseded := g.acceptAndUnlock(e, true)
		if g.turn.end(); superseded != nil {
			g.Report(superseded)
		}
		return nil
	case await == nil || g.closed:
		g.Lock.Unlock()
		g.turn.end()
		return err
	}
	w := g.waiting.add(e)
	g.Lock.Unlock()
	g.turn.end()
	return g.leave(w, await(w.answered))
}

func (g *Gate) refusalLocked(e *ledger.Event) error {
	switch partitionFull := g.Ledger.PartitionFull(e); {
	case g.closed:
		return ErrClosed
	case g.Ledger.KeptFor(e.Keys) != nil:
		return nil
	case partitionFull:
		return errPartitionFull
	case g.Ledger.Full():
		return ErrFull
	}
	return nil
}

func (g *Gate) backlogGoneLocked() <-chan struct{} {
	if g.backlogGone == nil {
		g.backlogGone, g.backlogAhead = make(chan struct{}), g.Ledger.Backlog()
	}
	return g.backlogGone
}

func (g *Gate) endBacklogWaitLocked() {
	if g.backlogGone != nil {
		close(g.backlogGone)
		g.backlogGone = nil
	}
}

// AcceptAndUnlock accepts an event that the source has been asked for.
func (g *Gate) AcceptAndUnlock(e *ledger.Event) { g.acceptAndUnlock(e, false) }

// acceptAndUnlock lets a publisher report what it has superseded, once it has left the
// stages, as that is far cheaper than another goroutine. A source must not, since it
// brings the events of every key.
func (g *Gate) acceptAndUnlock(e *ledger.Event, mayReport bool) (toReport []ledger.Supersession) {
	g.Ledger.Accept(e)
	if g.delivering || !g.canDeliverLocked() {
		e.Quiet = ledger.FromEntry
		g.ResumeAndUnlock()
		return nil
	}
	g.delivering, g.inPlace = true, true
	g.deliverAndUnlock()
	g.Lock.Lock()
	g.inPlace = false
	if mayReport && g.Ledger.NeedsReporter() {
		toReport = g.Ledger.TakeSuperseded()
	}
	g.stepDownAndUnlock()
	return toReport
}

func (g *Gate) canDeliverLocked() bool { return !g.stopped && g.demand > 0 && g.Ledger.Backlog() > 0 }

// drainedLocked reports whether all that is left to do is to complete.
func (g *Gate) drainedLocked() bool { return g.closed && !g.stopped && g.Ledger.AllEntered() }

// deliverAndUnlock passes on one event. The caller must have set delivering.
func (g *Gate) deliverAndUnlock() {
	g.demand--
	e := g.Ledger.Next()
	if g.backlogAhead--; g.backlogAhead == 0 {
		g.endBacklogWaitLocked()
	}
	g.Lock.Unlock()
	g.down.OnNext(e)
}

// deliverBacklog runs in the background, with delivering set.
func (g *Gate) deliverBacklog(context.Context) {
	for g.Lock.Lock(); g.canDeliverLocked(); g.Lock.Lock() {
		g.deliverAndUnlock()
	}
	if !g.drainedLocked() {
		g.stepDownAndUnlock()
		return
	}
	g.stopped = true
	g.Lock.Unlock()
	g.down.OnComplete()
}

// stepDownAndUnlock ends a spell of delivering. The caller has nothing else to do, so
// it asks the source for more itself, even though that may block.
func (g *Gate) stepDownAndUnlock() {
	g.delivering = false
	source, more := g.source, g.grantLocked()
	g.ResumeAndUnlock()
	if more > 0 {
		source.Request(more)
	}
}

// ResumeAndUnlock follows any change that may have made room or work. It starts that
// work in the background, since its caller may be a worker or a rail.
func (g *Gate) ResumeAndUnlock() {
	if g.inPlace {
		g.Lock.Unlock()
		return
	}
	g.Ledger.Admit()
	g.acceptWaitingLocked()
	deliver := !g.delivering && (g.canDeliverLocked() || g.drainedLocked())
	g.delivering = g.delivering || deliver
	source, more, report := g.source, g.grantLocked(), g.Ledger.NeedsReporter()
	g.Lock.Unlock()
	if report {
		g.InBackground(g.reportInBackground)
	}
	if deliver {
		g.InBackground(g.deliverBacklog)
	}
	if more > 0 {
		g.InBackground(func(context.Context) { source.Request(more) })
	}
}

func (g *Gate) reportInBackground(context.Context) {
	g.Lock.Lock()
	taken := g.Ledger.TakeSuperseded()
	g.Lock.Unlock()
	g.Report(taken)
}

// grantLocked returns how many events the caller must request from the source. None
// is asked for until those that have come are delivered.
func (g *Gate) grantLocked() int64 {
	if g.delivering || g.closed || g.stopped || g.Ledger.Queued() > 0 {
		return 0
	}
	if more := g.Ledger.Grant(); g.source != nil {
		return int64(more)
	}
	return 0
}

// CloseLocked refuses all events from now on, those of a waiting Emit too. The gate
// completes once every pending event has entered the pipeline.
func (g *Gate) CloseLocked() {
	g.closed = true
	g.endBacklogWaitLocked()
	g.waiting.refuseAll()
}

// StopLocked closes the gate, and ends delivery.
func (g *Gate) StopLocked() {
	g.CloseLocked()
	g.stopped, g.inPlace = true, false // Whoever was delivering may have been ended by runtime.Goexit.
}

// Request implements flux.Subscription.
func (g *Gate) Request(n int64) {
	g.Lock.Lock()
	g.demand += min(n, flux.Unbounded-g.demand)
	g.ResumeAndUnlock()
}

// Cancel implements flux.Subscription.
func (g *Gate) Cancel() {
	g.Lock.Lock()
	source := g.source
	g.source, g.stopped = nil, true
	g.Lock.Unlock()
	if source != nil {
		source.Cancel()
	}
}
