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

// hold prepares g to be subscribed through its flux method.
func (k *groupKind) hold(g operators.Grouped[string, *event]) *heldGroup {
	return &heldGroup{kind: k, group: g}
}

// A heldGroup is a partition or a debounce key. It is the Subscriber that makes each
// event hold the group from its arrival to its outcome, and a group that is held does not
// time out. It also counts the live groups.
type heldGroup struct {
	kind  *groupKind
	group operators.Grouped[string, *event]
	down  flux.Subscriber[*event]
	outer *heldGroup // a debounce key's partition

	subscribed atomic.Bool
}

// flux returns the events of the group, with its timeout applied. It is for one subscriber.
func (h *heldGroup) flux() flux.Flux[*event] { return flux.New(h.attach) }

func (h *heldGroup) attach(ctx context.Context, down flux.Subscriber[*event]) {
	if h.subscribed.Swap(true) {
		h.group.Flux().Attach(ctx, down) // It refuses a second subscriber.
		return
	}
	h.down = down
	h.kind.timeout(h.group.Flux()).Attach(ctx, h)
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
