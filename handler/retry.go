package handler

import (
	"time"

	"github.com/sluice/sluice/handler/internal/journal"
	"github.com/sluice/sluice/operators"
)

// Permanent marks err as one that no retry can cure. If Handle returns it, wrapped or
// not, the event fails at once. The result has the text of err and unwraps to it.
// Permanent returns nil if err is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &permanentError{err}
}

// RetryAfter marks err as one to retry after exactly d, such as a server has asked
// for. If Handle returns it, wrapped or not, d takes the place of the backoff, with no
// jitter and whatever MaxBackoff says. The retry still counts towards RetryCount, and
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

// retrySpec returns the policy for a failure, and whether that policy will give up.
func (r *run) retrySpec(signal operators.RetrySignal) (spec operators.RetrySpec, final bool) {
	if _, permanent := journal.FindError[*permanentError](signal.Failure); permanent {
		return spec.Filter(func(error) bool { return false }), true
	}
	spec = r.backoff()
	if asked, ok := journal.FindError[*retryAfterError](signal.Failure); ok {
		spec = operators.FixedDelay(r.props.RetryCount, asked.wait)
	}
	return spec, signal.TotalRetries >= r.props.RetryCount
}
