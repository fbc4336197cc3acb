package stream

import (
	"context"
	"sync/atomic"

	"github.com/sluice/sluice/internal/env"
)

// MergeConfig sizes a Merge.
type MergeConfig struct {
	Concurrency int64
	Prefetch    int64
	// Ordered emits input by input, in the order that they were added.
	Ordered bool
	// Help is how many of the other inputs' values an input's goroutine delivers after its
	// own. It is for inputs that keep every core busy, where a new goroutine would wait for one.
	Help int
}

// Merge is the engine of the flatMap family. All inputs share one queue, so
// values leave in the order they came and nothing ever scans the inputs. A stage
// embeds it, and adds an OnNext that calls Add.
type Merge[T any] struct {
	Drain[merged[T]]

	Env  *env.Env
	down Subscriber[T]
	cfg  *MergeConfig

	first, last *input[T] // those that have values still to come, oldest first
	spare       *input[T] // a stack of those that are finished with, to save allocating
	sealed      bool      // no more inputs will be added
	alone       bool      // see ReadList; only the upstream's signals use it
	listsRead   Refill    // their places, which are asked for together; likewise
	closed      atomic.Bool
	concurrent  atomic.Bool  // its inputs have been seen to run on other goroutines
	lingering   int32        // places of retired inputs whose work has not ended
	vacated     int32        // places that the value being delivered has freed
	unasked     atomic.Int32 // free places that a placeRequest is on its way to ask for
}

type merged[T any] struct {
	value T
	from  *input[T]
}

// MergeAll merges a fixed list of sources into down.
func MergeAll[T any, S Source[T]](ctx context.Context, cfg *MergeConfig, sources []S, down Subscriber[T]) {
	m := &Merge[T]{}
	m.Init(ctx, cfg, down)
	m.OnSubscribe(Inert{})
	for _, source := range sources {
		if m.Accepting() {
			source.Attach(m.Env, m.newInput())
		}
	}
	m.OnComplete()
}

// Init binds the Merge to its subscriber.
func (m *Merge[T]) Init(ctx context.Context, cfg *MergeConfig, down Subscriber[T]) {
	m.stage, m.Env, m.cfg, m.down = m, env.Of(ctx), cfg, down
}

// OnSubscribe asks the upstream for as many inputs as may run at once.
func (m *Merge[T]) OnSubscribe(up Subscription) {
	m.Up = up
	m.down.OnSubscribe(m)
	up.Request(m.cfg.Concurrency)
}

// OnComplete completes once every input has.
func (m *Merge[T]) OnComplete() {
	m.Lock()
	m.sealed = true
	m.retire(nil)
	m.DrainAndUnlock()
}

// Add subscribes to source. If the Merge has just stopped it is cancelled at
// once, which lets it release what it owns.
func (m *Merge[T]) Add(source Flux[T]) {
	m.alone = false
	in, e := m.newInput(), m.Env
	if in.place != nil {
		e = &in.place.scope.Env
	}
	source.Attach(e, in)
	if n := m.listsRead.used; n > 0 { // Now that inputs take places, none may be left unused.
		m.listsRead.used = 0
		m.Up.Request(int64(n))
	}
}

// ReadList emits the values of f without subscribing to it, if it is a list and nothing
// else could need to be signalled meanwhile. It reports whether it did.
func (m *Merge[T]) ReadList(f Flux[T], asError func(any) error) bool {
	var list List[T]
	if !list.Read(f) || !m.alone && !m.becomeAlone() {
		return false
	}
	if _, err := list.emit(m.down, 0, Unbounded, &m.closed, asError); err != nil {
		m.Fail(err)
	} else if n := m.listsRead.Use(m.cfg.Concurrency); n > 0 && m.Accepting() {
		m.Up.Request(n)
	}
	return true
}

// becomeAlone reports whether the upstream's goroutine is the only one that can have a signal
// to send, needs no demand for it, and has every place to itself. That stays so until it adds an input.
func (m *Merge[T]) becomeAlone() bool {
	m.Lock()
	defer m.Unlock()
	m.alone = m.first == nil && m.lingering == 0 && m.idleLocked() && m.Demand == Unbounded && ReadsLists(m.Env)
	return m.alone
}

func (m *Merge[T]) newInput() *input[T] {
	m.Lock()
	in := m.spare
	if in != nil {
		m.spare, in.next = in.next, nil
	} else if in = (&input[T]{merge: m}); m.cfg.Concurrency != Unbounded || m.cfg.Ordered {
		in.place = &place[T]{}
		in.place.scope.Init(m.Env, in)
	}
	if !m.Stopped() {
		m.link(in)
	}
	m.Unlock()
	return in
}

// Accepting reports whether the Merge has neither failed nor been cancelled.
func (m *Merge[T]) Accepting() bool { return !m.closed.Load() }

func (m *Merge[T]) link(in *input[T]) {
	if in.prev = m.last; m.last != nil {
		m.last.next = in
	} else {
		m.first = in
	}
	m.last = in
}

// retire removes in, if it has ended and its values have left, and then any that were only
// waiting for their turn. It returns how many places that frees at once.
func (m *Merge[T]) retire(in *input[T]) (places int32) {
	for in != nil && in.done && in.queued == 0 && m.hasTurn(in) {
		m.unlink(in)
		if in.place != nil && in.place.scope.Concurrent() && !m.concurrent.Load() {
			m.concurrent.Store(true)
		}
		if in.place == nil || m.sealed || in.place.scope.Empty() || in.place.scope.Close() {
			places++
			m.recycle(in)
		} else {
			m.lingering++ // input.Run will follow.
		}
		if in = m.first; in == nil || !m.cfg.Ordered {
			break
		}
		for ; in.place.early.Len() > 0; in.queued++ {
			m.Queue.Push(merged[T]{in.place.early.Pop(), in})
		}
	}
	if m.sealed && m.first == nil {
		m.End(nil)
	}
	return places
}

// recycle keeps in for reuse, unless a delivery may still be using it. A Merge with no
// limit keeps only one, so that it gives back the memory of a burst.
func (m *Merge[T]) recycle(in *input[T]) {
	if m.busy || m.cfg.Concurrency == Unbounded && m.spare != nil {
		return
	}
	*in = input[T]{merge: m, place: in.place, next: m.spare}
	if m.spare = in; in.place != nil {
		in.place.scope.Reopen()
	}
}

func (m *Merge[T]) hasTurn(in *input[T]) bool { return !m.cfg.Ordered || in == m.first }

func (m *Merge[T]) unlink(in *input[T]) {
	if in.prev != nil {
		in.prev.next = in.next
	} else {
		m.first = in.next
	}
	if in.next != nil {
		in.next.prev = in.prev
	} else {
		m.last = in.prev
	}
	in.prev, in.next = nil, nil
}

// Claim implements Stage.
func (m *Merge[T]) Claim() bool {
	if !Spend(&m.Demand) {
		return false
	}
	in := m.Queue.Peek().from
	in.queued--
	if m.vacated = -1; in.done {
		m.vacated = m.retire(in)
	}
	return true
}

// Deliver implements Stage.
func (m *Merge[T]) Deliver(v merged[T]) {
	m.down.OnNext(v.value)
	switch {
	case m.vacated < 0:
		m.refillInput(v.from)
	case m.vacated == 0 || m.cfg.Concurrency == Unbounded:
	case m.concurrent.Load():
		m.refillApart(m.vacated)
	default:
		m.RequestAfterLoop(m.Up, int64(m.vacated))
	}
}

// Environment implements Stage.
func (m *Merge[T]) Environment() *env.Env { return m.Env }

// Drop implements Stage.
func (m *Merge[T]) Drop(v merged[T]) { Discard(m.Env, v.value) }

// Finish implements Stage.
func (m *Merge[T]) Finish(err error) { Finish(m.down, err) }

// Stop cancels every input.
func (m *Merge[T]) Stop() {
	m.closed.Store(true)
	var running []Subscription
	m.Lock()
	for in := m.first; in != nil; in = m.first {
		if in.up != nil && !in.done && !in.failed {
			running = append(running, in.up)
		}
		for in.place != nil && in.place.early.Len() > 0 {
			m.Queue.Push(merged[T]{in.place.early.Pop(), in})
		}
		m.unlink(in)
	}
	m.Unlock()
	Each(running, Subscription.Cancel)
}
