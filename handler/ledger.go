package handler

import (
	"errors"
	"fmt"
)

// A ledger lists the events that have been accepted and have no outcome yet. As
// outcomes are given only by taking an event off it, each gets exactly one,
// wherever in the pipeline it is when the run ends.
type ledger[E any] struct {
	oldest, newest *event[E]

	cause     error         // why the run ended; nil until it has
	abandoned *[]Result[E]  // from then until they are reported
	busy      int           // calls of Handle and of OnOutcome that are running or owed
	closed    chan struct{} // once the run has ended and nothing is busy
	isClosed  bool
}

func (l *ledger[E]) add(e *event[E]) {
	if e.prev = l.newest; l.newest != nil {
		l.newest.next = e
	} else {
		l.oldest = e
	}
	l.newest = e
}

func (l *ledger[E]) remove(e *event[E]) {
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
func (r *run[E]) idle() {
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
func (r *run[E]) enter(e *event[E]) {
	if e.has(listed) {
		r.mu.Unlock()
		return
	}
	r.stats.Accepted++
	r.ledger.add(e)
	e.progress.Or(listed)
	if r.ledger.cause != nil {
		r.settleAndUnlock(e, &Result[E]{Outcome: Abandoned})
		return
	}
	r.mu.Unlock()
}

func (r *run[E]) refuse(e *event[E], err error) error {
	r.mu.Lock()
	r.stats.Refused++
	r.mu.Unlock()
	r.logRefused(e, err)
	return err
}

// settle gives e its outcome, unless it has one, and lets its groups go.
func (r *run[E]) settle(e *event[E], result *Result[E]) {
	r.mu.Lock()
	r.settleAndUnlock(e, result)
	e.group.release()
}

func (r *run[E]) supersede(old, next *event[E]) *event[E] {
	r.settle(old, &Result[E]{Outcome: Superseded, Replacement: next.value})
	r.recycle(old)
	return next
}

func (r *run[E]) settleAndUnlock(e *event[E], result *Result[E]) {
	if !r.strike(e, result) || r.cfg.OnOutcome == nil {
		r.unlockAndReopen()
		return
	}
	r.ledger.busy++
	defer r.idle()
	r.unlockAndReopen()
	r.report(result)
}

// strike takes e off the ledger and completes its result. It needs the lock.
func (r *run[E]) strike(e *event[E], result *Result[E]) bool {
	if e.place == settled || !e.has(listed) {
		return false
	}
	r.ledger.remove(e)
	r.shelf.forget(e)
	r.move(e, settled)
	r.stats.count(result.Outcome)
	result.Event = e.value
	var lastErr error
	if h := e.handling; h != nil {
		h.dequeue()
		result.Attempts, result.Lag, lastErr = h.attempts, h.lag, h.lastErr
	}
	if result.Outcome == Abandoned {
		cause := r.ledger.cause
		if cause == nil {
			cause = r.whyCancelled()
		}
		result.Err = fmt.Errorf("handler %q: abandoned: %w", r.cfg.Name, errors.Join(cause, lastErr))
	}
	return true
}

func (r *run[E]) report(result *Result[E]) {
	if r.cfg.OnOutcome != nil {
		r.protect("OnOutcome", func() { r.cfg.OnOutcome(r.ctx, *result) })
	}
}

// end abandons every pending event, but for those whose call is running: each of
// these is reported when its call returns. reportAbandoned must follow.
func (r *run[E]) end(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ledger.cause != nil {
		return
	}
	r.ledger.cause = cause
	r.ledger.busy++
	delete(r.runs, r)
	var abandoned []Result[E]
	for e := r.ledger.oldest; e != nil; {
		next, result := e.next, Result[E]{Outcome: Abandoned}
		if (e.handling == nil || !e.handling.running) && r.strike(e, &result) {
			abandoned = append(abandoned, result)
		}
		e = next
	}
	r.ledger.abandoned = &abandoned
}

func (r *run[E]) reportAbandoned() {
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

func (r *run[E]) ended() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ledger.cause != nil
}
