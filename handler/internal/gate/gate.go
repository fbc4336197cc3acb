// Package gate is the one place where an event is accepted, and let into the pipeline.
package gate

import (
	"context"
	"errors"
	"sync"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler/internal/ledger"
)

// The reasons for a refusal.
var (
	ErrClosed        = errors.New("the gate is closed")
	ErrFull          = errors.New("the buffer is full")
	ErrPartitionFull = errors.New("the partition is full")
	ErrBacklog       = errors.New("a backlog is being delivered")
)

// Config is what a Gate needs of its run.
type Config struct {
	Lock       *sync.Mutex
	Ledger     *ledger.Ledger
	Ending     *ledger.Ending
	BufferSize int
	// InBackground runs a task that may block.
	InBackground func(task func(context.Context))
	// SupersedeAndUnlock and AbandonAndUnlock give an event that outcome.
	SupersedeAndUnlock func(old, next *ledger.Event)
	AbandonAndUnlock   func(*ledger.Event)
}

// The Gate is the head of the pipeline, and the one place where events are accepted,
// whether they come from Emit or from a Flux. It passes them on one at a time, as the
// limits and the demand from below allow. Its fields need the run's lock.
//
// Whoever brings an event delivers it too, if nothing is ahead of it. Any backlog is
// delivered in the background, or a publisher could be kept for as long as others
// kept publishing.
type Gate struct {
	Config
	turn   turn              // needs no lock
	source flux.Subscription // nil if events come from Emit, or once the source has ended
	down   flux.Subscriber[*ledger.Event]
	demand int64

	delivering bool // some goroutine has the right to signal down
	closed     bool // no more events are accepted
	stopped    bool // no more are delivered either

	room         ledger.Signal // for the calls of Emit that wait at the limits
	backlogGone  ledger.Signal // for those that wait for a backlog
	backlogAhead int           // how many events the first of those is still waiting for
}

// New returns a Gate that does nothing until it has been opened.
func New(cfg Config) *Gate { return &Gate{Config: cfg, delivering: true} }

// EndTurn lets the next publisher in. Call it before a user's function.
func (g *Gate) EndTurn() { g.turn.end() }

// ClosedLocked reports whether events are refused.
func (g *Gate) ClosedLocked() bool { return g.closed }

// StopLocked closes the gate, and ends delivery.
func (g *Gate) StopLocked() {
	g.CloseLocked()
	g.stopped = true
}

// ForgetSourceLocked follows the end of the source.
func (g *Gate) ForgetSourceLocked() { g.source = nil }

// Open connects the gate to the stages below it. source is nil if events come from Emit.
func (g *Gate) Open(source flux.Subscription, down flux.Subscriber[*ledger.Event]) {
	g.Lock.Lock()
	g.source, g.down = source, down
	g.Lock.Unlock()
	down.OnSubscribe(g)
	g.Lock.Lock()
	g.stepDownAndUnlock()
}

// Patience is what a publisher will wait for. Emit waits once for a long backlog, so
// that publishers cannot outrun the pipeline.
type Patience struct{ AtLimits, ForBacklog bool }

// Offer accepts e, or returns why not. If the caller can wait, and waiting may help,
// it also returns a channel that is closed when it is time to offer e again.
func (g *Gate) Offer(e *ledger.Event, waits Patience) (again <-chan struct{}, err error) {
	g.turn.take()
	defer g.turn.end()
	g.Lock.Lock()
	if again, err = g.refusalLocked(e, waits); err != nil {
		g.Lock.Unlock()
		return again, err
	}
	g.AcceptAndUnlock(e)
	return nil, nil
}

func (g *Gate) refusalLocked(e *ledger.Event, waits Patience) (again <-chan struct{}, err error) {
	switch l := g.Ledger; {
	case g.closed:
		return nil, ErrClosed
	case l.PartitionFull(e.Keys.Partition):
		if waits.AtLimits {
			again = l.RoomIn(e.Keys.Partition)
		}
		return again, ErrPartitionFull
	case l.Full():
		if waits.AtLimits {
			again = g.room.Wait()
		}
		return again, ErrFull
	case waits.ForBacklog && l.Backlog() >= g.BufferSize:
		if g.backlogAhead == 0 {
			g.backlogAhead = l.Backlog()
		}
		return g.backlogGone.Wait(), ErrBacklog
	}
	return nil, nil
}

// AcceptAndUnlock accepts e whatever the limits say.
func (g *Gate) AcceptAndUnlock(e *ledger.Event) {
	g.Ledger.Accept(e)
	switch {
	case g.Ending.Cause != nil: // A Flux may still send what it was asked for.
		g.AbandonAndUnlock(e)
	case g.delivering || !g.canDeliverLocked():
		e.Delayed = true
		g.ResumeAndUnlock()
	default:
		g.delivering = true
		g.deliverAndUnlock()
		g.Lock.Lock()
		g.stepDownAndUnlock()
	}
}

func (g *Gate) canDeliverLocked() bool { return !g.stopped && g.demand > 0 && g.Ledger.HasNext() }

// drainedLocked reports whether all that is left to do is to complete.
func (g *Gate) drainedLocked() bool {
	l := g.Ledger
	return g.closed && !g.stopped && l.Queued() == 0 && !l.HasNext()
}

// deliverAndUnlock passes on one event. The caller must have set delivering.
func (g *Gate) deliverAndUnlock() {
	g.demand--
	e, replaced := g.Ledger.Next()
	if g.backlogAhead = max(g.backlogAhead-1, 0); g.backlogAhead == 0 {
		g.backlogGone.Wake()
	}
	if replaced != nil {
		g.SupersedeAndUnlock(replaced, e)
	} else {
		g.Lock.Unlock()
	}
	g.down.OnNext(e)
}

// deliverBacklog runs in the background, with delivering set.
func (g *Gate) deliverBacklog(context.Context) {
	for {
		g.Lock.Lock()
		if g.drainedLocked() {
			// This is the last chance for kept events, as shutting down does not wait for Enable.
			g.Ledger.RecallForGood()
		}
		switch {
		case g.canDeliverLocked():
			g.deliverAndUnlock()
		case g.drainedLocked():
			g.stopped = true
			g.Lock.Unlock()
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
	if g.Ledger.Admit(); !g.Ledger.Full() {
		g.room.Wake()
	}
	deliver := !g.delivering && (g.canDeliverLocked() || g.drainedLocked())
	g.delivering = g.delivering || deliver
	source, more := g.source, g.grantLocked()
	g.Lock.Unlock()
	if deliver {
		g.InBackground(g.deliverBacklog)
	}
	if more > 0 {
		g.InBackground(func(context.Context) { source.Request(more) })
	}
}

// grantLocked returns how many events the caller must request from the source. None
// is asked for until those that have come are delivered.
func (g *Gate) grantLocked() int64 {
	l := g.Ledger
	if g.delivering || g.closed || g.stopped || l.Queued() > 0 {
		return 0
	}
	if more := l.Grant(); g.source != nil {
		return int64(more)
	}
	return 0
}

// CloseLocked refuses all events from now on, those of a waiting Emit too.
func (g *Gate) CloseLocked() {
	g.closed = true
	g.room.Wake()
	g.backlogGone.Wake()
	g.Ledger.WakeAll()
}

// CatchUp follows the enabling of the handler.
func (g *Gate) CatchUp() {
	g.Lock.Lock()
	g.Ledger.Recall()
	g.ResumeAndUnlock()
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
