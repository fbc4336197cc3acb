package stream

import (
	"container/list"
	"context"
	"errors"
	"sync/atomic"

	"github.com/sluice/sluice/internal/env"
)

// Hub is a Drain that feeds several members from its one queue. A stage embeds it,
// and defines Claim with ClaimAll or ClaimNext. Joining and leaving take constant time.
type Hub[T any] struct {
	Drain[T]

	// OnLastCancel, if set, is called when the last member has cancelled.
	OnLastCancel func()
	// Exclusive promises that the Hub has no source to ask, and never a second member.
	Exclusive bool

	sole    atomic.Pointer[Member[T]] // the only member, if its demand is unbounded
	env     *env.Env                  // of the last member to subscribe; it gets the discards
	members list.List                 // of *Member[T], oldest first
	cursor  *list.Element             // the member that the next claim begins with; nil means the first
	claimed []*Member[T]              // who gets the value being delivered
	one     *Member[T]                // takes the place of claimed when only one gets the value
	only    *Member[T]                // the member, if there is exactly one
	over    bool                      // Finish has been called with result
	result  error
}

// A Member is a place in a Hub. It counts from Join, and has no demand until
// its one subscriber comes.
type Member[T any] struct {
	hub      *Hub[T]
	place    *list.Element // nil unless it is in the Hub
	down     Subscriber[T]
	pipeline *env.Pipeline
	demand   int64
	ready    bool // OnSubscribe has returned
	left     bool
}

var errSecondSubscriber = errors.New("operators.Rails: a rail can be subscribed only once, so its operator must not retry or repeat")

// Join adds a member. It needs the lock.
func (h *Hub[T]) Join() *Member[T] {
	m := &Member[T]{hub: h}
	if !h.over {
		m.place = h.members.PushBack(m)
		h.membersChangedLocked()
	}
	return m
}

// Members is the number that have joined and not left. It needs the lock.
func (h *Hub[T]) Members() int { return h.members.Len() }

// ClaimAll gives the next value to every member, once they all have demand.
// With no members, the value goes to nobody.
func (h *Hub[T]) ClaimAll() bool {
	if h.only != nil {
		return h.claimFor(h.only)
	}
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
		if h.claimFor(place.Value.(*Member[T])) {
			return true
		}
	}
	return false
}

func (h *Hub[T]) claimFor(m *Member[T]) bool {
	if !m.ready || !Spend(&m.demand) {
		return false
	}
	h.one = m
	return true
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
	h.membersChangedLocked()
}

func (h *Hub[T]) membersChangedLocked() {
	h.forgetSoleLocked()
	if h.only = nil; h.members.Len() == 1 {
		h.only = h.members.Front().Value.(*Member[T])
	}
}

// Deliver implements Stage.
func (h *Hub[T]) Deliver(v T) {
	if m := h.one; m != nil {
		h.one = nil
		h.deliverTo(m, v)
		return
	}
	for i, m := range h.claimed {
		h.claimed[i] = nil // Otherwise the Hub would keep a member that cancels.
		h.deliverTo(m, v)
	}
	h.claimed = h.claimed[:0]
}

// deliverTo needs a deferred call to notice a Goexit, so it also recovers for the stages below.
func (h *Hub[T]) deliverTo(m *Member[T], v T) {
	returned := false
	defer func() {
		if returned {
			return
		}
		if stage := findBelow(m, Shieldable.InCall); stage != nil {
			if recovered := recover(); recovered != nil {
				h.signal([]*Member[T]{m}, func(Subscriber[T]) { stage.Panicked(recovered) })
				return
			}
		}
		h.failForGoexit([]*Member[T]{m})
	}()
	m.down.OnNext(v)
	returned = true
}

// signal calls send for each member.
func (h *Hub[T]) signal(members []*Member[T], send func(Subscriber[T])) {
	defer func() {
		if len(members) > 0 {
			h.failForGoexit(members)
		}
	}()
	for ; len(members) > 0; members = members[1:] {
		send(members[0].down)
	}
}

// failForGoexit follows a subscriber that has ended the goroutine of the loop. Nothing
// will be delivered again, so it fails the members, and those that a signal did not reach.
func (h *Hub[T]) failForGoexit(unreached []*Member[T]) {
	h.Lock()
	for _, m := range append(h.endLocked(env.ErrGoexit), unreached...) {
		defer m.pipeline.FailForGoexit()
	}
	h.Unlock()
	h.Fail(env.ErrGoexit)
}

// Drop implements Stage.
func (h *Hub[T]) Drop(v T) {
	h.Lock()
	e := h.env
	h.Unlock()
	if e != nil {
		Discard(e, v)
	}
}

// Finish implements Stage. A member that subscribes later ends in the same way.
func (h *Hub[T]) Finish(err error) {
	h.Lock()
	ready := h.endLocked(err)
	h.Unlock()
	h.signal(ready, func(down Subscriber[T]) { Finish(down, err) })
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

// Attach implements Source.
func (m *Member[T]) Attach(ctx context.Context, down Subscriber[T]) {
	h, e := m.hub, env.Of(ctx)
	h.Lock()
	if m.down != nil {
		h.Unlock()
		EndEmpty(down, errSecondSubscriber)
		return
	}
	m.down, m.pipeline, h.env = down, e.Pipeline, e
	h.Unlock()
	down.OnSubscribe(m)
	h.Lock()
	m.ready = true
	late, result := h.over && !m.left, h.result
	h.DrainAndUnlock()
	if late {
		Finish(down, result)
	}
}

// Below implements Shielding.
func (m *Member[T]) Below() any { return m.down }

// Request implements Subscription.
func (m *Member[T]) Request(n int64) {
	if m.hub.sole.Load() == m {
		return // Its demand is unbounded already.
	}
	m.hub.Lock()
	m.demand = Add(m.demand, n)
	m.hub.DrainAndUnlock()
}

// RequestRunsNoOther implements Detached.
func (m *Member[T]) RequestRunsNoOther(asker Subscription) bool {
	down, _ := m.down.(Subscription)
	return m.hub.Exclusive && down == asker
}

// Cancel leaves the Hub, which may be all that the others were waiting for.
func (m *Member[T]) Cancel() {
	h := m.hub
	h.Lock()
	last := m.place != nil && h.members.Len() == 1
	if m.left = true; m.place != nil {
		h.removeLocked(m)
	}
	h.DrainAndUnlock()
	if last && h.OnLastCancel != nil {
		h.OnLastCancel()
	}
}
