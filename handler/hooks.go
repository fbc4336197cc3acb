package handler

import (
	"context"
	"time"

	"github.com/sluice/sluice/handler/internal/journal"
	"github.com/sluice/sluice/scheduler"
)

// hooks calls the user's optional functions for one run, and logs their panics. It
// must not be used under the run's lock.
type hooks struct {
	ctx  context.Context //nolint:containedctx // It is the subscription's.
	user *functions
	log  *journal.Journal
}

// report calls OnOutcome, which must be set.
func (h *hooks) report(e *event, res result) {
	h.log.Protect("OnOutcome", func() { h.user.onOutcome(h.ctx, e, res) })
}

func (h *hooks) observe(observers []*func(Attempt), attempt Attempt) {
	for _, observe := range observers {
		h.log.Protect("Observe", func() { (*observe)(attempt) })
	}
}

// lagOf returns the age of e, which is counted from its Timestamp if it has one.
func (h *hooks) lagOf(e *event, now time.Duration) time.Duration {
	var happened time.Time
	if h.user.timestamp != nil {
		h.log.Protect("Timestamp", func() { happened = h.user.timestamp(e) })
	}
	if happened.IsZero() {
		return now - e.Emitted
	}
	return scheduler.Since(h.ctx, happened)
}
