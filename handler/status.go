package handler

import (
	"strconv"
	"time"
)

// A Status says what a handler is doing now, where [Stats] counts what it has done.
// Events are named as they are in the log: by Config.LogIdentifier, or by their keys.
type Status struct {
	State State
	// OldestPending is how long a key has been owed a call, at most: the age of the first
	// event of its burst. OldestEvent names the event that now stands for that burst. The
	// age counts from Config.Timestamp, and includes the quiet period. Both are zero if no
	// event is pending.
	OldestPending time.Duration
	OldestEvent   string
	// Lag is how far behind the handler is: the greatest age of a pending event, leaving out
	// its quiet period, the time that it was kept or the handler disabled, and the events that
	// it superseded. LagEvent names that event.
	Lag      time.Duration
	LagEvent string
	// OldestKept is OldestPending for the kept events alone. KeptErr is the latest error
	// for which one was kept, or nil if none is now kept after failures.
	OldestKept time.Duration
	KeptErr    error
	// Full means that the buffer is full, or that an Emit is waiting for its partition.
	Full bool
	// LastRefusal has the Err, Time and Age of the latest refusal, if there has been one.
	LastRefusal Failure
	// BusyWorkers is how many calls of Handle are running. Workers is how many can run at
	// once, or 0 if the Config has a Scheduler that is not a *scheduler.Pool.
	BusyWorkers int
	Workers     int
	// Calls has the five calls of Handle that have been running longest, longest first.
	Calls []Call
	// Failures has the ten latest calls of Handle that failed, latest first.
	// Recovered means that a call has succeeded since the latest.
	Failures  []Failure
	Recovered bool
	// MaxAllowedLag is the property of that name. Unless it is 0, a handler is behind
	// if Lag is greater, and stuck if a call has been running for longer.
	MaxAllowedLag time.Duration
	// CatchUpKeys is for how many keys the handler keeps the last event while it is
	// disabled. If it is 0, a disabled handler skips events.
	CatchUpKeys int
	// Redelivered means that events which are left unfinished are read again, as Kafka's are.
	Redelivered bool
	// Source is zero unless the handler is a Kafka consumer's.
	Source SourceStatus
}

// A SourceStatus says what keeps events from reaching a handler that reads from a broker.
type SourceStatus struct {
	// NoBrokerSince is when a broker last answered, if every attempt to reach one has
	// failed since then. Otherwise it is zero. One lost connection sets it for a moment.
	NoBrokerSince time.Time
	// DecodeErr is the latest error from decoding, if no record can be decoded: either
	// none has been yet, or the last ten could not be. Ignored records do not count.
	DecodeErr error
	// Err is why the consumer has stopped, or is stopping, by itself.
	Err error
}

// A State is the stage of its life that a handler is in.
type State int

const (
	// Running means that the handler accepts events and handles them.
	Running State = iota + 1
	// Disabled means that it accepts events, but has been switched off.
	Disabled
	// Draining means that it is being shut down, and some event has no outcome yet.
	Draining
	// Stopped means that it has been shut down, and every event has its outcome.
	Stopped
)

func (s State) String() string {
	if s < Running || s > Stopped {
		return "State(" + strconv.Itoa(int(s)) + ")"
	}
	return [...]string{"running", "disabled", "draining", "stopped"}[s-Running]
}

// A Call describes a call of Handle that is still running.
type Call struct {
	Event string
	// Attempt is 1 for an event's first call.
	Attempt int
	// Duration is how long the call has been running.
	Duration time.Duration
}

// A Failure describes a call of Handle that returned an error or panicked.
type Failure struct {
	Event string
	// Attempt is 1 for an event's first call.
	Attempt int
	// Final means that there is no retry and no revisit, so that the event has Failed.
	Final bool
	Err   error
	// Time is when the call ended, and Age is how long ago that was, by the handler's clock.
	Time time.Time
	Age  time.Duration
}
