package stream

import "math"

// Unbounded is the demand that is never used up.
const Unbounded int64 = math.MaxInt64

// Reactor's default numbers of values to ask for ahead.
const (
	SmallPrefetch = 32
	LargePrefetch = 256
)

// Add sums two demands, saturating at Unbounded. It ignores an n below one:
// only a user's subscriber can ask for that, and Subscribe reports it.
func Add(demand, n int64) int64 {
	if n > Unbounded-demand {
		return Unbounded
	}
	return demand + max(n, 0)
}

// Multiply scales a demand, saturating at Unbounded.
func Multiply(demand int64, factor int) int64 {
	if demand > Unbounded/int64(factor) {
		return Unbounded
	}
	return demand * int64(factor)
}

// Spend uses up one unit of demand, if there is any.
func Spend(demand *int64) bool {
	if *demand == 0 {
		return false
	}
	if *demand != Unbounded {
		*demand--
	}
	return true
}

// Demand converts a limit given by a user, for whom math.MaxInt means none.
func Demand(limit int) int64 {
	if limit == math.MaxInt {
		return Unbounded
	}
	return int64(limit)
}

// Refill keeps an upstream's prefetch topped up, in batches of three quarters.
type Refill struct{ used int32 }

// Use notes that a value has left the stage, and returns how many to request now.
func (r *Refill) Use(prefetch int64) (n int64) { return r.UseSeveral(1, prefetch) }

// UseSeveral is Use for up to Left values.
func (r *Refill) UseSeveral(values int32, prefetch int64) (n int64) {
	if prefetch == Unbounded {
		return 0
	}
	if r.used += values; r.Left(prefetch) <= 0 {
		n, r.used = int64(r.used), 0
	}
	return n
}

// Left is how many more values may leave before the next request.
func (r *Refill) Left(prefetch int64) int32 {
	return int32(min(prefetch-prefetch/4, math.MaxInt32)) - r.used //nolint:gosec // It has just been bounded.
}
