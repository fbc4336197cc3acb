package handler

import (
	"context"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
)

type groupKind uint8

const (
	partitions groupKind = iota
	debounceKeys
)

// hold returns the Flux of a group with timeout applied, in which each event holds
// the group from its arrival to its outcome. It also counts the live groups.
func (r *run) hold(
	kind groupKind, timeout flux.Operator[*event, *event],
) func(operators.Grouped[string, *event]) flux.Flux[*event] {
	level := &groupLevel{r, kind, timeout}
	return func(g operators.Grouped[string, *event]) flux.Flux[*event] {
		return flux.New(func(ctx context.Context, down flux.Subscriber[*event]) {
			level.timeout(g.Flux()).Attach(ctx, &heldGroup{level: level, group: g, down: down})
		})
	}
}

// groupLevel is what all the groups of one kind share.
type groupLevel struct {
	run     *run
	kind    groupKind
	timeout flux.Operator[*event, *event]
}

type heldGroup struct {
	level *groupLevel
	group operators.Grouped[string, *event]
	down  flux.Subscriber[*event]
	outer *heldGroup // a debounce key's partition
}

func (h *heldGroup) OnSubscribe(s flux.Subscription) {
	h.count(+1)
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
	h.count(-1)
	h.down.OnError(err)
}

func (h *heldGroup) OnComplete() {
	h.count(-1)
	h.down.OnComplete()
}

func (h *heldGroup) count(change int64) {
	r, kind := h.level.run, h.level.kind
	r.logGroup(kind, h.group.Key(), change > 0, r.live[kind].Add(change))
}

// release undoes the holds of one event.
func (h *heldGroup) release() {
	for ; h != nil; h = h.outer {
		h.group.Release()
	}
}
