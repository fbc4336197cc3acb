package stream

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice/sluice/internal/env"
)

// Hub is a Drain that feeds several members. A stage embeds it, and defines
// Claim with ClaimAll or ClaimNext.
type Hub[T any] struct {
	Drain[T]

	// OnLastCancel, if set, is called when the last member has cancelled.
	OnLastCancel func()

	env     *env.Env     // of the last member to subscribe; it gets the discards
	members []*Member[T] // replaced and never changed, so it can be read unlocked
	claimed []*Member[T] // who gets the value being delivered
	turn    int
	over    bool // Finish has been called with result
	result  error
}

// A Member is a place in a Hub. It counts from Join, and has no demand until
// its one subscriber comes.
type Member[T any] struct {
	hub    *Hub[T]
	down   Subscriber[T]
	demand int64
	ready  bool // OnSubscribe has returned
	left   bool
}

var errSecondSubscriber = errors.New("operators.Rails: a rail can be subscribed only once, so its operator must not retry or repeat")

// Join adds a member. It needs the lock.
func (h *Hub[T]) Join() *Member[T] {
	m := &Member[T]{hub: h}
	if !h.over {
		h.members = append(slices.Clip(h.members), m)
	}
	return m
}

// Members is the number that have joined and not left. It needs the lock.
func (h *Hub[T]) Members() int { return len(h.members) }

// ClaimAll gives the next value to every member, once they all have demand.
// With no members, the value goes to nobody.
func (h *Hub[T]) ClaimAll() bool {
	for _, m := range h.members {
		if !m.ready || m.demand == 0 {
			return false
		}
	}
	for _, m := range h.members {
		Spend(&m.demand)
	}
	h.claimed = h.members
	return true
}

// ClaimNext gives the next value to one member: in turn, skipping those that
// have no demand.
func (h *Hub[T]) ClaimNext() bool {
	for range h.members {
		if h.turn >= len(h.members) {
			h.turn = 0
		}
		next := h.members[h.turn : h.turn+1]
		h.turn++
		if next[0].ready && Spend(&next[0].demand) {
			h.claimed = next
			return true
		}
	}
	return false
}

// Deliver implements Stage.
func (h *Hub[T]) Deliver(v T) {
	claimed := h.claimed
	h.claimed = nil // Or it would keep a member that cancels.
	for _, m := range claimed {
		m.down.OnNext(v)
	}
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
	ready := slices.DeleteFunc(slices.Clone(h.members), func(m *Member[T]) bool { return !m.ready })
	h.over, h.result, h.members = true, err, nil
	h.Unlock()
	for _, m := range ready {
		Finish(m.down, err)
	}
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
	m.down, h.env = down, e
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

// Request implements Subscription.
func (m *Member[T]) Request(n int64) {
	m.hub.Lock()
	m.demand = Add(m.demand, n)
	m.hub.DrainAndUnlock()
}

// Cancel leaves the Hub, which may be all that the others were waiting for.
func (m *Member[T]) Cancel() {
	h := m.hub
	h.Lock()
	last := !m.left && len(h.members) == 1
	m.left = true
	h.members = slices.DeleteFunc(slices.Clone(h.members), func(other *Member[T]) bool { return other == m })
	h.DrainAndUnlock()
	if last && h.OnLastCancel != nil {
		h.OnLastCancel()
	}
}
