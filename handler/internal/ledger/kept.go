package ledger

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sluice/sluice/handler/internal/clock"
	"github.com/sluice/sluice/handler/internal/container"
)

// keeping is the state of the kept events. Only the latest event of a key is ever kept,
// so one that is sent back cannot overtake a newer one.
type keeping struct {
	failing  int // events that are Failing, kept or being revisited
	paused   int // kept events that are not Failing, and wait only to be enabled
	reserved int // keys that count against CatchUpKeys

	due      container.Heap[*partition] // those with events to revisit, and none being revisited
	revisits int                        // that are under way, and counted
	random   *rand.Rand

	notBefore     container.Map[Keys, time.Duration] // what RetryAfter has asked after a last attempt
	lastNotBefore time.Duration
}

// KeptCounts returns how many events are kept after failures, those that are being
// revisited included, and how many only because the handler is disabled.
func (l *Ledger) KeptCounts() (failed, disabled int) { return l.failing, l.paused }

func (l *Ledger) keepsAny() bool { return l.in[Kept]+l.failing > 0 }

// KeptFor returns the kept event that has these keys, or nil.
func (l *Ledger) KeptFor(keys Keys) *Event {
	if l.in[Kept] == 0 {
		return nil
	}
	if e := l.index.latest.Get(keys); e != nil && e.Place == Kept {
		return e
	}
	return nil
}

// Wait returns how long RetryAfter still asks the key of e to go without a call.
func (l *Ledger) Wait(e *Event, now time.Duration) time.Duration {
	if now >= l.lastNotBefore { // This forgets the keys that have had no event since.
		l.notBefore = container.Map[Keys, time.Duration]{}
	}
	if at := l.notBefore.Get(e.Keys); at > now {
		return at - now
	}
	l.notBefore.Delete(e.Keys)
	return 0
}

// The next three methods are for a pending event that cannot be handled now. Each keeps
// it, or supersedes it if it has a newer one behind it, or else returns false.

// KeepDisabled is for an event whose turn has come while the handler is disabled.
func (l *Ledger) KeepDisabled(e *Event) bool {
	switch {
	case e.Failing():
		return l.keepUntil(e, e.Attempts.due)
	case l.giveWay(e):
		return true
	case l.draining || !e.reserved && l.reserved >= l.CatchUpKeys:
		return false
	case !e.reserved:
		e.reserved = true
		l.reserved++
	}
	l.paused++
	l.keep(e)
	return true
}

// KeepFailed is for an event whose last attempt has failed, and asked for that wait.
func (l *Ledger) KeepFailed(e *Event, now, retryAfter time.Duration) bool {
	if retryAfter > 0 {
		at := clock.Add(now, retryAfter)
		l.notBefore.Set(e.Keys, at)
		l.lastNotBefore = max(l.lastNotBefore, at)
	}
	e.Attempts.UsedUp++
	return l.keepUntil(e, clock.Add(now, max(l.revisitWait(e.Attempts.UsedUp), retryAfter)))
}

// KeepEarly is for an event whose turn has come, but which has to Wait.
func (l *Ledger) KeepEarly(e *Event) bool {
	return !l.draining && l.keepUntil(e, l.notBefore.Get(e.Keys))
}

// revisitWait is RevisitAfter at first. Then it doubles, give or take a half, up to ten
// times that.
func (l *Ledger) revisitWait(usedUp int) time.Duration {
	if usedUp == 1 {
		return l.RevisitAfter
	}
	const most = 10
	middle := float64(min(int(1)<<min(usedUp-1, 4), most))
	low, high := middle/2, min(middle*3/2, most)
	return clock.Scale(l.RevisitAfter, low+l.random.Float64()*(high-low))
}

func (l *Ledger) giveWay(e *Event) bool {
	latest := l.indexed().latest.Get(e.Keys)
	return latest != e && l.Supersede(e, latest)
}

func (l *Ledger) keepUntil(e *Event, due time.Duration) bool {
	if superseded := l.giveWay(e); superseded || l.draining {
		return superseded
	}
	l.stopKeeping(e)
	l.keep(e)
	a, p := e.Attempts, l.index.partitions.Get(e.Keys.Partition)
	a.due, a.failing = due, true
	l.failing++
	p.revisits.Put(a)
	l.reschedule(p)
	return true
}

func (l *Ledger) keep(e *Event) {
	if e.Attempts.event == nil { // They are part of its first turn, which must not stay in memory.
		own := *e.Attempts
		own.event, e.Attempts = e, &own
	}
	l.Move(e, Kept)
}

// stopKeeping takes e out of all the counts and orders of kept events.
func (l *Ledger) stopKeeping(e *Event) {
	if e.reserved {
		e.reserved = false
		l.reserved--
	}
	if !e.Failing() {
		if e.Place == Kept {
			l.paused--
		}
		return
	}
	a, p := e.Attempts, l.index.partitions.Get(e.Keys.Partition)
	l.failing--
	if a.counted {
		l.revisits--
	}
	if a.failing, a.counted = false, false; p.revisited == e {
		p.revisited = nil
	}
	l.due.Remove(p) // It cannot be compared once it has no revisits.
	p.revisits.Remove(a)
	l.reschedule(p)
}

func (l *Ledger) reschedule(p *partition) {
	if len(p.revisits) > 0 && p.revisited == nil {
		l.due.Put(p)
	}
}

// Recall sends back the events that wait to be enabled, and makes the others due as soon
// as RetryAfter allows. It does nothing for a disabled handler, unless that is draining.
func (l *Ledger) Recall(now time.Duration, enabled bool) {
	if l.in[Kept] == 0 || !enabled && !l.draining {
		return
	}
	var paused []*Event
	for e := range l.pending.all() {
		switch {
		case e.Place != Kept:
		case e.Failing():
			if e.Attempts.due = min(e.Attempts.due, now); enabled { // Otherwise it will be skipped, with no call.
				e.Attempts.due = max(e.Attempts.due, l.notBefore.Get(e.Keys))
			}
			p := l.index.partitions.Get(e.Keys.Partition)
			p.revisits.Put(e.Attempts)
			l.reschedule(p)
		default:
			paused = append(paused, e)
		}
	}
	slices.SortFunc(paused, func(a, b *Event) int { return cmp.Compare(a.number, b.number) }) // as their quiet periods ended
	for _, e := range paused {
		l.paused--
		l.sendBack(e, now)
	}
}

// HasRevisits reports whether Revisit may have anything to do.
func (l *Ledger) HasRevisits() bool { return len(l.due) > 0 }

// Revisit sends back the events that are due, until that many are under way. It returns
// when to call it again, if nothing changes meanwhile.
//
// The others stay outside the pipeline, where they are in nobody's way. One that may have
// to wait for its partition is not counted, or a few busy partitions would stop all revisits.
func (l *Ledger) Revisit(now time.Duration, atOnce int) (next time.Duration) {
	for len(l.due) > 0 && (l.revisits < atOnce || l.draining) {
		p := l.due[0]
		a := p.revisits[0]
		if a.due > now {
			return a.due
		}
		if a.counted = p.pending == len(p.revisits); a.counted {
			l.revisits++
		}
		l.due.Remove(p)
		p.revisits.Remove(a)
		p.revisited = a.event
		l.sendBack(a.event, now)
	}
	return clock.Never
}

func (l *Ledger) sendBack(e *Event, now time.Duration) {
	e.Quiet, e.Attempts.sentBack = NoQuiet, now
	l.Move(e, Queued)
	l.express.Push(e)
}
