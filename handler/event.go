package handler

import (
	"sync/atomic"
	"time"
)

type keys struct{ partition, debounce string }

// An event is a user's event on its way through the pipeline.
type event struct {
	value   any // a pointer to the user's event
	keys    keys
	emitted time.Duration // since the run began
	group   *heldGroup    // the innermost that it is in

	// Under the ledger's lock.
	prev, next *event
	handling   *handling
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

func (e *event) has(bit uint32) bool { return e.progress.Load()&bit != 0 }

// place is where an accepted event is.
type place uint8

const (
	inBuffer place = iota
	inPipeline
	kept
	settled
)

func (e *event) partition() string { return e.keys.partition }

func (e *event) debounce() string { return e.keys.debounce }
