package handler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/sluice/sluice/handler/internal/clock"
	"github.com/sluice/sluice/handler/internal/ledger"
)

var errHandleGoexit = errors.New("Handle or HandleBatch ended its goroutine with runtime.Goexit") //nolint:staticcheck // It names fields.

// call makes one call of Handle, unless the event no longer needs it.
func (h *handling) call() {
	r := h.run
	if !h.prepare() {
		return
	}
	call := r.beginCall(h)
	if call == nil {
		return
	}
	h.err = errHandleGoexit
	defer h.conclude(call)
	h.announce(call)
	h.err = r.user.handle(&call.Context, h.event)
}

// prepare reports false if the handler was disabled while the event waited for its first worker.
func (h *handling) prepare() bool {
	r := h.run
	if h.err = nil; h.number == 0 && !r.toggle.enabled.Load() {
		r.mu.Lock()
		if !r.toggle.enabled.Load() && h.event.Place != ledger.Finished { // Enable may have looked for kept events just now.
			h.skipOrKeepAndUnlock()
			return false
		}
		r.mu.Unlock()
	}
	return true
}

// beginCall returns nil if the events have been abandoned, or are about to be.
func (r *run) beginCall(handlings ...*handling) *ledger.Call {
	call := &ledger.Call{Event: handlings[0].event, Started: r.clock.Elapsed()}
	call.Context.Init(r.values, r.deadlineOfCall(call.Started))
	if r.ctx.Err() != nil {
		return nil
	}
	r.mu.Lock()
	defer r.resumeAndUnlock()
	if r.stage != running {
		return nil
	}
	for _, h := range handlings {
		h.event.Attempts.Count++
		if h.number = h.event.Attempts.Count; h.number > 1 {
			r.retries++
		}
		r.ledger.Move(h.event, ledger.InCall)
	}
	call.Attempt = handlings[0].number
	r.alarm.RingBy(r.calls.Begin(call))
	if r.busyWorkers++; int64(r.busyWorkers) > r.knownWorkers.Load() {
		r.knownWorkers.Store(int64(r.busyWorkers))
	}
	return call
}

// deadlineOfCall returns the zero time if there is none.
func (r *run) deadlineOfCall(started time.Duration) time.Time {
	deadline, limited := r.ctx.Deadline()
	if timeout := r.props.AttemptTimeout; timeout > 0 {
		if own := r.clock.Time(clock.Add(started, timeout)); !limited || own.Before(deadline) {
			return own
		}
	}
	return deadline
}

// announce comes after beginCall, so that the run cannot stop while it is in a hook.
func (h *handling) announce(call *ledger.Call) {
	if h.lag = h.run.ageOf(h.event, call.Started); h.number == 1 {
		h.event.Attempts.Lag = h.lag
	}
	log := &h.run.log
	log.About(h.event, slog.LevelInfo, "processing event", slog.Duration("lag", h.lag))
	if h.lag > h.run.props.MaxAllowedLag && h.line != h.run.revisits {
		log.About(h.event, slog.LevelWarn, "handler is lagging", slog.Duration("lag", h.lag))
	}
}

// conclude tells the log and the observers how a call went for the event, and then records it.
func (h *handling) conclude(call *ledger.Call) {
	r, e := h.run, h.event
	if ended := call.Context.End(context.Canceled, nil); h.err != nil && errors.Is(ended, context.DeadlineExceeded) {
		h.err = fmt.Errorf("the call outlasted Properties.AttemptTimeout, which is %v: %w", r.props.AttemptTimeout, h.err)
	}
	defer h.record(call) // It is deferred in case a hook calls runtime.Goexit.
	took := r.clock.Elapsed() - call.Started
	if h.err == nil {
		r.log.About(e, slog.LevelDebug, "processed event", slog.Duration("took", took))
		if limit := r.props.DebounceTime; limit > 0 && took > limit {
			r.log.About(e, slog.LevelWarn, "handler is too slow", slog.Duration("took", took))
		}
	}
	for _, observe := range r.observers.all() {
		r.log.Protect("Observe", func() { (*observe)(Attempt{Number: h.number, Lag: h.lag, Duration: took, Err: h.err}) })
	}
}

func (h *handling) record(call *ledger.Call) {
	r, e := h.run, h.event
	cancelled := h.err != nil && r.ctx.Err() != nil
	r.mu.Lock()
	if r.calls.Running.Remove(call) {
		r.busyWorkers--
	}
	switch e.Attempts.LastErr = h.err; {
	case h.err == nil:
		defer h.release()
		h.emitted = e
		r.failures.recovered.Store(true)
		r.finishAndUnlock(e, result{outcome: Handled})
	case r.stage != running || cancelled:
		r.finishAndUnlock(e, result{outcome: Abandoned, err: r.abandonedError(cmp.Or(r.cause, whyCancelled(r.ctx)), h.err)})
	default:
		r.ledger.Move(e, ledger.InPipeline)
		r.mu.Unlock()
	}
}
