package handler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	"github.com/sluice/sluice/scheduler"
)

// Config describes a handler of events of type E. PartitionKey and Handle are
// required. Every function may be called from any goroutine, and no panic in one
// ends the handler.
type Config[E any] struct {
	// Name is the handler's name in logs, metrics and the [DisablingService]. The
	// default is "handler".
	Name string
	// PartitionKey groups the events that must be handled one at a time. If it or
	// DebounceKey panics, that event is refused.
	PartitionKey func(E) string
	// DebounceKey groups, within a partition, the events of which only the last in
	// a burst matters. If nil, it is the partition key.
	DebounceKey func(E) string
	// Handle does the work, and may block. An error or a panic is a failed attempt.
	// Its context ends only if the event is abandoned.
	Handle func(context.Context, E) error
	// OnOutcome, if set, is called once for each accepted event. It must be quick,
	// and must not wait on the handler. It may run inside Emit, TryEmit, Shutdown or
	// Enable, so their callers must hold no lock that it takes.
	OnOutcome func(context.Context, Result[E])
	// Properties are copied. If nil, they are [DefaultProperties].
	Properties *Properties
	// Scheduler is where Handle runs. If nil, it is a pool of the handler's own,
	// sized by Properties.WorkersPerCore.
	Scheduler scheduler.Scheduler
	// Logger gets the handler's log. If nil, it is [slog.Default].
	Logger *slog.Logger
	// Disabling, if set, can switch the handler off and on by its Name.
	Disabling *DisablingService
	// LogIdentifier names an event in logs and errors. If nil, its keys do.
	LogIdentifier func(E) string
	// Timestamp is when an event happened, which its lag is counted from. If nil,
	// or if it gives the zero time, that is when the event was emitted.
	Timestamp func(E) time.Time
}

func (c *Config[E]) validate() error {
	var errs []error
	if c.PartitionKey == nil {
		errs = append(errs, errors.New("Config.PartitionKey must not be nil"))
	}
	if c.Handle == nil {
		errs = append(errs, errors.New("Config.Handle must not be nil"))
	}
	if p := c.Properties; p.BufferSize == 0 && p.MaxPending == 0 {
		errs = append(errs, errors.New("Config.Properties must start from DefaultProperties(), as a zero field means zero"))
	}
	if err := errors.Join(append(errs, c.Properties.Validate())...); err != nil {
		return fmt.Errorf("handler %q: %w", c.Name, err)
	}
	return nil
}

// An Outcome is what became of an accepted event.
type Outcome int

// The outcomes. Every accepted event has exactly one.
const (
	// Handled means that Handle succeeded.
	Handled Outcome = iota + 1
	// Superseded means that a newer event with the same keys took its place.
	Superseded
	// Skipped means that the handler was disabled when its turn came.
	Skipped
	// Failed means that every attempt failed.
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
