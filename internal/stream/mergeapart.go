package stream

import (
	"math"
	"runtime"

	"github.com/sluice/sluice/internal/env"
)

// In a pipeline that makes calls on other goroutines, the goroutine that brings a Merge
// a value is often needed elsewhere. It may be a worker that the next call is queued
// for, or be holding the resource of a Using. The work here gets a goroutine of its own.

func (m *Merge[T]) refillsApart() bool {
	return m.cfg.Concurrency != Unbounded && m.Env.Pipeline.Concurrent()
}

// refillApart asks the upstream to fill places that are free again.
func (m *Merge[T]) refillApart(places int32) {
	if m.unasked.Add(places) == places {
		m.Env.Runtime.Go((*placeRequest[T])(m))
	}
}

// placeRequest is the task of refillApart.
type placeRequest[T any] Merge[T]

func (p *placeRequest[T]) Run() {
	env.GrowStack()
	runtime.Gosched() // Calls that are ready to end can then add their places to this request.
	p.Env.Pipeline.Run(func() { p.Up.Request(int64(p.unasked.Swap(0))) })
}

// refillInput follows the delivery of a queued value. The request does not wait for the
// loop to be left if the other inputs could keep the loop going for ever, or for long.
func (m *Merge[T]) refillInput(in *input[T]) {
	up, n := in.up, in.refill.Use(m.cfg.Prefetch)
	if n > 0 && (m.refillsApart() || m.cfg.Prefetch > 1 && m.Env.Pipeline.Concurrent()) {
		m.Env.Go(func() { up.Request(n) })
	} else {
		m.RequestAfterLoop(up, n)
	}
}

// endBypass is EndBypass for the goroutine of an input. That of a Generate or a Using is
// not kept to deliver the other inputs' values, which may never stop coming.
func (m *Merge[T]) endBypass() {
	if m.reopenGate() {
		return
	}
	m.Lock()
	if m.Queue.Len() == 0 || !m.Env.Pipeline.HasLongJobs() {
		m.endBypassAndUnlock()
		return
	}
	m.Unlock()
	m.Env.Go(func() {
		m.Lock()
		m.loopAndUnlock(math.MaxInt)
	})
}
