package stream

import "github.com/sluice/sluice/internal/queue"

// An input is the subscriber to one source of a Merge, whose lock guards it.
type input[T any] struct {
	merge      *Merge[T]
	up         Subscription
	prev, next *input[T]
	early      *queue.Queue[T] // values that wait for its turn, if the Merge is ordered
	origin     any             // the value that it was made from, if it can be skipped
	queued     int32           // values in the shared queue
	refill     Refill

	skippable, done, failed bool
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
		in.queued++
		m.Queue.Push(merged[T]{v, in})
	default:
		in.early.Push(v)
	}
	m.DrainAndUnlock()
	return true
}

func (in *input[T]) OnError(err error) {
	if in.skippable {
		in.merge.Env.Skip(err, in.origin)
		in.OnComplete()
		return
	}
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
	places, adding := m.retire(in), m.adding == in
	if places > 0 && !m.busy { // While the loop is busy, a delivery may still be using it.
		*in = input[T]{merge: m, early: in.early}
		m.spare = in
	}
	switch {
	case places == 0 || m.cfg.Concurrency == Unbounded:
		m.DrainAndUnlock()
	case adding:
		m.freed += places
		m.DrainAndUnlock()
	case m.refillsApart():
		m.refillApart(places)
		m.DrainAndUnlock()
	case m.idleLocked():
		m.Unlock()
		m.Up.Request(int64(places))
	default:
		m.DrainAndUnlock()
		m.RequestAfterLoop(m.Up, int64(places))
	}
}
