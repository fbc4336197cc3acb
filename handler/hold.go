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
func (r *run[E]) hold(
	kind groupKind, timeout flux.Operator[*event[E], *event[E]],
) func(operators.Grouped[string, *event[E]]) flux.Flux[*event[E]] {
	level := &groupLevel[E]{r, kind, timeout}
	return func(g operators.Grouped[string, *event[E]]) flux.Flux[*event[E]] {
		return flux.New(func(ctx context.Context, down flux.Subscriber[*event[E]]) {
			level.timeout(g.Flux()).Attach(ctx, &heldGroup[E]{level: level, group: g, down: down})
		})
	}
}

// groupLevel is what all the groups of one kind share.
type groupLevel[E any] struct {
	run     *run[E]
	kind    groupKind
	timeout flux.Operator[*event[E], *event[E]]
}

type heldGroup[E any] struct {
	level *groupLevel[E]
	group operators.Grouped[string, *event[E]]
	down  flux.Subscriber[*event[E]]
	outer *heldGroup[E] // a debounce key's partition
}

func (h *heldGroup[E]) OnSubscribe(s flux.Subscription) {
	h.count(+1)
	h.down.OnSubscribe(s)
}

func (h *heldGroup[E]) OnNext(e *event[E]) {
	h.group.Hold()
	if h.outer != e.group { // Set once, before any release reads it.
		h.outer = e.group
	}
	e.group = h
	h.down.OnNext(e)
}

func (h *heldGroup[E]) OnError(err error) {
	h.count(-1)
	h.down.OnError(err)
}

func (h *heldGroup[E]) OnComplete() {
	h.count(-1)
	h.down.OnComplete()
}

func (h *heldGroup[E]) count(change int64) {
	r, kind := h.level.run, h.level.kind
	r.logGroup(kind, h.group.Key(), change > 0, r.live[kind].Add(change))
}

// release undoes the holds of one event.
func (h *heldGroup[E]) release() {
	for ; h != nil; h = h.outer {
		h.group.Release()
	}
}
