package flux

import (
	"sync/atomic"

	"github.com/sluice/sluice/internal/stream"
)

// emission is the demand of a source that makes its values on request, and so
// has no queue. The caller that raises demand from zero emits; any other, even
// one further down the same stack, only adds to it. A source that ends leaves
// its demand in place, so that nobody emits again.
type emission struct {
	demand    atomic.Int64
	cancelled atomic.Bool
}

// begin adds n, and returns how many values the caller must emit.
func (e *emission) begin(n int64) int64 {
	for {
		before := e.demand.Load()
		if before == Unbounded {
			return 0
		}
		if after := stream.Add(before, n); e.demand.CompareAndSwap(before, after) {
			if before > 0 {
				return 0
			}
			return after
		}
	}
}

// subtract takes off what was emitted, and returns how many more are owed.
func (e *emission) subtract(emitted int64) int64 {
	for {
		before := e.demand.Load()
		if before == Unbounded {
			return Unbounded
		}
		if e.demand.CompareAndSwap(before, before-emitted) {
			return before - emitted
		}
	}
}

// emitCounted answers a request to a source that has *left values, and reports whether
// it must now complete. emitDownTo emits until that many are left. It may return early,
// after a cancel or after a panic in a stage below.
func (e *emission) emitCounted(n int64, left *int, emitDownTo func(int)) (complete bool) {
	for owed := e.begin(n); owed > 0; owed = e.subtract(owed) {
		for target := *left - int(min(owed, int64(*left))); *left > target && !e.cancelled.Load(); {
			emitDownTo(target)
		}
		if cancelled := e.cancelled.Load(); cancelled || *left == 0 {
			return !cancelled
		}
	}
	return false
}

// Cancel implements Subscription.
func (e *emission) Cancel() { e.cancelled.Store(true) }
