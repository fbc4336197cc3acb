package handler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler/internal/clock"
	"github.com/sluice/sluice/handler/internal/journal"
	"github.com/sluice/sluice/handler/internal/ledger"
	"github.com/sluice/sluice/operators"
)

// A handling takes one event from the end of its quiet period to its outcome. Its
// methods are the functions that handleIfEnabled gives to the operators.
type handling struct {
	run      *run
	event    *event
	attempts ledger.Attempts
}

var errHandleGoexit = errors.New("Handle ended its goroutine with runtime.Goexit") //nolint:staticcheck // It names a field.

// skipIfDisabled deals with an event whose turn has come while the handler is
// disabled. It returns the event if that was skipped, and nil if it was kept or a
// newer one will be.
func (h *handling) skipIfDisabled() (skipped *event, disabled bool) {
	r, e := h.run, h.event
	if r.toggle.enabled.Load() {
		return nil, false
	}
	r.mu.Lock()
	if r.toggle.enabled.Load() { // Catching up may have looked for kept events just now.
		r.mu.Unlock()
		return nil, false
	}
	defer e.Group.Release()
	switch latest := r.ledger.LatestOf(e); {
	case e.Place == ledger.Finished:
		r.mu.Unlock()
	case latest != nil && latest != e:
		latest.Pinned = true
		r.finishAndUnlock(e, result{outcome: Superseded, replacement: latest})
	case r.ledger.Keep(e):
		r.gate.ResumeAndUnlock()
	default:
		r.finishAndUnlock(e, result{outcome: Skipped})
		r.log.About(e, slog.LevelDebug, "skipped event, as the handler is disabled")
		return e, true
	}
	return nil, true
}

// awaitWorker counts the event against QueueCap. It reports false if the event has
// been abandoned.
func (h *handling) awaitWorker() bool {
	r, e := h.run, h.event
	r.mu.Lock()
	defer r.mu.Unlock()
	if e.Place == ledger.Finished {
		return false
	}
	e.Attempts = &h.attempts
	r.ledger.Move(e, ledger.AwaitingWorker)
	return true
}

// attempt runs on a worker. It gives the event its outcome itself, since after a
// cancel no stage would hear how the call went.
func (h *handling) attempt(ctx context.Context) (_ *event, err error) {
	r, e := h.run, h.event
	if h.attempts.Count == 0 { // The wait for a worker may have been long.
		if skipped, disabled := h.skipIfDisabled(); disabled {
			return skipped, nil
		}
	}
	started := r.clock.Elapsed()
	lag := r.hooks.lagOf(e, started)
	callCtx, limit := ctx, (*clock.Deadline)(nil)
	if timeout := r.props.AttemptTimeout; timeout > 0 {
		var release func()
		callCtx, limit, release = clock.WithDeadline(ctx, timeout)
		defer release()
	}
	if ctx.Err() != nil || !h.begin(started, lag, limit) {
		return nil, nil // It has been abandoned, or is about to be.
	}
	err = errHandleGoexit
	defer func() {
		h.conclude(ctx, Attempt{Number: h.attempts.Count, Lag: lag, Duration: r.clock.Elapsed() - started, Err: err})
	}()
	r.log.About(e, slog.LevelInfo, "processing event", slog.Duration("lag", lag))
	if lag > r.props.MaxAllowedLag {
		r.log.About(e, slog.LevelWarn, "handler is lagging", slog.Duration("lag", lag))
	}
	return e, h.call(callCtx)
}

// begin reports false if the event has been abandoned.
func (h *handling) begin(started, lag time.Duration, limit *clock.Deadline) bool {
	r, e := h.run, h.event
	r.mu.Lock()
	defer r.gate.ResumeAndUnlock()
	if e.Place == ledger.Finished {
		return false
	}
	r.ledger.Move(e, ledger.InCall)
	if r.calls.Begin(e, started, lag, limit); h.attempts.Count > 1 {
		r.retries++
	}
	if r.props.MaxAllowedLag > 0 {
		r.slowCalls.Set(r.props.MaxAllowedLag)
	}
	r.ending.Busy++
	return true
}

func (h *handling) call(ctx context.Context) (err error) {
	defer flux.Recover(&err)
	return h.run.user.handle(ctx, h.event)
}

// conclude tells the log and the observers how a call went, and then records it.
func (h *handling) conclude(ctx context.Context, attempt Attempt) {
	r, e := h.run, h.event
	defer r.workDone()
	defer h.record(ctx, attempt.Err) // It is deferred in case a hook calls runtime.Goexit.
	if attempt.Err == nil {
		took := slog.Duration("took", attempt.Duration)
		r.log.About(e, slog.LevelDebug, "processed event", took)
		if limit := r.props.DebounceTime; limit > 0 && attempt.Duration > limit {
			r.log.About(e, slog.LevelWarn, "handler is too slow", took)
		}
	}
	r.hooks.observe(r.observers.all(), attempt)
}

func (h *handling) record(ctx context.Context, err error) {
	r, e := h.run, h.event
	r.mu.Lock()
	r.calls.End(e, err)
	switch cause := r.ending.Cause; {
	case err == nil:
		defer e.Group.Release()
		r.finishAndUnlock(e, result{outcome: Handled})
	case cause != nil || ctx.Err() != nil:
		r.finishAndUnlock(e, result{outcome: Abandoned, err: r.abandonedError(cmp.Or(cause, whyCancelled(r.ctx)), err)})
	default:
		r.ledger.Move(e, ledger.InPipeline)
		r.mu.Unlock()
	}
}

// Retry implements operators.RetryPolicy. It hears of every failure, even a refusal
// by the user's Scheduler, for which Handle was not called.
func (h *handling) Retry(ctx context.Context, signal operators.RetrySignal) flux.Flux[struct{}] {
	r, e := h.run, h.event
	r.mu.Lock()
	abandoned := e.Place == ledger.Finished
	r.mu.Unlock()
	if abandoned { // The call failed because it was cancelled, and the stages soon will be.
		return flux.Empty[struct{}]()
	}
	spec, final := r.retrySpec(signal)
	number := signal.TotalRetries + 1
	r.failures.add(r.ctx, Failure{Event: r.log.Identify(e), Attempt: number, Final: final, Err: signal.Failure})
	if final {
		return spec.Retry(ctx, signal).Transform(operators.OnErrorResume(h.giveUp))
	}
	r.log.About(e, slog.LevelWarn, "retrying event", slog.Int("retry", number), journal.ErrorAttr(signal.Failure))
	return spec.Retry(ctx, signal).Transform(
		operators.PublishOn[struct{}](r.dispatch), // The backoff ends on a timer's goroutine.
		operators.DoOnNext(func(struct{}) { h.awaitWorker() }),
		withContext[struct{}](flux.WithoutDiscard[struct{}]),
	)
}

// giveUp follows the last attempt. It completes, so that the partition goes on.
func (h *handling) giveUp(err error) flux.Flux[struct{}] {
	r, e := h.run, h.event
	r.log.About(e, slog.LevelError, "event failed", slog.Int("attempts", h.attempts.Count), journal.ErrorAttr(err))
	err = fmt.Errorf("handler %q: event %s: %w", r.name, r.log.Identify(e), err)
	r.mu.Lock()
	r.finishAndUnlock(e, result{outcome: Failed, err: err})
	e.Group.Release()
	return flux.Empty[struct{}]()
}
