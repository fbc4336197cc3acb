package handler

import (
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/operators"
)

type groupKind int

const (
	partitions groupKind = iota
	debounceKeys
)

type keys struct{ partition, debounce string }

// An event is a user's event on its way through the pipeline.
type event[E any] struct {
	value   E
	keys    keys
	emitted time.Duration // since the run began
	groups  holds[E]

	// The rest is the ledger's, under its lock.
	prev, next *event[E]
	handling   *handling[E]
	accepted   atomic.Bool
	place      place
	returned   bool // it was kept while the handler was disabled
}

// place is where an accepted event is.
type place uint8

const (
	inBuffer place = iota
	inPipeline
	kept
	settled
)

func (e *event[E]) partition() string { return e.keys.partition }

func (e *event[E]) debounce() string { return e.keys.debounce }

// holds are the groups that an event keeps from expiring, by kind.
type holds[E any] [2]operators.Grouped[string, *event[E]]

func (h *holds[E]) hold(kind groupKind, g operators.Grouped[string, *event[E]]) {
	g.Hold()
	h[kind] = g
}

func (h *holds[E]) release() {
	var none holds[E]
	for kind, g := range h {
		if g != none[kind] {
			g.Release()
		}
	}
	*h = none
}

// unwrap ends the journey of an event that the ledger does not follow.
func (e *event[E]) unwrap() E {
	e.groups.release()
	return e.value
}
