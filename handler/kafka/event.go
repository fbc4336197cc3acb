package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/operators"
)

// An event is a user's event, with the record that it came from.
type event[E any] struct {
	*delivery
	value                     E
	partitionKey, debounceKey string
	priority                  int
}

// handlerConfig is the user's, for events that carry their records. A function that
// the user left out stays out, so that the handler's defaults and errors apply.
func (c *Consumer[E]) handlerConfig() handler.Config[*event[E]] {
	user := c.cfg.Handler
	cfg := handler.Config[*event[E]]{
		Name:       user.Name,
		OnOutcome:  c.onOutcome,
		Properties: c.cfg.properties(),
		Scheduler:  user.Scheduler,
		Logger:     user.Logger,
		Disabling:  user.Disabling,
		Timestamp:  func(e *event[E]) time.Time { return e.record.Timestamp },
	}
	if user.PartitionKey != nil {
		cfg.PartitionKey = func(e *event[E]) string { return e.partitionKey }
	}
	if user.DebounceKey != nil {
		cfg.DebounceKey = func(e *event[E]) string { return e.debounceKey }
	}
	if user.Handle != nil {
		cfg.Handle = c.handle
	}
	if user.HandleBatch != nil {
		cfg.HandleBatch, cfg.Context = c.handleBatch, user.Context // The handler refuses the two together.
	}
	if user.Priority != nil {
		cfg.Priority = func(e *event[E]) int { return e.priority }
	}
	if user.LogIdentifier != nil {
		cfg.LogIdentifier = func(e *event[E]) string { return user.LogIdentifier(e.value) }
	}
	if user.Timestamp != nil {
		cfg.Timestamp = func(e *event[E]) time.Time { return user.Timestamp(e.value) }
	}
	return cfg
}

func (c *Consumer[E]) handleBatch(ctx context.Context, events []*event[E]) error {
	values := make([]E, len(events))
	for i, e := range events {
		values[i] = e.value
	}
	return c.cfg.Handler.HandleBatch(ctx, values)
}

func (c *Consumer[E]) decode(d *delivery, out *operators.SynchronousSink[*event[E]]) {
	e := &event[E]{delivery: d}
	switch err := c.fill(e); {
	case err == nil:
		d.setKey(e.partitionKey)
		c.decoding.note(nil)
		out.Next(e)
	case errors.Is(err, ErrIgnore):
		d.settle()
	default:
		d.setKeyUnknown()
		c.decoding.note(err)
		c.member.Logger.Error("could not decode record", "record", d.String(), "error", err)
		c.failed(deadLetter{delivery: d, reason: "undecodable", cause: err})
	}
}

// fill works out the keys too, as the handler would refuse an event whose key
// function panics, and give it no outcome.
func (c *Consumer[E]) fill(e *event[E]) (err error) {
	defer flux.Recover(&err)
	if e.value, err = c.cfg.Decode(e.record); err != nil {
		return err
	}
	e.partitionKey = c.cfg.Handler.PartitionKey(e.value)
	if key := c.cfg.Handler.DebounceKey; key != nil {
		e.debounceKey = key(e.value)
	}
	if priority := c.cfg.Handler.Priority; priority != nil {
		e.priority = priority(e.value)
	}
	return nil
}

// onOutcome tells the user first, so that no commit is ahead of their hook.
func (c *Consumer[E]) onOutcome(ctx context.Context, result handler.Result[*event[E]]) {
	defer c.account(result)
	hook := c.cfg.Handler.OnOutcome
	if hook == nil {
		return
	}
	told := handler.Result[E]{
		Event: result.Event.value, Outcome: result.Outcome, Err: result.Err, Attempts: result.Attempts, Lag: result.Lag,
	}
	if result.Replacement != nil {
		told.Replacement = result.Replacement.value
	}
	hook(ctx, told)
}

func (c *Consumer[E]) account(result handler.Result[*event[E]]) {
	switch e, outcome := result.Event, result.Outcome; {
	case outcome == handler.Handled, outcome == handler.Skipped && c.cfg.SkipWhileDisabled:
		e.settle()
	case outcome == handler.Superseded:
		e.supersede(result.Replacement.delivery)
	case outcome == handler.Failed:
		c.failed(deadLetter{delivery: e.delivery, reason: "failed", cause: result.Err, attempts: result.Attempts})
	default: // Abandoned, or kept by a disabled handler until its partition went.
		e.release()
	}
}

func (c *Consumer[E]) failed(letter deadLetter) {
	switch c.cfg.OnFailure {
	case Skip:
		letter.settle()
		c.member.Logger.Warn("skipped record", "record", letter.String(), "reason", letter.reason)
	case Stop:
		c.stopAt(letter.delivery, letter.cause)
	default:
		c.queueDeadLetter(letter)
	}
}

// stopAt stops the consumer short of d, unless that is now another member's to read.
// The cause is noted first, or a Shutdown that waits for d could return without it.
func (c *Consumer[E]) stopAt(d *delivery, cause error) {
	if !d.partition.dropped() {
		c.member.fail(fmt.Errorf("stopped at %v: %w", d, cause))
	}
	d.release()
}
