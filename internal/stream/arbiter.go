package stream

import "sync"

// Arbiter is a Subscription whose upstream comes late or is replaced. It gives
// each new upstream the demand that is still unmet, or the cancel. Its mutex may
// guard the stage's state too. The zero value is ready.
type Arbiter struct {
	sync.Mutex

	current  Subscription
	demand   int64
	produced int64 // since demand was last adjusted; only the signals, which are serial, change it
	// Cancelled needs the lock.
	Cancelled bool
}

// Produced notes that the current upstream has sent a value.
func (a *Arbiter) Produced() { a.produced++ }

// Unmet is the demand that no value has answered. It needs the lock, and
// Produced to have been called under the lock too.
func (a *Arbiter) Unmet() int64 {
	if a.demand == Unbounded {
		return Unbounded
	}
	return max(a.demand-a.produced, 0)
}

// Switch replaces an upstream that will send no more values.
func (a *Arbiter) Switch(up Subscription) {
	a.Lock()
	a.SwitchAndUnlock(up)
}

// SwitchAndUnlock is Switch for a caller that holds the lock.
func (a *Arbiter) SwitchAndUnlock(up Subscription) {
	a.current, a.demand, a.produced = up, a.Unmet(), 0
	demand, cancelled := a.demand, a.Cancelled
	a.Unlock()
	if cancelled {
		up.Cancel()
	} else if demand > 0 {
		up.Request(demand)
	}
}

// Detach forgets the current upstream and returns it. It needs the lock.
func (a *Arbiter) Detach() Subscription {
	up := a.current
	a.current = nil
	if up == nil {
		return Inert{}
	}
	return up
}

// Forget lets go of an upstream that has ended, so that it is not called again.
func (a *Arbiter) Forget() {
	a.Lock()
	a.current = nil
	a.Unlock()
}

// IsCancelled reads Cancelled under the lock.
func (a *Arbiter) IsCancelled() bool {
	a.Lock()
	defer a.Unlock()
	return a.Cancelled
}

// Current returns the upstream, or nil. It needs the lock.
func (a *Arbiter) Current() Subscription { return a.current }

// Request implements Subscription.
func (a *Arbiter) Request(n int64) {
	a.Lock()
	a.RequestAndUnlock(n)
}

// RequestAndUnlock is Request for a caller that holds the lock.
func (a *Arbiter) RequestAndUnlock(n int64) {
	a.demand = Add(a.demand, n)
	up := a.current
	a.Unlock()
	if up != nil {
		up.Request(n)
	}
}

// Cancel implements Subscription.
func (a *Arbiter) Cancel() {
	a.Lock()
	a.Cancelled = true
	up := a.Detach()
	a.Unlock()
	up.Cancel()
}
