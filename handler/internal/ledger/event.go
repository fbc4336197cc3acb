package ledger

import (
	"time"

	"github.com/sluice/sluice/handler/internal/container"
	"github.com/sluice/sluice/operators"
)

// Keys are the two keys of an event.
type Keys struct{ Partition, Debounce string }

// Holds are the groups that an event keeps open: its partition, and its debounce key.
type Holds [2]operators.Grouped[string, *Event]

// An Event is a user's event on its way through the pipeline. Its times count from the
// start of its run.
type Event struct {
	Value   any // a pointer to the user's event
	Keys    Keys
	Emitted time.Duration
	Holds   Holds

	// These change only under the run's lock.
	Priority   int
	Since      time.Duration // when the first event that it stands for was emitted
	Attempts   *Attempts     // nil until its turn to be handled first comes
	prev, next *Event
	number     uint64 // in the order of acceptance
	Place      Place
	Quiet      Quiet
	Pinned     bool  // somebody may still read it after its outcome
	reserved   bool  // it counts against CatchUpKeys
	bucket     uint8 // a hash of its partition key
}

// Partition is the key of the first GroupBy.
func (e *Event) Partition() string { return e.Keys.Partition }

// Debounce is the key of the second.
func (e *Event) Debounce() string { return e.Keys.Debounce }

// IsMarker reports whether e is no user's event, and is sent only to end the quiet
// period of its keys.
func (e *Event) IsMarker() bool { return e.Value == nil }

// Reusable reports whether nothing refers to e once its outcome has been reported.
func (e *Event) Reusable() bool { return !e.Pinned && e.Attempts == nil }

// Failing reports whether e has been kept because of a failure.
func (e *Event) Failing() bool { return e.Attempts != nil && e.Attempts.failing }

// Ready is when e was emitted or, if it has been kept, when it was last sent back.
func (e *Event) Ready() time.Duration {
	if e.Attempts == nil {
		return e.Emitted
	}
	return max(e.Emitted, e.Attempts.sentBack)
}

// A Place is how far an event has come.
type Place uint8

// The places, in the order that an event comes to them.
const (
	Unaccepted     Place = iota
	Queued               // accepted or sent back, and not yet passed to the pipeline
	InPipeline           // in its quiet period, behind its partition, or in a backoff
	AwaitingWorker       // ready for a call
	InCall               // in a call of Handle
	Kept                 // outside the pipeline, until it can be handled
	Finished             // it has its outcome
)

// Quiet says when the quiet period of an event starts.
type Quiet uint8

const (
	// FromEmit is for an event that enters the pipeline at once, however late a rail
	// subscribes to its partition.
	FromEmit Quiet = iota
	// FromEntry is for one that was delayed, as newer events of its key may be close behind it.
	FromEntry
	// NoQuiet is for one that has had its quiet period, or whose handler is draining.
	NoQuiet
)

// Attempts is the history of an event from its first turn on.
type Attempts struct {
	Count   int           // calls
	Lag     time.Duration // at the first call
	LastErr error
	UsedUp  int // how often its last attempt has failed; after that it gets one at a time

	// These are for an event that has been kept.
	container.Position
	event         *Event
	due, sentBack time.Duration
	failing       bool // it was kept for a failure of its key, and so comes back as a revisit
	counted       bool // it is being revisited, and counts against the limit on that
}

// Before implements container.Item.
func (a *Attempts) Before(other *Attempts) bool {
	return a.due < other.due || a.due == other.due && a.event.number < other.event.number
}

// An Outcome is a handler.Outcome.
type Outcome int

// The outcomes have the values that they have in package handler.
const (
	Handled Outcome = iota + 1
	Superseded
	Skipped
	Failed
	Abandoned
)
