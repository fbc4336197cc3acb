package handler

import (
	"context"
	"log/slog"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler/internal/keys"
	"github.com/sluice/sluice/handler/internal/ledger"
	"github.com/sluice/sluice/handler/internal/ready"
	"github.com/sluice/sluice/operators"
)

// A handling is one turn of an event: from the end of its quiet period until it has an
// outcome or is kept. Its methods are the functions that handleIfEnabled gives to the
// operators.
type handling struct {
	run          *run
	event        *event
	holds        ledger.Holds    // taken from the event, which may be kept and enter again
	attempts     ledger.Attempts // the event's, if this is its first turn
	earlierCalls int             // those of earlier turns

	line     *ready.Line[*handling] // nil if it waits in the workers' own queue
	priority int
	queued   *queued

	// These are of the latest attempt.
	number  int // 0 until this turn has had a call
	lag     time.Duration
	err     error
	emitted *event // the event, once it has been handled or skipped
}

func (h *handling) release() { keys.Release(h.holds) }

// takeTurn reports whether the event is ready for a worker. If not, it returns what
// follows instead.
func (h *handling) takeTurn() (instead flux.Flux[*event], ready bool) {
	r, e := h.run, h.event
	r.mu.Lock()
	if e.IsMarker() || e.Place == ledger.Finished {
		r.mu.Unlock()
		h.release()
		return flux.Empty[*event](), false
	}
	if e.Holds = (ledger.Holds{}); e.Attempts == nil {
		e.Attempts = &h.attempts
	}
	switch wait := r.ledger.Wait(e, r.clock.Elapsed()); {
	case !r.toggle.enabled.Load():
		h.skipOrKeepAndUnlock()
		return flux.Just(h.emitted), false
	case wait == 0:
		h.earlierCalls, h.priority, h.line = e.Attempts.Count, e.Priority, r.line
		if e.Failing() && !r.ledger.Draining() {
			h.line = r.revisits
		}
		r.ledger.Move(e, ledger.AwaitingWorker)
		r.mu.Unlock()
		return instead, true
	case r.ledger.KeepEarly(e):
		r.setAsideAndUnlock(e)
		h.release()
		return flux.Empty[*event](), false
	default: // A handler that is draining keeps nothing, so the event waits where it is.
		e.Holds = h.holds
		r.mu.Unlock()
		return flux.Defer(func(context.Context) flux.Flux[*event] { return r.handleIfEnabled(e) }).Transform(
			operators.SubscribeOn[*event](r.dispatch),
			operators.DelaySubscription[*event](wait),
		), false
	}
}

// skipOrKeepAndUnlock ends the turn of a pending event, as the handler is disabled.
func (h *handling) skipOrKeepAndUnlock() {
	r, e := h.run, h.event
	defer h.release()
	askedFor := r.catchUpKeys() == 0 && !e.Failing()
	if !askedFor && r.ledger.KeepDisabled(e) {
		r.setAsideAndUnlock(e)
		return
	}
	h.emitted = e
	r.finishAndUnlock(e, result{outcome: Skipped, askedFor: askedFor})
	level := slog.LevelWarn
	if askedFor {
		level = slog.LevelDebug
	}
	r.log.About(e, level, "skipped event, as the handler is disabled")
}

// setAsideAndUnlock follows the keeping of e, or its giving way to a newer event.
func (r *run) setAsideAndUnlock(e *event) {
	r.gate.LeftLocked(e.Keys)
	r.resumeAndUnlock()
}

// awaitWorker counts the event against QueueCap again, after a backoff.
func (h *handling) awaitWorker() {
	r, e := h.run, h.event
	r.mu.Lock()
	defer r.mu.Unlock()
	if e.Place != ledger.Finished {
		r.ledger.Move(e, ledger.AwaitingWorker)
	}
}

// attempt runs on a worker. It gives the event its outcome itself, since after a
// cancel no stage would hear how the call went.
func (h *handling) attempt(context.Context) (*event, error) {
	if h.queued == nil || !h.queued.made {
		h.call()
	}
	return h.emitted, h.err
}
