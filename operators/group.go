package operators

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// Grouped is one group of [GroupBy]: a key, and the values that have it.
type Grouped[K comparable, T any] struct{ group *group[K, T] }

// Key returns the key that the values share.
func (g Grouped[K, T]) Key() K { return g.group.key }

// Flux returns the values. It can be subscribed once.
func (g Grouped[K, T]) Flux() flux.Flux[T] { return define(g.group.attach) }

// Hold marks the group as busy until a matching [Grouped.Release], so that a
// timeout with [WhileIdle] does not end it. Call it as a value passes, before any
// stage that queues, and release when the work on that value is done. A key then
// never has work in two groups at once.
func (g Grouped[K, T]) Hold() { g.group.holds.Add(1) }

// Release undoes one [Grouped.Hold]. It is safe from any goroutine.
func (g Grouped[K, T]) Release() { g.group.release() }

func (Grouped[K, T]) isGroup() {}

var (
	errGroupTaken     = errors.New("operators.GroupBy: a group can be subscribed only once")
	errGroupAbandoned = errors.New("operators.GroupBy: the source was cancelled before this group was subscribed")
)

// group's own lock is taken after its parent's, never before.
type group[K comparable, T any] struct {
	stream.Branch[T]
	parent *groupBy[K, T]
	key    K

	holds atomic.Int32 // one for each Hold, and for each queued value until it has been delivered

	// This belongs to whoever is delivering, who holds one of the two locks.
	taken uint32 // values claimed, with tookAny set from the first; may wrap

	watched bool // its subscriber is a timeout with WhileIdle; set before any value leaves

	// Under the parent's lock.
	bypassed  bool // its latest value went round the queue
	announced bool // it is being emitted
	state     groupState
	allowed   int32  // how many of its oldest values count against the allowance
	lastValue uint64 // its number among all the values of the source
}

// tookAny keeps a count that wraps from reading as zero. A field for it would take every
// group to the next size class.
const tookAny = 1 << 31

type groupState uint8

const (
	unsubscribed groupState = iota
	// An opening group is delivering its backlog on the goroutine that subscribed.
	// Meanwhile we request nothing from the source for it. Otherwise a busy key would
	// refill the queue for ever, and the call that subscribed would not return.
	opening
	subscribed
	closed
)

func (s groupState) read() bool { return s == opening || s == subscribed }

func (g *group[K, T]) attach(ctx context.Context, down flux.Subscriber[T]) {
	p, e := g.parent, env.Of(ctx)
	p.Env.Pipeline.Link(e.Pipeline)
	p.Lock()
	g.Lock()
	first := g.Reserve(e, down)
	g.Unlock()
	if first && g.state == unsubscribed {
		p.move(g, opening)
	}
	p.reconcileAndUnlock()
	if !first {
		stream.EndEmpty(down, errGroupTaken)
		return
	}
	g.Open()
	p.Lock()
	if g.state == opening {
		g.state = subscribed
	}
	p.owed, p.withheld = p.owed+p.withheld, 0
	p.reconcileAndUnlock()
}

func (g *group[K, T]) Claim() bool {
	claimed := g.Branch.Claim()
	if claimed {
		g.take()
	}
	return claimed
}

func (g *group[K, T]) take() {
	g.taken = (g.taken + 1) | tookAny
}

// enqueue queues v and reports true, or else begins a bypass for it.
func (g *group[K, T]) enqueue(v T) bool {
	g.Lock()
	defer g.Unlock()
	if g.Bypass() {
		return false
	}
	g.holds.Add(1)
	g.Queue.Push(v)
	return true
}

// bypassAndUnlock delivers a value that goes round the queue, and so takes up no place
// in the prefetch. It is called with the parent's lock, and releases it.
func (g *group[K, T]) bypassAndUnlock(v T) {
	p := g.parent
	p.owed++
	more := p.refill()
	g.take()
	p.Unlock()
	g.Down.OnNext(v)
	g.EndBypass()
	if g.watched && g.holds.Load() == 0 {
		g.fellIdle()
	}
	if more > 0 {
		p.Up.Request(more) // The source is delivering, so this only adds to its demand.
	}
}

func (g *group[K, T]) Deliver(v T) {
	g.Down.OnNext(v)
	g.parent.consumed(g)
	g.release()
}

func (g *group[K, T]) Drop(v T) {
	g.Branch.Drop(v)
	g.parent.consumed(g)
}

func (g *group[K, T]) Finish(err error) {
	g.Branch.Finish(err)
	g.parent.Lock()
	g.parent.move(g, closed)
	g.parent.reconcileAndUnlock()
}

func (g *group[K, T]) release() {
	switch holds := g.holds.Add(-1); {
	case holds < 0:
		panic("operators.Grouped.Release: the group is not held")
	case holds == 0 && g.watched:
		g.fellIdle()
	}
}

func (g *group[K, T]) subscriber() any { return stream.Unwrapped(g.Down) }

func (g *group[K, T]) watch() { g.watched = true }

func (g *group[K, T]) fellIdle() { g.subscriber().(interface{ restart() }).restart() }

func (g *group[K, T]) Cancel() { g.cancelIf(func() bool { return true }) }

func (g *group[K, T]) expireIfIdle() bool {
	return g.cancelIf(func() bool { return g.holds.Load() == 0 && (!g.bypassed || !g.Delivering()) })
}

func (g *group[K, T]) expireAfter(values uint32) bool {
	return g.cancelIf(func() bool { return g.taken|tookAny == values|tookAny })
}

// cancelIf decides under both locks, so that every value belongs either to this
// group or to the next one of its key.
func (g *group[K, T]) cancelIf(condition func() bool) bool {
	p := g.parent
	p.Lock()
	g.Lock()
	if !condition() {
		g.Unlock()
		p.Unlock()
		return false
	}
	_, dropped := g.Halt(nil)
	defer p.Env.DropError(dropped)
	open := g.state != closed
	p.move(g, closed)
	// If the subscriber took no value at all, a fresh group would meet the same fate,
	// and be reopened for ever.
	if open && g.taken != 0 && g.Queue.Len() > 0 && !p.Ended() && !p.sourceGone {
		p.reopen(g)
	}
	g.Unlock()
	p.reconcileAndUnlock()
	g.Flush()
	return true
}
