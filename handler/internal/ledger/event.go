package ledger

import "time"

// Keys are the two keys of an event.
type Keys struct{ Partition, Debounce string }

// An Event is a user's event on its way through the pipeline.
type Event struct {
	Value   any // a pointer to the user's event
	Keys    Keys
	Emitted time.Duration          // since the run began
	Group   interface{ Release() } // the innermost that it is in

	// These change only under the run's lock.
	prev, next *Event
	Attempts   *Attempts // nil until its turn to be handled comes
	Place      Place
	Delayed    bool // it did not enter the pipeline straight from Emit
	Pinned     bool // somebody may still read it after its outcome, so it must not be reused
}

// Partition is the key of the first GroupBy.
func (e *Event) Partition() string { return e.Keys.Partition }

// Debounce is the key of the second.
func (e *Event) Debounce() string { return e.Keys.Debounce }

// A Place is how far an event has come.
type Place uint8

// The places, in the order that an event comes to them.
const (
	Unaccepted     Place = iota
	Queued               // accepted, and not yet passed to the pipeline
	InPipeline           // in its quiet period, behind its partition, or in a backoff
	AwaitingWorker       // ready for a call of Handle
	InCall               // in a call of Handle
	Kept                 // set aside until the handler is enabled
	Finished             // it has its outcome
)

// active reports whether an event in this place counts against the limits.
func (p Place) active() bool { return p >= Queued && p <= InCall }
