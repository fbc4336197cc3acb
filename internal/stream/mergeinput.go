package stream

import (
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/queue"
)

// An input is the subscriber to one source of a Merge, whose lock guards it.
type input[T any] struct {
	merge      *Merge[T]
	up         Subscription
	prev, next *input[T]
	place      *place[T] // nil if the Merge has neither a limit nor an order
	queued     int32     // values in the shared queue
	refill     Refill

	done, failed bool
}

// A place is what an input has besides, in a Merge that counts or orders its inputs.
type place[T any] struct {
	scope env.Scope
	early queue.Queue[T] // values that wait for the input's turn
}

func (in *input[T]) OnSubscribe(up Subscription) {
	m := in.merge
	m.Lock()
	in.up = up
	stopped := m.Stopped()
	m.Unlock()
	if stopped {
		up.Cancel()
	} else {
		up.Request(m.cfg.Prefetch)
	}
}

func (in *input[T]) OnNext(v T) {
	m := in.merge
	if (m.cfg.Ordered || !m.TryBypass()) && in.enqueue(v) {
		return
	}
	m.down.OnNext(v)
	up, more := in.up, in.refill.Use(m.cfg.Prefetch)
	m.endBypass()
	if more > 0 {
		up.Request(more)
	}
}

// enqueue queues v and reports true, or else begins a bypass for it.
func (in *input[T]) enqueue(v T) bool {
	m := in.merge
	m.Lock()
	switch {
	case m.hasTurn(in) && m.Bypass():
		m.Unlock()
		return false
	case m.hasTurn(in) || m.Stopped():
		if m.busy && !m.concurrent.Load() {
			m.concurrent.Store(true)
		}
		in.queued++
		m.Queue.Push(merged[T]{v, in})
	default:
		in.place.early.Push(v)
	}
	m.DrainAndUnlock()
	return true
}

func (in *input[T]) OnError(err error) {
	in.merge.Lock()
	in.failed = true
	in.merge.Unlock()
	in.merge.Fail(err)
}

func (in *input[T]) OnComplete() {
	m := in.merge
	m.Lock()
	if m.Stopped() {
		m.Unlock()
		return
	}
	in.done = true
	m.refillAndUnlock(m.retire(in), false)
}

// Run frees the place of an input that was retired while its work was still running.
func (in *input[T]) Run() {
	m, apart := in.merge, in.place.scope.Concurrent()
	m.Lock()
	m.lingering--
	m.recycle(in)
	m.refillAndUnlock(1, apart)
}
