package stream

import "math"

// A value may go round a Drain's queue if nothing is ahead of it and it has demand.
// Once demand is unbounded, that needs no lock: the Drain leaves a gate open, and a
// value passes with one compare-and-swap in and one out. Whoever has work for the
// loop closes the gate first.
const (
	gateClosed int32 = iota
	gateOpen
	gateInUse
)

// TryBypass reports whether a value can pass the open gate. It takes no lock. The
// caller must then deliver the value itself, and call EndBypass.
func (d *Drain[T]) TryBypass() bool {
	return d.gate.Load() == gateOpen && d.gate.CompareAndSwap(gateOpen, gateInUse)
}

// Bypass is TryBypass for any demand. It needs the lock, which the caller releases
// before delivering. It does not ask the stage's Claim.
func (d *Drain[T]) Bypass() bool {
	if d.Delivering() || d.mode.has(remote|noSubscriber) || d.Ended() || d.Queue.Len() > 0 || !Spend(&d.Demand) {
		return false
	}
	d.busy = true
	return true
}

// EndBypass does whatever has come up while a value was going round the queue.
func (d *Drain[T]) EndBypass() {
	if !d.reopenGate() {
		d.Lock()
		d.endBypassAndUnlock()
	}
}

// reopenGate ends a bypass during which nothing has come up, and reports whether it did.
func (d *Drain[T]) reopenGate() bool {
	return d.gate.Load() == gateInUse && d.gate.CompareAndSwap(gateInUse, gateOpen)
}

func (d *Drain[T]) endBypassAndUnlock() {
	if d.Ended() || d.Queue.Len() > 0 {
		d.loopAndUnlock(math.MaxInt)
		return
	}
	if d.Demand == Unbounded && (d.rare == nil || d.rare.later.Len() == 0) {
		d.gate.Store(gateOpen)
	}
	d.leaveLoopAndUnlock()
}

// Delivering closes the gate, and reports whether a goroutine is in the loop or is
// taking a value round it. It needs the lock.
func (d *Drain[T]) Delivering() bool {
	if d.gate.Load() != gateClosed && d.gate.Swap(gateClosed) == gateInUse {
		d.busy = true
	}
	return d.busy
}

// PushAndUnlock delivers v, round the queue if it can. It is called with the lock, and releases it.
func (d *Drain[T]) PushAndUnlock(v T) {
	if !d.Bypass() {
		d.Queue.Push(v)
		d.DrainAndUnlock()
		return
	}
	d.Unlock()
	d.stage.Deliver(v)
	d.EndBypass()
}
