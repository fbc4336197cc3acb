// Package ledger knows where each accepted event is, when there is room for more, and
// when a kept event is due. It is plain state: it takes no lock, reads no clock and
// calls nobody.
package ledger

import (
	"hash/maphash"
	"math/rand/v2"
	"time"

	"github.com/sluice/sluice/handler/internal/container"
)

// Settings are mostly the handler's properties of the same names.
type Settings struct {
	MaxPending, QueueCap, BufferSize, CatchUpKeys int
	MaxPendingPerPartition                        int // 0 for no limit
	RevisitAfter                                  time.Duration

	Reports bool   // there is an OnOutcome
	Seed    uint64 // for the jitter of revisits
}

// Counts are the totals of all the ledgers that share them.
type Counts struct {
	Accepted int64
	Outcomes [Abandoned + 1]int64
}

// A Ledger follows each event of a run from its acceptance until its outcome has been
// reported. An outcome is given only by taking an event off the pending list, so each
// gets exactly one, wherever it is when the run ends.
type Ledger struct {
	Settings
	counts   *Counts
	pending  pendingEvents
	accepted uint64
	in       [Finished + 1]int // how many events are in each place, from AwaitingWorker to Kept

	queued  container.Queue[*Event] // for the pipeline, with the buffered ones at the end
	express container.Queue[*Event] // for the pipeline too, whatever the limits say

	limits
	keeping
	reports
	index *index // nil unless it has been needed lately

	draining bool // nothing more is kept
	hurried  bool // there are no more quiet periods
}

// New returns an empty Ledger that adds to counts.
func New(settings Settings, counts *Counts) *Ledger {
	l := &Ledger{Settings: settings, counts: counts}
	l.pending.ends.prev, l.pending.ends.next = &l.pending.ends, &l.pending.ends
	l.hashSeed = maphash.MakeSeed()
	l.random = rand.New(rand.NewPCG(settings.Seed, 0)) //nolint:gosec // It is for jitter.
	return l
}

// Accept makes the handler answerable for e. If its key has a kept event, e takes the
// place of that.
func (l *Ledger) Accept(e *Event) {
	l.counts.Accepted++
	l.accepted++
	e.number, e.Since, e.Place = l.accepted, e.Emitted, Queued
	e.insertBefore(&l.pending.ends)
	l.occupied++
	l.buckets[e.bucket]++
	l.unreported++
	replaced := l.KeptFor(e.Keys)
	if l.index != nil {
		l.index.add(e)
	}
	if replaced != nil {
		if l.Supersede(replaced, e); l.granted == 0 {
			l.express.Push(e) // It has the room of the kept event, and its key has nothing in the buffer.
			return
		}
	}
	l.queued.Push(e)
	l.buffered++
	l.Admit()
}

// InCall is how many events are in that place.
func (l *Ledger) InCall() int { return l.in[InCall] }

// Queued is how many events have not been passed to the pipeline.
func (l *Ledger) Queued() int { return l.queued.Len() + l.express.Len() }

// Backlog is how many of those the limits have admitted.
func (l *Ledger) Backlog() int { return l.Queued() - l.buffered }

// Next moves an event of the backlog into the pipeline, and returns it.
func (l *Ledger) Next() *Event {
	from := &l.queued
	if l.express.Len() > 0 {
		from = &l.express
	}
	e := from.Pop()
	if e.Place == Queued { // A marker has no place.
		e.Place = InPipeline
	}
	if l.hurried {
		e.Quiet = NoQuiet
	}
	return e
}

// Move changes the place of a pending event.
func (l *Ledger) Move(e *Event, to Place) {
	l.in[e.Place]--
	l.in[to]++
	e.Place = to
}

func isPending(e *Event) bool { return e.Place != Unaccepted && e.Place != Finished }

// Finish gives e its outcome, after which the caller owes a call of Reported. It returns
// false if e already has one, or was never accepted.
func (l *Ledger) Finish(e *Event, outcome Outcome) bool {
	if !isPending(e) {
		return false
	}
	l.counts.Outcomes[outcome]++
	e.unlist()
	l.occupied--
	l.buckets[e.bucket]--
	l.stopKeeping(e)
	l.Move(e, Finished)
	l.unindex(e)
	return true
}

// Supersede finishes old, and passes on to next what old was owed. If old must be
// reported, it waits for TakeSuperseded. It returns false as Finish does.
func (l *Ledger) Supersede(old, next *Event) bool {
	if !isPending(old) {
		return false
	}
	next.Priority = max(next.Priority, old.Priority)
	if old.Since < next.Since {
		next.Since = old.Since
		next.unlist()
		next.insertBefore(old)
	}
	if old.reserved && !next.reserved {
		old.reserved, next.reserved = false, true
	}
	if l.Finish(old, Superseded); l.Reports {
		l.superseded.Push(Supersession{old, next, old.number})
		l.occupied++ // It is still in memory, so a slow OnOutcome must hold up the intake.
	} else {
		l.Reported(old)
	}
	return true
}

// Drain begins the end: it lets the buffer in, recalls the kept events, and keeps no
// more. Completing the pipeline ends its quiet periods. That has to wait if more events
// will enter, and then a marker is sent to end each of them.
func (l *Ledger) Drain(now time.Duration, enabled, stillAccepting bool) {
	l.draining, l.buffered = true, 0
	if !l.hurried && (stillAccepting || l.in[Kept] > 0) {
		l.hurried = true
		for e := range l.pending.all() {
			if e.Place == InPipeline && e.Attempts == nil {
				l.express.Push(&Event{Keys: e.Keys, Emitted: e.Emitted})
			}
		}
	}
	l.Recall(now, enabled)
}

// Draining reports whether Drain has been called.
func (l *Ledger) Draining() bool { return l.draining }

// AllEntered reports whether every pending event is in the pipeline.
func (l *Ledger) AllEntered() bool { return l.Queued() == 0 && l.in[Kept] == 0 }

// Abandon finishes every event that is not in a call, and returns them.
func (l *Ledger) Abandon() (abandoned []*Event) {
	l.queued, l.express, l.buffered = container.Queue[*Event]{}, container.Queue[*Event]{}, 0
	for e := range l.pending.all() {
		if e.Place != InCall && l.Finish(e, Abandoned) {
			abandoned = append(abandoned, e)
		}
	}
	return abandoned
}
