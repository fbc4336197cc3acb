package handler

import (
	"errors"
	"fmt"
	"time"
)

// A verdict is a Result without the type of its events.
type verdict struct {
	event, replacement *event
	outcome            Outcome
	err                error
	attempts           int
	lag                time.Duration
}

// A ledger lists the events that have been accepted and have no outcome yet. As
// outcomes are given only by taking an event off it, each gets exactly one,
// wherever in the pipeline it is when the run ends.
type ledger struct {
	oldest, newest *event

	cause     error         // why the run ended; nil until it has
	abandoned *[]verdict    // from then until they are reported
	busy      int           // calls of Handle and of OnOutcome that are running or owed
	closed    chan struct{} // once the run has ended and nothing is busy
	isClosed  bool
}

func (l *ledger) add(e *event) {
	if e.prev = l.newest; l.newest != nil {
		l.newest.next = e
	} else {
		l.oldest = e
	}
	l.newest = e
}

func (l *ledger) remove(e *event) {
	if e.prev != nil {
		e.prev.next = e.next
	} else {
		l.oldest = e.next
	}
	if e.next != nil {
		e.next.prev = e.prev
	} else {
		l.newest = e.prev
	}
	e.prev, e.next = nil, nil
}

// idle undoes one busy++.
func (r *run) idle() {
	r.mu.Lock()
	defer r.mu.Unlock()
	l := &r.ledger
	if l.busy--; l.busy == 0 && l.cause != nil && !l.isClosed {
		l.isClosed = true
		close(l.closed)
	}
}

// enter lists e, if it is not listed yet: both its emitter and the gate do this,
// in either order. It is called with the lock, and releases it.
func (r *run) enter(e *event) {
	if e.has(listed) {
		r.mu.Unlock()
		return
	}
	r.stats.Accepted++
	r.ledger.add(e)
	e.progress.Or(listed)
	if r.ledger.cause != nil {
		r.settleAndUnlock(e, &verdict{outcome: Abandoned})
		return
	}
	r.mu.Unlock()
}

func (r *run) refuse(e *event, err error) error {
	r.mu.Lock()
	r.stats.Refused++
	r.mu.Unlock()
	r.logRefused(e, err)
	return err
}

// settle gives e its outcome and lets its groups go. It reports false if e had one.
func (r *run) settle(e *event, result *verdict) bool {
	r.mu.Lock()
	first := r.settleAndUnlock(e, result)
	e.group.release()
	return first
}

func (r *run) supersede(old, next *event) *event {
	if r.settle(old, &verdict{outcome: Superseded, replacement: next}) {
		r.recycle(old)
	}
	return next
}

func (r *run) settleAndUnlock(e *event, result *verdict) bool {
	first := r.strike(e, result)
	if !first || r.user.onOutcome == nil {
		r.unlockAndReopen()
		return first
	}
	r.ledger.busy++
	defer r.idle()
	r.unlockAndReopen()
	r.report(result)
	return true
}

// strike takes e off the ledger and completes its result. It needs the lock.
func (r *run) strike(e *event, result *verdict) bool {
	if e.place == settled || !e.has(listed) {
		return false
	}
	r.ledger.remove(e)
	r.shelf.forget(e)
	r.move(e, settled)
	r.stats.count(result.outcome)
	result.event = e
	var lastErr error
	if h := e.handling; h != nil {
		h.dequeue()
		result.attempts, result.lag, lastErr = h.attempts, h.lag, h.lastErr
	}
	if result.outcome == Abandoned {
		cause := r.ledger.cause
		if cause == nil {
			cause = r.whyCancelled()
		}
		result.err = fmt.Errorf("handler %q: abandoned: %w", r.name, errors.Join(cause, lastErr))
	}
	return true
}

func (r *run) report(result *verdict) {
	if r.user.onOutcome != nil {
		r.protect("OnOutcome", func() { r.user.onOutcome(r.ctx, *result) })
	}
}

// end abandons every pending event, but for those whose call is running: each of
// these is reported when its call returns. reportAbandoned must follow.
func (r *run) end(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ledger.cause != nil {
		return
	}
	r.ledger.cause = cause
	r.ledger.busy++
	delete(r.runs, r)
	var abandoned []verdict
	for e := r.ledger.oldest; e != nil; {
		next, result := e.next, verdict{outcome: Abandoned}
		if (e.handling == nil || !e.handling.running) && r.strike(e, &result) {
			abandoned = append(abandoned, result)
		}
		e = next
	}
	r.ledger.abandoned = &abandoned
}

func (r *run) reportAbandoned() {
	r.mu.Lock()
	abandoned, cause := r.ledger.abandoned, r.ledger.cause
	r.ledger.abandoned = nil
	r.mu.Unlock()
	if abandoned == nil {
		return
	}
	defer r.idle()
	r.logAbandoned(len(*abandoned), cause)
	for i := range *abandoned {
		r.report(&(*abandoned)[i])
	}
}

func (r *run) ended() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ledger.cause != nil
}
