package handler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/sluice/sluice/scheduler"
)

// Config describes a handler of events of type E. It needs PartitionKey, and Handle
// or HandleBatch. Every function may be called from any goroutine, and no panic in one
// ends the handler. If a hook or the logger calls runtime.Goexit, as t.Fatal does, the
// handler logs an error, abandons what is pending and stops.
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
	// While it runs, its context ends only at the AttemptTimeout, or if the event is
	// abandoned. [Permanent] and [RetryAfter] change how an error is retried.
	Handle func(context.Context, E) error
	// HandleBatch is for bulk requests, in place of Handle. A free worker gives it up to
	// MaxBatch of the events that are ready, and never waits for more. They are from
	// different partitions, and from one subscription. A [BatchError] says which have
	// failed, and any other error, or a panic, is that of them all. Retries and outcomes are
	// for each event, as with Handle. It cannot be used with Context.
	HandleBatch func(ctx context.Context, events []E) error
	// Priority, if set, orders the events that wait for a worker: higher goes first, so a
	// low one can wait for ever. It never reorders a partition. A key has the highest
	// priority among the events of its burst, and so has an older one that is waiting for a
	// worker. It is called once, with the key functions. With it, QueueCap does not apply.
	Priority func(E) int
	// Context, if set, makes the context for each call of Handle, to carry a trace or
	// a tenant across from Emit. It must derive its result from ctx, which has the
	// call's deadline and cancellation.
	//
	// emitted has the values, but not the cancellation, of the context that came with
	// the event: that of Emit or PublishContext, or of the subscription to CreateFlux.
	// After TryEmit or Publish it is empty. A panic is a failed attempt.
	Context func(ctx, emitted context.Context) context.Context
	// OnOutcome, if set, is called once for each accepted event. It should be quick,
	// and must not wait on the handler. Emit, TryEmit and Shutdown may wait for it, so their
	// callers must hold no lock that it takes. Superseded events are reported one after
	// another, and perhaps later than the events that took their places.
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
	// LogIdentifier names an event in logs, errors and the [Status]. If nil, its keys
	// do. It may be called while Handle has the same event, and so may Timestamp.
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
	switch {
	case c.Handle == nil && c.HandleBatch == nil:
		errs = append(errs, errors.New("Config.Handle must not be nil, unless there is a Config.HandleBatch"))
	case c.Handle != nil && c.HandleBatch != nil:
		errs = append(errs, errors.New("Config.Handle and Config.HandleBatch must not both be set"))
	}
	if c.HandleBatch != nil && c.Context != nil {
		errs = append(errs, errors.New("Config.Context cannot be used with Config.HandleBatch, as a call has many events"))
	}
	if c.HandleBatch != nil && c.Properties.MaxBatch == 0 {
		errs = append(errs, errors.New("Properties.MaxBatch must be positive with Config.HandleBatch, got 0"))
	}
	if p := c.Properties; p.BufferSize == 0 && p.MaxPending == 0 {
		errs = append(errs, errors.New("Config.Properties must start from DefaultProperties(), as a zero field means zero"))
	}
	if err := errors.Join(append(errs, c.Properties.Validate())...); err != nil {
		return fmt.Errorf("handler %q: %w", c.Name, err)
	}
	return nil
}
