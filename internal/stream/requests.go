package stream

import "github.com/sluice/sluice/internal/queue"

// A Requester is the half of a Subscription that asks for values.
type Requester interface{ Request(n int64) }

type request struct {
	up Requester
	n  int64
}

// RequestAfterLoop asks up for n values, if n is positive, once no goroutine is in the
// loop. A request may run a source that blocks. Made from inside the loop, it would
// strand the queued values, and those that the source goes on to emit.
func (d *Drain[T]) RequestAfterLoop(up Requester, n int64) {
	if n > 0 && !d.postpone(request{up, n}) {
		up.Request(n)
	}
}

func (d *Drain[T]) postpone(r request) bool {
	d.Lock()
	defer d.Unlock()
	busy := d.busy || d.gate.Load() == gateInUse && d.Delivering()
	if busy {
		d.rareLocked().later.Push(r)
	}
	return busy
}

func (d *Drain[T]) leaveLoopAndUnlock() {
	d.busy = false
	d.requestAndUnlock()
}

// maxNestedRequests bounds the stack of requestAndUnlock.
const maxNestedRequests = 16

// requestAndUnlock makes the requests that were postponed. It takes one at a time, so
// that if a source emits and then blocks, its emitting makes the next.
func (d *Drain[T]) requestAndUnlock() {
	for r := d.rare; r != nil && r.later.Len() > 0 && !d.busy; r.requesting-- {
		var next queue.Queue[request]
		if r.requesting++; r.requesting < maxNestedRequests {
			next.Push(r.later.Pop())
		} else {
			next = r.later.Take()
		}
		d.Unlock()
		for next.Len() > 0 {
			request := next.Pop()
			request.up.Request(request.n)
		}
		d.Lock()
	}
	d.Unlock()
}

// A Detached Subscription can promise that its Request runs no stage on the caller's
// goroutine. It may then be called from anywhere.
type Detached interface{ RequestRunsNoStage() bool }
