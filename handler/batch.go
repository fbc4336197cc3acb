package handler

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler/internal/journal"
	"github.com/sluice/sluice/handler/internal/ledger"
)

// A BatchError is what HandleBatch returns, wrapped or not, if only some of its events have
// failed. It has one entry for each event of the call, in the same order, which is nil for
// one that succeeded. [Permanent] and [RetryAfter] can mark an entry, or the whole for
// every entry that is not nil.
type BatchError []error

func (e BatchError) Error() string {
	failed := slices.DeleteFunc(slices.Clone(e), func(err error) bool { return err == nil })
	if len(failed) == 0 {
		return fmt.Sprintf("none of %d events failed", len(e))
	}
	return fmt.Sprintf("%d of %d events failed, the first with: %v", len(failed), len(e), failed[0])
}

// errorsOf returns what err, the result of a call, means for each of its n events.
func errorsOf(err error, n int) []error {
	entries, found := journal.FindError[BatchError](err)
	if _, panicked := journal.FindError[*flux.PanicError](err); panicked || !found {
		return slices.Repeat([]error{err}, n)
	}
	if len(entries) != n {
		return slices.Repeat([]error{fmt.Errorf("a BatchError has %d entries for a call with %d events: %w", len(entries), n, err)}, n)
	}
	errs, permanent := slices.Clone(entries), isPermanent(err)
	wait, asked := askedWait(err)
	for i, entry := range entries {
		if _, itsOwn := askedWait(entry); permanent {
			errs[i] = Permanent(entry)
		} else if asked && !itsOwn {
			errs[i] = RetryAfter(entry, wait)
		}
	}
	return errs
}

// callBatch makes one call of HandleBatch for those of taken that still need it. Each
// then has its own attempt pass on its own result, so RetryWhen sees no difference.
func (r *run) callBatch(taken []*handling) {
	batch := slices.DeleteFunc(slices.Clone(taken), func(h *handling) bool { return !h.prepare() })
	var call *ledger.Call
	if len(batch) > 0 {
		call = r.beginCall(batch...)
	}
	err := errHandleGoexit
	defer func() {
		if call != nil {
			for i, err := range errorsOf(err, len(batch)) {
				batch[i].err, batch[i].queued.call = err, call
			}
		}
		each(r, taken, (*run).leaveBatch, func(*run) {})
	}()
	if call != nil {
		events := make([]*event, len(batch))
		for i, h := range batch {
			h.announce(call)
			events[i] = h.event
		}
		err = r.user.handleBatch(&call.Context, events)
	}
}

func (*run) leaveBatch(h *handling) {
	if call := h.queued.call; call != nil {
		h.conclude(call)
	}
	h.queued.passOn()
}
