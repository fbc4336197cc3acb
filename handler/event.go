package handler

import "time"

type keys struct{ partition, debounce string }

// An event is a user's event on its way through the pipeline.
type event struct {
	value   any // a pointer to the user's event; see typed.go
	keys    keys
	emitted time.Duration // since the run began
	group   *heldGroup    // the innermost that it is in

	// These change only under the run's lock.
	prev, next *event
	attempts   *attempts // nil until its turn to be handled comes
	place      place
	delayed    bool // it did not enter the pipeline straight from Emit
	pinned     bool // somebody may still read it after its outcome, so it must not be reused
}

func (e *event) partition() string { return e.keys.partition }

func (e *event) debounce() string { return e.keys.debounce }

// A place is how far an event has come.
type place uint8

const (
	unaccepted     place = iota
	queued               // accepted, and not yet passed to the pipeline
	inPipeline           // in its quiet period, behind its partition, or in a backoff
	awaitingWorker       // ready for a call of Handle
	inCall               // in a call of Handle
	kept                 // set aside until the handler is enabled
	finished             // it has its outcome
)

// active reports whether an event in this place counts against the limits.
func (p place) active() bool { return p >= queued && p <= inCall }
