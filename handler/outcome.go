package handler

import (
	"strconv"
	"time"
)

// An Outcome is what became of an accepted event.
type Outcome int

// The outcomes. Every accepted event has exactly one.
const (
	// Handled means that Handle succeeded.
	Handled Outcome = iota + 1
	// Superseded means that a newer event with the same keys took its place.
	Superseded
	// Skipped means that the handler was disabled when its turn came, and did not keep it.
	Skipped
	// Failed means that Handle returned a [Permanent] error, or that its last attempt
	// failed and it could not be kept for a revisit.
	Failed
	// Abandoned means that the handler was stopped before it was finished with.
	Abandoned
)

func (o Outcome) String() string {
	if o < Handled || o > Abandoned {
		return "Outcome(" + strconv.Itoa(int(o)) + ")"
	}
	return [...]string{"handled", "superseded", "skipped", "failed", "abandoned"}[o-Handled]
}

// A Result reports the outcome of one event.
type Result[E any] struct {
	Event   E
	Outcome Outcome
	// Err is why the event Failed or was Abandoned. It wraps the last error of
	// Handle, if there was one.
	Err error
	// Attempts is how many times Handle was called.
	Attempts int
	// Lag is the event's age at the first of those calls, or 0 if there was none.
	Lag time.Duration
	// Replacement is the event that took the place of a Superseded one.
	Replacement E
}

// A Result is the part of a Result that its event does not record.
type result struct {
	outcome     Outcome
	err         error
	replacement *event
	askedFor    bool // it is Skipped because the configuration says so, which is no loss
}
