package stream

import "sync/atomic"

// Emission is the demand of a source that makes its values on request, and so
// has no queue. The caller that raises demand from zero emits; any other, even
// one further down the same stack, only adds to it. A source that ends leaves
// its demand in place, so that nobody emits again.
type Emission struct {
	demand    atomic.Int64
	Cancelled atomic.Bool
}

// Begin adds n, and returns how many values the caller must emit.
func (e *Emission) Begin(n int64) int64 {
	for {
		before := e.demand.Load()
		if before == Unbounded {
			return 0
		}
		if after := Add(before, n); e.demand.CompareAndSwap(before, after) {
			if before > 0 {
				return 0
			}
			return after
		}
	}
}

// Subtract takes off what was emitted, and returns how many more are owed.
func (e *Emission) Subtract(emitted int64) int64 {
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

// Cancel implements Subscription.
func (e *Emission) Cancel() { e.Cancelled.Store(true) }
