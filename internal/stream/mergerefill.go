package stream

import (
	"math"
	"runtime"
)

// The goroutine that brings a Merge a value is often needed elsewhere. It may have the next
// value to make, hold a place or a resource, or be a worker that the next call is queued
// for. So once inputs run side by side, work that is not its own gets another goroutine.

// refillAndUnlock asks the upstream to fill places that are free again.
func (m *Merge[T]) refillAndUnlock(places int32, apart bool) {
	switch idle := m.idleLocked(); {
	case places == 0 || m.sealed || m.cfg.Concurrency == Unbounded:
	case apart || !idle && m.concurrent.Load():
		m.refillApart(places)
	case idle:
		m.Unlock()
		m.Up.Request(int64(places))
		return
	default:
		defer m.RequestAfterLoop(m.Up, int64(places))
	}
	if m.concurrent.Load() && m.deliverable() && !m.Delivering() {
		m.busy = true
		m.Unlock()
		m.deliverApart()
	} else {
		m.DrainAndUnlock()
	}
}

func (m *Merge[T]) refillApart(places int32) {
	if m.unasked.Add(places) == places {
		m.Env.Start((*placeRequest[T])(m))
	}
}

// placeRequest is the task of refillApart.
type placeRequest[T any] Merge[T]

func (p *placeRequest[T]) Run() {
	runtime.Gosched() // Calls that are ready to end can then add their places to this request.
	p.Env.Run(func() { p.Up.Request(int64(p.unasked.Swap(0))) })
}

// refillInput follows the delivery of a queued value. The request does not wait for the
// loop to be left if the other inputs could keep the loop going for ever, or for long.
func (m *Merge[T]) refillInput(in *input[T]) {
	up, n := in.up, in.refill.Use(m.cfg.Prefetch)
	if n > 0 && m.concurrent.Load() && (m.cfg.Prefetch > 1 || m.cfg.Concurrency != Unbounded) {
		m.Env.Go(func() { up.Request(n) })
	} else {
		m.RequestAfterLoop(up, n)
	}
}

// endBypass is EndBypass for the goroutine of an input. It is not kept to deliver the other
// inputs' values, which may never stop coming.
func (m *Merge[T]) endBypass() {
	if m.reopenGate() {
		return
	}
	if m.Lock(); !m.deliverable() {
		m.endBypassAndUnlock()
	} else if more := m.loopAndUnlock(m.cfg.Help); more {
		m.deliverApart()
	}
}

func (m *Merge[T]) deliverable() bool { return m.Queue.Len() > 0 && m.Demand > 0 && !m.Stopped() }

// deliverApart hands the loop, which the caller has made busy, to a new goroutine.
func (m *Merge[T]) deliverApart() {
	m.Env.Go(func() {
		m.Lock()
		m.loopAndUnlock(math.MaxInt)
	})
}
