package handler

import (
	"context"
	"time"

	"github.com/sluice/sluice/scheduler"
)

// hooks calls the user's optional functions for one run, and logs their panics. It
// must not be used under the run's lock.
type hooks struct {
	ctx  context.Context //nolint:containedctx // It is the subscription's.
	user *functions
	log  *logger
}

// report calls OnOutcome, which must be set.
func (h *hooks) report(e *event, res result) {
	h.log.protect("OnOutcome", func() { h.user.onOutcome(h.ctx, e, res) })
}

func (h *hooks) observe(observers []*func(Attempt), attempt Attempt) {
	for _, observe := range observers {
		h.log.protect("Observe", func() { (*observe)(attempt) })
	}
}

// lagOf returns the age of e, which is counted from its Timestamp if it has one.
func (h *hooks) lagOf(e *event, now time.Duration) time.Duration {
	var happened time.Time
	if h.user.timestamp != nil {
		h.log.protect("Timestamp", func() { happened = h.user.timestamp(e) })
	}
	if happened.IsZero() {
		return now - e.emitted
	}
	return scheduler.Since(h.ctx, happened)
}
