package stream

import (
	"context"
	"sync/atomic"

	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/queue"
)

// MergeConfig sizes a Merge.
type MergeConfig struct {
	Concurrency int64
	Prefetch    int64
	// Ordered emits input by input, in the order that they were added.
	Ordered bool
}

// Merge is the engine of the flatMap family. All inputs share one queue, so
// values leave in the order they came and nothing ever scans the inputs. A stage
// embeds it, and adds an OnNext that calls Add.
type Merge[T any] struct {
	Drain[merged[T]]

	// Env is for the inputs and the upstream, which learn from it why they are cancelled.
	Env  *env.Env
	down Subscriber[T]
	cfg  *MergeConfig

	first, last *input[T] // those that still hold a place, oldest first
	spare       *input[T] // one that is finished with, to save allocating the next
	adding      *input[T] // the one that add is subscribing, if the pipeline is concurrent
	freed       int32     // places that add is to ask for, as that input ended meanwhile
	sealed      bool      // no more inputs will be added
	closed      atomic.Bool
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
			source.Attach(m.Env, m.newInput(false))
		}
	}
	m.OnComplete()
}

// Init binds the Merge to its subscriber.
func (m *Merge[T]) Init(ctx context.Context, cfg *MergeConfig, down Subscriber[T]) {
	m.stage, m.Env, m.cfg, m.down = m, env.Of(ctx).Above(), cfg, down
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

// OnError fails at once, on behalf of the upstream.
func (m *Merge[T]) OnError(err error) {
	m.Env.SetCause(err)
	m.Drain.OnError(err)
}

// Fail fails at once, and cancels the upstream.
func (m *Merge[T]) Fail(err error) {
	m.Env.SetCause(err)
	m.Drain.Fail(err)
}

// Add subscribes to source. If the Merge has just stopped it is cancelled at
// once, which lets it release what it owns.
func (m *Merge[T]) Add(ctx context.Context, source Flux[T]) { m.add(ctx, source, nil, false) }

// EmitKnown emits the values of f without subscribing to it, if it has nothing but
// values and they need not wait. It reports whether it did.
func (m *Merge[T]) EmitKnown(f Flux[T]) bool {
	var values []T
	if f.source != nil {
		values = f.source.Values()
	}
	if values == nil || m.cfg.Ordered || !m.TryBypass() {
		return false
	}
	for _, v := range values {
		if m.Accepting() {
			m.down.OnNext(v)
		}
	}
	m.EndBypass()
	if m.cfg.Concurrency != Unbounded && m.Accepting() {
		m.Up.Request(1)
	}
	return true
}

// AddSkippable is Add under OnErrorContinue: the source's error is reported along
// with origin, and counts as completion.
func (m *Merge[T]) AddSkippable(ctx context.Context, source Flux[T], origin any) {
	m.add(ctx, source, origin, true)
}

func (m *Merge[T]) add(ctx context.Context, source Flux[T], origin any, skippable bool) {
	apart := m.refillsApart()
	in := m.newInput(apart)
	if skippable {
		in.origin, in.skippable = origin, true
	}
	source.Attach(ctx, in)
	if !apart {
		return
	}
	// An input that has ended already is replaced from here, where the upstream is
	// emitting. A source that pushes would otherwise find no demand for its next value.
	m.Lock()
	freed := m.freed
	m.adding, m.freed = nil, 0
	m.Unlock()
	if freed > 0 {
		m.Up.Request(int64(freed))
	}
}

func (m *Merge[T]) newInput(adding bool) *input[T] {
	m.Lock()
	in := m.spare
	if m.spare = nil; in == nil {
		in = &input[T]{merge: m}
	}
	if m.cfg.Ordered && in.early == nil {
		in.early = &queue.Queue[T]{}
	}
	if adding {
		m.adding = in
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

// retire frees the place of in, if it has ended and its values have left, and
// then those of any that were only waiting for their turn. It returns how many.
func (m *Merge[T]) retire(in *input[T]) (places int32) {
	for in != nil && in.done && in.queued == 0 && m.hasTurn(in) {
		m.unlink(in)
		places++
		if in = m.first; in == nil || !m.cfg.Ordered {
			break
		}
		for ; in.early.Len() > 0; in.queued++ {
			m.Queue.Push(merged[T]{in.early.Pop(), in})
		}
	}
	if !m.sealed {
		return places
	}
	if m.first == nil {
		m.End(nil)
	}
	return 0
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
	if m.vacated = 0; in.done {
		m.vacated = m.retire(in)
	}
	return true
}

// Deliver implements Stage.
func (m *Merge[T]) Deliver(v merged[T]) {
	m.down.OnNext(v.value)
	switch {
	case m.vacated == 0:
		m.refillInput(v.from)
	case m.refillsApart():
		m.refillApart(m.vacated)
	case m.cfg.Concurrency != Unbounded:
		m.RequestAfterLoop(m.Up, int64(m.vacated))
	}
}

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
		for in.early != nil && in.early.Len() > 0 {
			m.Queue.Push(merged[T]{in.early.Pop(), in})
		}
		m.unlink(in)
	}
	m.Unlock()
	cancelAll(running)
}

// cancelAll reaches every Subscription, even if one runs a hook that calls Goexit.
func cancelAll(rest []Subscription) {
	defer func() {
		if len(rest) > 0 {
			cancelAll(rest)
		}
	}()
	for len(rest) > 0 {
		up := rest[0]
		rest = rest[1:]
		up.Cancel()
	}
}
