package stream

import (
	"container/list"
	"context"
	"errors"

	"github.com/sluice/sluice/internal/env"
)

// A Member is a place in a Hub. It counts from Join, and has no demand until
// its one subscriber comes.
type Member[T any] struct {
	hub    *Hub[T]
	place  *list.Element // nil unless it is in the Hub
	down   Subscriber[T]
	env    *env.Env
	demand int64
	ready  bool // OnSubscribe has returned
	left   bool

	// In a Shared Hub, gone is closed once the member has left and no value is passing to it.
	gone    chan struct{}
	passing Serial
}

var errSecondSubscriber = errors.New("operators.Rails: a rail can be subscribed only once, so its operator must not retry or repeat")

// Attach implements Source.
func (m *Member[T]) Attach(ctx context.Context, down Subscriber[T]) {
	h, e := m.hub, env.Of(ctx)
	h.Lock()
	if m.down != nil {
		h.Unlock()
		EndEmpty(down, errSecondSubscriber)
		return
	}
	if m.down, m.env, h.latest = down, e, e; h.Shared || e.Scope != h.Env.Scope {
		m.down = Entering(e, down)
	}
	h.Unlock()
	down.OnSubscribe(m)
	h.Lock()
	m.ready = true
	late, result := h.over && !m.left, h.result
	m.drainAndUnlock()
	if late {
		if h.owed.Add(-1) < 0 {
			env.CopyError(result, 1)
		}
		Finish(down, result)
	}
}

func (m *Member[T]) deliver(v T) {
	watched := m.gone != nil && m.passing.Enter()
	if m.down.OnNext(v); watched && m.passing.Leave() {
		close(m.gone)
	}
}

// Request implements Subscription.
func (m *Member[T]) Request(n int64) {
	m.hub.Lock()
	m.demand = Add(m.demand, n)
	m.drainAndUnlock()
}

func (m *Member[T]) drainAndUnlock() {
	switch h := m.hub; {
	case !h.Shared:
		h.DrainAndUnlock()
	case h.hasWorkLocked():
		h.Unlock()
		m.Share(h.Flush)
	default:
		h.Unlock()
	}
}

func (h *Hub[T]) hasWorkLocked() bool {
	return !h.busy && (h.Queue.Len() > 0 || h.Ended() && !h.finished)
}

// Share calls work, which serves all the members of a Shared Hub. To m's goroutine it is
// like any other call, in what happens in which order. But that goroutine returns as
// soon as m has left, as the work is in fact on another.
func (m *Member[T]) Share(work func()) {
	done := make(chan struct{})
	rejoin := m.env.Runtime.KeepPlace()
	go func() {
		defer close(done)
		m.hub.run(work)
	}()
	select {
	case <-done:
	case <-m.gone:
	}
	if env.Closed(m.gone) {
		rejoin()
	}
}

func (h *Hub[T]) run(work func()) {
	if h.Env == nil {
		work()
	} else {
		h.Env.Run(work)
	}
}

// leaveLocked notes that m will be given nothing more.
func (m *Member[T]) leaveLocked() {
	if !m.left && m.gone != nil && m.passing.End(m.env, nil) {
		close(m.gone)
	}
	m.left = true
}

// Cancel leaves the Hub, which may be all that the others were waiting for.
func (m *Member[T]) Cancel() {
	h := m.hub
	h.Lock()
	e, last := m.env, m.place != nil && h.members.Len() == 1
	if m.leaveLocked(); m.place != nil {
		h.removeLocked(m)
	}
	switch {
	case !h.Shared || h.members.Len() == 0:
		h.DrainAndUnlock()
	case h.hasWorkLocked():
		e.Runtime.Go(&e.Pipeline.Goroutines, env.TaskFunc(func() { h.run(h.Flush) }))
		fallthrough
	default:
		h.Unlock()
	}
	if last && h.OnLastLeaving != nil {
		h.OnLastLeaving(e, true)
	}
}
