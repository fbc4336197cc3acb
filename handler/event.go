package handler

import (
	"sync/atomic"
	"time"
)

type keys struct{ partition, debounce string }

// An event is a user's event on its way through the pipeline.
type event[E any] struct {
	value   E
	keys    keys
	emitted time.Duration // since the run began
	group   *heldGroup[E] // the innermost that it is in

	// Under the ledger's lock.
	prev, next *event[E]
	handling   *handling[E]
	place      place
	buffered   bool // it waited to enter the pipeline
	returned   bool // it was kept while the handler was disabled

	progress atomic.Uint32
}

// Bits of an event's progress.
const (
	listed  = 1 << iota // it has been put on the ledger
	letGoOf             // its emitter will not touch it again
)

func (e *event[E]) has(bit uint32) bool { return e.progress.Load()&bit != 0 }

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

// unwrap ends the journey of an event that the ledger does not follow.
func (e *event[E]) unwrap() E {
	e.group.release()
	return e.value
}
