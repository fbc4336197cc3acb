package handler

import "time"

// Stats is a snapshot of a handler. In every one, Accepted is the sum of the five
// outcomes and Pending.
type Stats struct {
	Accepted   int64
	Handled    int64
	Superseded int64
	Skipped    int64
	Failed     int64
	Abandoned  int64
	// Pending counts the accepted events that have no outcome yet.
	Pending int64
	// KeptFailed counts the pending events that are kept because calls for their keys have
	// failed, until they have an outcome. KeptDisabled counts those that are kept only
	// until the handler is enabled.
	KeptFailed, KeptDisabled int64
	// Refused counts the events that were not accepted.
	Refused int64
	// Retries counts the calls of Handle that were not an event's first.
	Retries int64
	// Partitions and DebounceKeys count those that are in memory.
	Partitions   int64
	DebounceKeys int64
	Enabled      bool
}

// An Attempt describes one call of Handle that has returned.
type Attempt struct {
	// Number is 1 for an event's first call.
	Number int
	// Lag is the event's age when the call began.
	Lag      time.Duration
	Duration time.Duration
	Err      error
}
