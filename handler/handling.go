package handler

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
)

// handling is one event's attempts. Its fields change under the ledger's lock.
type handling struct {
	run   *run
	event *event

	attempts int
	lag      time.Duration // at the first attempt
	lastErr  error
	queued   bool // for a worker
	running  bool
}

var errGoexit = errors.New("Handle ended its goroutine with runtime.Goexit") //nolint:staticcheck // It names a field.

// queue begins the handling of e.
func (r *run) queue(e *event) *handling {
	h := &handling{run: r, event: e}
	h.enqueue()
	return h
}

// Retry implements operators.RetryPolicy with Reactor's backoff.
func (h *handling) Retry(ctx context.Context, signal operators.RetrySignal) flux.Flux[struct{}] {
	backoff := operators.Backoff(h.run.props.RetryCount, h.run.props.Backoff).BeforeRetry(h.logRetry)
	return backoff.Retry(ctx, signal).Transform(
		operators.PublishOn[struct{}](h.run.dispatch),
		operators.DoOnNext(func(struct{}) { h.enqueue() }),
	)
}

// enqueue counts the partition as waiting for a worker.
func (h *handling) enqueue() {
	r := h.run
	r.mu.Lock()
	defer r.mu.Unlock()
	if !h.queued && h.event.place != settled {
		h.event.handling, h.queued = h, true
		r.intake.waiting++
	}
}

// dequeue needs the lock.
func (h *handling) dequeue() {
	if h.queued {
		h.queued = false
		h.run.intake.waiting--
	}
}

// attempt runs on a worker. It settles the event itself, since after a cancel no
// stage would hear how the call went.
func (h *handling) attempt(ctx context.Context) (_ *event, err error) {
	r, e := h.run, h.event
	if h.attempts == 0 { // The wait for a worker may have been long.
		if skipped, disabled := r.skipIfDisabled(e); disabled {
			return skipped, nil
		}
	}
	started := r.elapsed()
	lag := r.lagOf(e, started)
	if ctx.Err() != nil || !h.begin(lag) {
		return nil, nil // It has been abandoned, or is about to be.
	}
	r.logProcessing(e, lag)
	err = errGoexit
	defer func() {
		h.conclude(ctx, Attempt{Number: h.attempts, Lag: lag, Duration: r.elapsed() - started, Err: err})
	}()
	return e, h.call(ctx)
}

func (h *handling) call(ctx context.Context) (err error) {
	defer flux.Recover(&err)
	return h.run.user.handle(ctx, h.event)
}

func (h *handling) begin(lag time.Duration) bool {
	r := h.run
	r.mu.Lock()
	defer r.unlockAndReopen()
	if h.event.place == settled {
		return false
	}
	h.dequeue()
	if h.attempts++; h.attempts == 1 {
		h.lag = lag
	} else {
		r.stats.Retries++
	}
	h.running = true
	r.ledger.busy++
	return true
}

func (h *handling) conclude(ctx context.Context, attempt Attempt) {
	r, e := h.run, h.event
	defer r.idle()
	r.logProcessed(e, attempt)
	r.notifyObservers(attempt)
	r.mu.Lock()
	h.running, h.lastErr = false, attempt.Err
	switch {
	case attempt.Err == nil:
		defer e.group.release()
		r.settleAndUnlock(e, &verdict{outcome: Handled})
	case r.ledger.cause != nil || ctx.Err() != nil:
		r.settleAndUnlock(e, &verdict{outcome: Abandoned})
	default:
		r.mu.Unlock()
	}
}

// giveUp follows the last attempt.
func (h *handling) giveUp(err error) flux.Flux[*event] {
	r, e := h.run, h.event
	r.logFailed(e, h.attempts, err)
	r.settle(e, &verdict{outcome: Failed, err: fmt.Errorf("handler %q: event %s: %w", r.name, r.identify(e), err)})
	return flux.Empty[*event]()
}

func (r *run) lagOf(e *event, now time.Duration) time.Duration {
	var happened time.Time
	if r.user.timestamp != nil {
		r.protect("Timestamp", func() { happened = r.user.timestamp(e) })
	}
	if happened.IsZero() {
		return now - e.emitted
	}
	return scheduler.Since(r.ctx, happened)
}
