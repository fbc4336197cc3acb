package handler

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler/internal/journal"
	"github.com/sluice/sluice/handler/internal/ledger"
	"github.com/sluice/sluice/operators"
)

// Permanent marks err as one that no retry can cure. If Handle returns it, wrapped or
// not, the event fails at once, and is not revisited.
// The result has the text of err and unwraps to it.
// Permanent returns nil if err is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &permanentError{err}
}

// RetryAfter marks err as one to retry after exactly d, such as a server has asked
// for. If Handle returns it, wrapped or not, d takes the place of the backoff, with no
// jitter and whatever MaxBackoff says. The retry still counts towards RetryCount. After
// the last one, the event's key has no call until d has passed, unless RevisitAfter is 0.
// [Permanent] outranks it. The result has the text of err and unwraps to it.
// RetryAfter returns nil if err is nil.
func RetryAfter(err error, d time.Duration) error {
	if err == nil {
		return nil
	}
	return &retryAfterError{err, max(d, 0)}
}

type permanentError struct{ error }

func (e *permanentError) Unwrap() error { return e.error }

type retryAfterError struct {
	error
	wait time.Duration
}

func (e *retryAfterError) Unwrap() error { return e.error }

func isPermanent(err error) bool {
	_, permanent := journal.FindError[*permanentError](err)
	return permanent
}

// askedWait returns the wait that RetryAfter has put in err, if any.
func askedWait(err error) (wait time.Duration, asked bool) {
	if marked, ok := journal.FindError[*retryAfterError](err); ok {
		return marked.wait, true
	}
	return 0, false
}

// Retry implements operators.RetryPolicy. It hears of every failure, even a refusal
// by the user's Scheduler, for which Handle was not called.
func (h *handling) Retry(ctx context.Context, signal operators.RetrySignal) flux.Flux[struct{}] {
	r, e := h.run, h.event
	r.mu.Lock()
	abandoned, revisit := e.Place == ledger.Finished, e.Attempts.UsedUp > 0
	r.mu.Unlock()
	if abandoned { // The call failed because it was cancelled, and the stages soon will be.
		return flux.Empty[struct{}]()
	}
	failure := Failure{Event: r.log.Identify(e), Attempt: h.earlierCalls + signal.TotalRetries + 1, Err: signal.Failure}
	giveUp := operators.OnErrorResume(func(err error) flux.Flux[struct{}] {
		h.giveUp(failure, err)
		return flux.Empty[struct{}]() // The partition goes on.
	})
	spec := r.backoff()
	if wait, asked := askedWait(signal.Failure); asked {
		spec = operators.FixedDelay(r.props.RetryCount, wait)
	}
	switch {
	case isPermanent(signal.Failure):
		return giveUp(flux.Error[struct{}](signal.Failure))
	case revisit || signal.TotalRetries >= r.props.RetryCount:
		signal.TotalRetries = r.props.RetryCount
		return giveUp(spec.Retry(ctx, signal))
	}
	r.failures.add(r.ctx, failure)
	r.log.About(e, slog.LevelWarn, "retrying event", slog.Int("retry", signal.TotalRetries+1), journal.ErrorAttr(signal.Failure))
	return spec.Retry(ctx, signal).Transform(
		operators.PublishOn[struct{}](r.dispatch), // The backoff ends on a timer's goroutine.
		operators.DoOnNext(func(struct{}) { h.awaitWorker() }),
		operators.ContextWrite[struct{}](flux.WithoutDiscard[struct{}]),
	)
}

// giveUp follows the last attempt, and keeps the event for a revisit if it can.
func (h *handling) giveUp(failure Failure, err error) {
	r, e := h.run, h.event
	defer h.release()
	revisit := r.props.RevisitAfter > 0 && !isPermanent(failure.Err)
	wait, _ := askedWait(failure.Err)
	r.mu.Lock()
	attempts := slog.Int("attempts", e.Attempts.Count)
	switch {
	case e.Place == ledger.Finished:
		r.mu.Unlock()
	case revisit && r.ledger.KeepFailed(e, r.clock.Elapsed(), wait):
		e.Attempts.LastErr, r.keptErr = failure.Err, failure.Err
		message := "kept event for a revisit"
		if e.Place != ledger.Kept {
			message = "gave up on event, as a newer one follows"
		}
		r.setAsideAndUnlock(e)
		r.failures.add(r.ctx, failure)
		r.log.About(e, slog.LevelWarn, message, attempts, journal.ErrorAttr(failure.Err))
	default:
		r.mu.Unlock()
		failure.Final = true
		r.failures.add(r.ctx, failure)
		r.log.About(e, slog.LevelError, "event failed", attempts, journal.ErrorAttr(err))
		err = fmt.Errorf("handler %q: event %s: %w", r.name, failure.Event, err)
		r.mu.Lock()
		r.finishAndUnlock(e, result{outcome: Failed, err: err})
	}
}
