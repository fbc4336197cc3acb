package handler

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler/internal/keys"
	"github.com/sluice/sluice/operators"
)

// This file is where the type of the user's events ends. The stages behind it are
// not generic, so that they are compiled once, and not again in every program for
// every type of event.

// functions are those of a Config, made to take our events. An optional one that
// is missing there is nil here.
type functions struct {
	handle        func(context.Context, *event) error
	handleBatch   func(context.Context, []*event) error
	onOutcome     func(context.Context, *event, result)
	logIdentifier func(*event) string
	timestamp     func(*event) time.Time
	clear         func(*event)
}

func (c *Config[E]) functions() functions {
	f := functions{handle: c.handle, clear: func(e *event) { *valueOf[E](e) = *new(E) }}
	if c.HandleBatch != nil {
		f.handleBatch = c.handleBatch
	}
	if c.Context != nil {
		f.clear = func(e *event) { *e.Value.(*valueWithContext[E]) = valueWithContext[E]{} }
	}
	if c.OnOutcome != nil {
		f.onOutcome = func(ctx context.Context, e *event, res result) { c.OnOutcome(ctx, resultOf[E](e, res)) }
	}
	if c.LogIdentifier != nil {
		f.logIdentifier = func(e *event) string { return c.LogIdentifier(*valueOf[E](e)) }
	}
	if c.Timestamp != nil {
		f.timestamp = func(e *event) time.Time { return c.Timestamp(*valueOf[E](e)) }
	}
	return f
}

func (c *Config[E]) handle(ctx context.Context, e *event) (err error) {
	defer flux.Recover(&err)
	if c.Context != nil {
		if ctx = c.Context(ctx, context.WithoutCancel(e.Value.(*valueWithContext[E]).emitted)); ctx == nil {
			return errors.New("Config.Context returned nil")
		}
	}
	return c.Handle(ctx, *valueOf[E](e))
}

func (c *Config[E]) handleBatch(ctx context.Context, events []*event) (err error) {
	defer flux.Recover(&err)
	values := make([]E, len(events))
	for i, e := range events {
		values[i] = *valueOf[E](e)
	}
	return c.HandleBatch(ctx, values)
}

func resultOf[E any](e *event, res result) Result[E] {
	typed := Result[E]{Event: *valueOf[E](e), Outcome: res.outcome, Err: res.err}
	if e.Attempts != nil {
		typed.Attempts, typed.Lag = e.Attempts.Count, e.Attempts.Lag
	}
	if res.replacement != nil {
		typed.Replacement = *valueOf[E](res.replacement)
	}
	return typed
}

// valueWithContext takes the place of a plain E if there is a Config.Context, so that
// other handlers do not pay for the field.
type valueWithContext[E any] struct {
	value   E
	emitted context.Context //nolint:containedctx // It is an argument kept for later.
}

func valueOf[E any](e *event) *E {
	if value, plain := e.Value.(*E); plain {
		return value
	}
	return &e.Value.(*valueWithContext[E]).value
}

// setValue stores value in e. If e is nil, it makes an event, with one allocation for both.
func setValue[V any](e *event, value V) *event {
	if e == nil {
		together := &struct {
			event event
			value V
		}{}
		e = &together.event
		e.Value = &together.value
	}
	*e.Value.(*V) = value
	return e
}

// newEvent works out both keys and the priority once, where a panic can still refuse the event.
func (p *Pipeline[E]) newEvent(emitted context.Context, r *run, value E) (*event, error) {
	e, _ := r.spares.Get().(*event)
	if p.cfg.Context == nil {
		e = setValue(e, value)
	} else {
		e = setValue(e, valueWithContext[E]{value, emitted})
	}
	if err := p.setKeys(e, value); err != nil {
		return nil, r.refuse(e, fmt.Errorf("handler %q: a key function failed: %w", r.name, err))
	}
	if r.prioritised { // An older event of its key must go first, so it must not be left waiting.
		r.line.Raise(e.Keys, e.Priority)
	}
	e.Emitted = r.clock.Elapsed() // Last, or a slow key function would use up the quiet period.
	return e, nil
}

func (p *Pipeline[E]) setKeys(e *event, value E) (err error) {
	defer flux.Recover(&err)
	e.Keys.Partition = p.cfg.PartitionKey(value)
	if e.Keys.Debounce = e.Keys.Partition; p.cfg.DebounceKey != nil {
		e.Keys.Debounce = p.cfg.DebounceKey(value)
	}
	if p.cfg.Priority != nil {
		e.Priority = p.cfg.Priority(value)
	}
	return nil
}

// wrap makes events of a user's Flux. One that is refused has been logged.
func (p *Pipeline[E]) wrap(r *run, source flux.Flux[E]) flux.Flux[*event] {
	return flux.Pipe2(source,
		operators.OnErrorStop[E](),
		operators.Handle(func(value E, out *operators.SynchronousSink[*event]) {
			if e, err := p.newEvent(r.ctx, r, value); err == nil {
				out.Next(e)
			} else {
				flux.Discard(r.ctx, value)
			}
		}),
	)
}

// unwrap ends the journey of an event that the ledger does not follow.
func unwrap[E any](e *event) E {
	keys.Release(e.Holds)
	return *valueOf[E](e)
}
