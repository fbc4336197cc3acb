package stream

import (
	"cmp"
	"container/list"
	"sync/atomic"

	"github.com/sluice/sluice/internal/env"
)

// Hub is a Drain that feeds several members from its one queue. A stage embeds it,
// and defines Claim with ClaimAll or ClaimNext. Joining and leaving take constant time.
type Hub[T any] struct {
	Drain[T]

	// Env is that of the Hub's source, or nil if it has none.
	Env *env.Env
	// Shared means that the members belong to pipelines of their own, none of which may
	// be made to wait for the work of another.
	Shared bool
	// OnLastLeaving, if set, is called with the Env of the last member, when that has
	// cancelled or is about to be given the ending.
	OnLastLeaving func(e *env.Env, cancelled bool)

	latest    *env.Env      // of the last member to subscribe; it gets the discards if there is no source
	members   list.List     // of *Member[T], oldest first
	cursor    *list.Element // the member that the next claim begins with; nil means the first
	claimed   []*Member[T]  // who gets the value being delivered
	over      bool          // Finish has been called with result
	result    error
	cancelled atomic.Bool
	owed      atomic.Int64 // copies of result that are kept for members which had not subscribed
}

// Join adds a member, whose subscriber will have about the Env e. It needs the lock.
func (h *Hub[T]) Join(e *env.Env) *Member[T] {
	m := &Member[T]{hub: h, env: e}
	if h.Shared {
		m.gone = make(chan struct{})
	}
	if !h.over {
		m.place = h.members.PushBack(m)
	}
	return m
}

// Members is the number that have joined and not left. It needs the lock.
func (h *Hub[T]) Members() int { return h.members.Len() }

// ClaimAll gives the next value to every member, once they all have demand.
// With no members, the value goes to nobody.
func (h *Hub[T]) ClaimAll() bool {
	// Members before the cursor had demand at the last try, and only a claim takes it away.
	for place := h.start(); place != nil; place = place.Next() {
		if m := place.Value.(*Member[T]); !m.ready || m.demand == 0 {
			h.cursor = place
			return false
		}
	}
	h.cursor = nil
	for place := h.members.Front(); place != nil; place = place.Next() {
		m := place.Value.(*Member[T])
		Spend(&m.demand)
		h.claimed = append(h.claimed, m)
	}
	return true
}

// ClaimNext gives the next value to one member: in turn, skipping those that
// have no demand.
func (h *Hub[T]) ClaimNext() bool {
	for range h.members.Len() {
		place := h.start()
		h.cursor = place.Next()
		if m := place.Value.(*Member[T]); m.ready && Spend(&m.demand) {
			h.claimed = append(h.claimed, m)
			return true
		}
	}
	return false
}

func (h *Hub[T]) start() *list.Element {
	if h.cursor != nil {
		return h.cursor
	}
	return h.members.Front()
}

func (h *Hub[T]) removeLocked(m *Member[T]) {
	if h.cursor == m.place {
		h.cursor = m.place.Next()
	}
	h.members.Remove(m.place)
	m.place = nil
}

// Deliver implements Stage.
func (h *Hub[T]) Deliver(v T) {
	h.signal(h.claimed, func(m *Member[T]) { m.deliver(v) })
	clear(h.claimed) // Otherwise the Hub would keep a member that cancels.
	h.claimed = h.claimed[:0]
}

// signal calls send for each member.
func (h *Hub[T]) signal(members []*Member[T], send func(*Member[T])) {
	defer func() {
		if len(members) > 0 {
			h.failForGoexit(members)
		}
	}()
	for ; len(members) > 0; members = members[1:] {
		send(members[0])
	}
}

// failForGoexit follows a subscriber that has ended the goroutine of the loop. Nothing
// will be delivered again, so it fails the members, and those that a signal did not reach.
func (h *Hub[T]) failForGoexit(unreached []*Member[T]) {
	h.Lock()
	for _, m := range append(h.endLocked(env.ErrGoexit), unreached...) {
		defer m.env.Pipeline.FailForGoexit()
	}
	h.Unlock()
	h.Fail(env.ErrGoexit)
}

// Environment implements Stage.
func (h *Hub[T]) Environment() *env.Env { return h.Env }

// Drop implements Stage.
func (h *Hub[T]) Drop(v T) {
	h.Lock()
	e := cmp.Or(h.Env, h.latest)
	h.Unlock()
	if e != nil {
		Discard(e, v)
	}
}

// Finish implements Stage. A member that subscribes later ends in the same way.
func (h *Hub[T]) Finish(err error) {
	h.Lock()
	copies := max(h.members.Len(), 1)
	env.CopyError(err, copies-1)
	ready := h.endLocked(err)
	h.owed.Store(int64(copies - len(ready)))
	h.Unlock()
	h.dropOwed()
	// This comes first, as the ending of one member may end the pipeline of the last.
	if len(ready) > 0 && h.OnLastLeaving != nil {
		h.OnLastLeaving(ready[len(ready)-1].env, false)
	}
	h.signal(ready, func(m *Member[T]) {
		Finish(m.down, err)
		h.Lock()
		m.leaveLocked()
		h.Unlock()
	})
}

// Cancel also drops an error that is still kept for a member.
func (h *Hub[T]) Cancel() {
	h.cancelled.Store(true)
	defer h.dropOwed()
	h.Drain.Cancel()
}

func (h *Hub[T]) dropOwed() {
	for h.cancelled.Load() && h.owed.Add(-1) >= 0 {
		h.Env.DropError(h.result)
	}
}

// endLocked removes every member. It returns those that are ready; the rest get the
// ending from Attach.
func (h *Hub[T]) endLocked(err error) (ready []*Member[T]) {
	for h.members.Len() > 0 {
		m := h.members.Front().Value.(*Member[T])
		if h.removeLocked(m); m.ready {
			ready = append(ready, m)
		}
	}
	h.over, h.result = true, err
	return ready
}
