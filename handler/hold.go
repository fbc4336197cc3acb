package handler

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
)

// A groupKind is what all the partitions of a run share, or all its debounce keys.
type groupKind struct {
	name    string
	live    *atomic.Int64
	log     *logger
	timeout flux.Operator[*event, *event]
}

// hold returns the Flux of a group with its timeout applied. Each event holds the
// group from its arrival to its outcome, and a group that is held does not time out.
func hold(kind *groupKind) func(operators.Grouped[string, *event]) flux.Flux[*event] {
	return func(g operators.Grouped[string, *event]) flux.Flux[*event] {
		return flux.New(func(ctx context.Context, down flux.Subscriber[*event]) {
			kind.timeout(g.Flux()).Attach(ctx, &heldGroup{kind: kind, group: g, down: down})
		})
	}
}

// A heldGroup is the Subscriber that takes those holds. It also counts the live groups.
type heldGroup struct {
	kind  *groupKind
	group operators.Grouped[string, *event]
	down  flux.Subscriber[*event]
	outer *heldGroup // a debounce key's partition
}

func (h *heldGroup) OnSubscribe(s flux.Subscription) {
	h.count("created", +1)
	h.down.OnSubscribe(s)
}

func (h *heldGroup) OnNext(e *event) {
	h.group.Hold()
	if h.outer != e.group { // Set once, before any release reads it.
		h.outer = e.group
	}
	e.group = h
	h.down.OnNext(e)
}

func (h *heldGroup) OnError(err error) {
	h.count("terminated", -1)
	h.down.OnError(err)
}

func (h *heldGroup) OnComplete() {
	h.count("terminated", -1)
	h.down.OnComplete()
}

func (h *heldGroup) count(verb string, change int64) {
	kind := h.kind
	if total := kind.live.Add(change); kind.log.enabled(slog.LevelDebug) {
		kind.log.write(slog.LevelDebug, verb+" "+kind.name+" flux", slog.String("key", h.group.Key()), slog.Int64("total", total))
	}
}

// release undoes the holds of one event.
func (h *heldGroup) release() {
	for ; h != nil; h = h.outer {
		h.group.Release()
	}
}
