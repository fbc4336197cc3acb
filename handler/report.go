package handler

import (
	"log/slog"

	"github.com/sluice/sluice/handler/internal/journal"
	"github.com/sluice/sluice/handler/internal/keys"
	"github.com/sluice/sluice/handler/internal/ledger"
)

// This file has the ways in which a run tells what became of an event.

func (r *run) refuse(e *event, err error) error {
	r.mu.Lock()
	r.refused++
	r.mu.Unlock()
	r.refusals.add(r.ctx, Failure{Err: err})
	r.log.About(e, slog.LevelWarn, "refused event", journal.ErrorAttr(err))
	return err
}

// report calls OnOutcome, if there is one.
func (r *run) report(e *event, res result) {
	if r.user.onOutcome != nil {
		r.log.Protect("OnOutcome", func() { r.user.onOutcome(r.ctx, e, res) })
	}
}

// finishAndUnlock gives e its outcome and reports it, unless it already has one.
func (r *run) finishAndUnlock(e *event, res result) {
	if !r.ledger.Finish(e, ledger.Outcome(res.outcome)) {
		r.mu.Unlock()
		return
	}
	if r.gate.LeftLocked(e.Keys); r.ledger.Draining() && !res.askedFor {
		r.whileDraining[res.outcome]++
	}
	if r.user.onOutcome == nil {
		r.reportedAndUnlock(e)
		return
	}
	r.resumeAndUnlock()
	defer func() {
		r.mu.Lock()
		r.reportedAndUnlock(e)
	}()
	r.report(e, res)
}

func (r *run) reportedAndUnlock(events ...*event) {
	for _, e := range events {
		r.ledger.Reported(e)
	}
	r.resumeAndUnlock()
}

// supersede is the Merge function of the debounce. It leaves OnOutcome until later,
// since no other key's event can be delivered meanwhile.
func (r *run) supersede(old, next *event) *event {
	if next.IsMarker() {
		keys.Release(next.Holds)
		return old
	}
	holds := old.Holds
	r.mu.Lock()
	reuse := r.ledger.Supersede(old, next) && r.user.onOutcome == nil && old.Reusable()
	r.gate.LeftLocked(next.Keys)
	r.resumeAndUnlock()
	if keys.Release(holds); reuse {
		r.recycle(old)
	}
	return next
}

func (r *run) reportSuperseded(taken []ledger.Supersession) {
	each(r, taken, func(r *run, s ledger.Supersession) {
		if r.report(s.Old, result{outcome: Superseded, replacement: s.Next}); s.Old.Reusable() {
			r.recycle(s.Old)
		}
	}, func(r *run) {
		r.mu.Lock()
		r.ledger.SupersededReported()
		r.resumeAndUnlock()
	})
}
