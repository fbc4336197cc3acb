package stream

import (
	"math"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/queue"
)

// A Stage is the owner of a Drain. Embedding an [Outlet] supplies every method,
// and the stage overrides those that carry its idea.
type Stage[T any] interface {
	Subscription
	// Environment returns the Env that is told of the stage's errors, or nil if it has none yet.
	Environment() *env.Env
	// Claim decides, under the lock, whether the head of the queue leaves now.
	Claim() bool
	// Deliver passes on a value that was claimed.
	Deliver(T)
	// Drop reports a value that will never be claimed.
	Drop(T)
	// Finish passes on the terminal signal.
	Finish(error)
	// Stop releases timers and other inputs, once, on a cancel or a failure.
	Stop()
}

// A Waker is a Stage whose Drain runs on a scheduler.
type Waker interface {
	// Wake arranges for Resume or Refuse to be called.
	Wake()
}

// Drain turns values, requests and endings that come from any goroutine into
// serial signals that respect demand. Whoever finds work to do and nobody doing
// it runs the loop; everyone else leaves their change in the state and goes.
//
// Its mutex guards the stage's state too. A stage locks it, makes its changes,
// and calls DrainAndUnlock in place of Unlock.
type Drain[T any] struct {
	sync.Mutex

	// Up is cancelled along with the Drain. It is nil in a source.
	Up Subscription
	// Queue and Demand need the lock.
	Queue  queue.Queue[T]
	Demand int64

	stage Stage[T]
	rare  *rareState
	gate  atomic.Int32 // see bypass.go

	// These fit in one word with gate. A fifth byte would take each stage of a live key
	// to the next size class.
	busy     bool // a goroutine is in the loop, or has been woken to be
	finished bool // the subscriber is owed no terminal signal
	mode     mode
	phase    phase
}

// A mode is a set of the ways in which a Drain differs from the usual.
type mode uint8

const (
	remote       mode = 1 << iota // the stage is a Waker
	noSubscriber                  // there is no subscriber yet
	branch                        // it has no upstream of its own, so its failure cancels none
)

func (m mode) has(reason mode) bool { return m&reason != 0 }

// A phase is how far a Drain is through its life. It only rises.
type phase uint8

const (
	phaseOpen    phase = iota
	phaseEnded         // no more values are wanted in the queue
	phaseStopped       // cancelled or failed: what is queued is dropped too
)

// rareState is what most Drains never need, and there are several for each live key.
type rareState struct {
	err        error
	later      queue.Queue[request] // to be made when the loop is left
	requesting int                  // how many calls are making them
}

func (d *Drain[T]) rareLocked() *rareState {
	if d.rare == nil {
		d.rare = &rareState{}
	}
	return d.rare
}

// Init binds the Drain to the stage that embeds it.
func (d *Drain[T]) Init(stage Stage[T]) { d.stage = stage }

// RunRemotely makes the Drain signal only from its stage's wake-ups.
func (d *Drain[T]) RunRemotely() { d.mode |= remote }

// Claim lets a value leave if there is demand for it.
func (d *Drain[T]) Claim() bool { return Spend(&d.Demand) }

// Stop has nothing to release.
func (d *Drain[T]) Stop() {}

// Ended reports whether the Drain has been completed, failed or cancelled. It
// needs the lock.
func (d *Drain[T]) Ended() bool { return d.phase >= phaseEnded }

// Stopped reports whether the Drain has been failed at once or cancelled. It
// needs the lock.
func (d *Drain[T]) Stopped() bool { return d.phase == phaseStopped }

// Spare is the demand that no queued value will use; below zero, it counts the
// values that wait for demand. It needs the lock.
func (d *Drain[T]) Spare() int64 {
	if d.Demand == Unbounded {
		return Unbounded
	}
	return d.Demand - int64(d.Queue.Len())
}

// End arranges for the terminal signal to follow the queued values. The first
// ending counts. It needs the lock.
func (d *Drain[T]) End(err error) {
	if !d.Ended() {
		d.phase = phaseEnded
		if err != nil {
			d.rareLocked().err = err
		}
	}
}

// Push queues v, and delivers it at once if it can.
func (d *Drain[T]) Push(v T) {
	d.Lock()
	d.Queue.Push(v)
	d.DrainAndUnlock()
}

// Request adds to the demand.
func (d *Drain[T]) Request(n int64) {
	if d.gate.Load() != gateClosed {
		return // The demand is unbounded already.
	}
	d.Lock()
	d.Demand = Add(d.Demand, n)
	d.DrainAndUnlock()
}

// OnComplete completes once the queued values have left.
func (d *Drain[T]) OnComplete() { d.EndAfterQueue(nil) }

// EndAfterQueue completes or fails once the queued values have left.
func (d *Drain[T]) EndAfterQueue(err error) {
	d.Lock()
	late := d.Ended()
	d.End(err)
	d.DrainAndUnlock()
	if late {
		d.dropError(err)
	}
}

func (d *Drain[T]) dropError(err error) {
	if err == nil {
		return
	}
	if e := d.stage.Environment(); e != nil {
		e.DropError(err)
	}
}

// OnError fails at once, on behalf of the upstream.
func (d *Drain[T]) OnError(err error) { d.stop(err, false) }

// Fail fails at once, and cancels the upstream.
func (d *Drain[T]) Fail(err error) { d.stop(err, true) }

// Cancel drops what is queued, and cancels the upstream.
func (d *Drain[T]) Cancel() { d.stop(nil, true) }

// CancelKeepingUpstream is Cancel for a stage that still has a use for its upstream.
func (d *Drain[T]) CancelKeepingUpstream() { d.stop(nil, false) }

// stop does not leave releasing the inputs to the loop, whose goroutine may be
// blocked in the very call that cancelling an input would end.
func (d *Drain[T]) stop(err error, cancelUp bool) {
	d.Lock()
	first, dropped := d.Halt(err)
	isCause := err != nil && !d.mode.has(branch)
	d.Unlock()
	if d.dropError(dropped); !first {
		return
	}
	if isCause {
		if e := d.stage.Environment(); e != nil {
			e.SetCause(err)
		}
	}
	defer d.Flush() // These are deferred because the cancel may run a hook that calls Goexit.
	defer d.stage.Stop()
	if cancelUp && d.Up != nil {
		d.Up.Cancel()
	}
}

// Halt is the change of state in a failure or, if err is nil, a cancel. It reports whether
// it is the first, and returns an error that will now never be passed on. It needs the lock.
func (d *Drain[T]) Halt(err error) (first bool, dropped error) {
	d.Delivering() // This closes the gate.
	first, d.phase = !d.Stopped(), phaseStopped
	if d.finished || err != nil && !first {
		return first, err
	}
	if d.finished = err == nil; d.rare != nil || err != nil {
		dropped, d.rareLocked().err = d.rareLocked().err, err
	}
	return first, dropped
}

// Flush sends whatever signals are now possible.
func (d *Drain[T]) Flush() {
	d.Lock()
	d.DrainAndUnlock()
}

// DrainAndUnlock sends whatever signals are now possible. It is called with the lock,
// and releases it.
func (d *Drain[T]) DrainAndUnlock() {
	switch {
	case d.Queue.Len() == 0 && !d.Ended():
		d.requestAndUnlock()
	case d.Delivering() && d.Stopped():
		d.dropAndUnlock()
	case d.busy:
		d.Unlock()
	case !d.mode.has(remote) || d.finished:
		d.loopAndUnlock(math.MaxInt)
	case d.Queue.Len() == 0, d.Demand > 0, d.Stopped():
		d.busy = true
		d.Unlock()
		d.stage.(Waker).Wake()
	default:
		d.Unlock()
	}
}

// idleLocked reports whether the loop has nobody in it, and nothing to do.
func (d *Drain[T]) idleLocked() bool {
	return !d.busy && !d.Ended() && d.Queue.Len() == 0 && d.gate.Load() != gateInUse
}

// dropAndUnlock does not leave the queue to the loop, whose goroutine may be blocked,
// or may have been ended by runtime.Goexit.
func (d *Drain[T]) dropAndUnlock() {
	unwanted := d.Queue.Take()
	// The caller may be a sink's emitter, which is outside the scope.
	if e := d.stage.Environment(); unwanted.Len() > 0 && e != nil && e.Scope.Enter() {
		defer e.Scope.Leave()
	}
	d.Unlock()
	for unwanted.Len() > 0 {
		d.stage.Drop(unwanted.Pop())
	}
}

// Resume runs the loop in answer to a Wake. After limit values it asks to be
// woken again, which gives the scheduler's other tasks their turn.
func (d *Drain[T]) Resume(limit int) {
	d.Lock()
	if more := d.loopAndUnlock(limit); more {
		d.stage.(Waker).Wake()
	}
}

// Refuse answers a Wake that cannot be scheduled, by failing where it is.
func (d *Drain[T]) Refuse(err error) {
	d.Fail(err)
	d.Lock()
	d.mode &^= remote
	d.loopAndUnlock(math.MaxInt)
}

// loopAndUnlock is called with the lock and releases it. If it stops at limit, the
// Drain stays busy and it returns true.
func (d *Drain[T]) loopAndUnlock(limit int) bool {
	d.busy = true
	for ; limit > 0; limit-- {
		switch queued := d.Queue.Len() > 0; {
		case queued && (d.Stopped() || d.finished):
			v := d.Queue.Pop()
			d.Unlock()
			d.stage.Drop(v)
		case queued && !d.mode.has(noSubscriber) && d.stage.Claim():
			v := d.Queue.Pop()
			d.Unlock()
			d.stage.Deliver(v)
		case !queued && !d.mode.has(noSubscriber) && d.Ended() && !d.finished:
			d.finished = true
			var err error
			if d.rare != nil {
				err = d.rare.err
			}
			d.Unlock()
			d.stage.Finish(err)
		default:
			d.leaveLoopAndUnlock()
			return false
		}
		d.Lock()
	}
	d.Unlock()
	return true
}
