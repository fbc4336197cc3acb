package handler

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
)

// This file is where the type of the user's events ends. The stages behind it are
// not generic, so that they are compiled once, and not again in every program for
// every type of event.

// functions are those of a Config, made to take our events. An optional one that
// is missing there is nil here.
type functions struct {
	handle        func(context.Context, *event) error
	onOutcome     func(context.Context, verdict)
	logIdentifier func(*event) string
	timestamp     func(*event) time.Time
	clear         func(*event)
}

func (c *Config[E]) functions() functions {
	f := functions{
		handle: func(ctx context.Context, e *event) error { return c.Handle(ctx, *valueOf[E](e)) },
		clear:  func(e *event) { *valueOf[E](e) = *new(E) },
	}
	if c.OnOutcome != nil {
		f.onOutcome = func(ctx context.Context, v verdict) {
			result := Result[E]{Event: *valueOf[E](v.event), Outcome: v.outcome, Err: v.err, Attempts: v.attempts, Lag: v.lag}
			if v.replacement != nil {
				result.Replacement = *valueOf[E](v.replacement)
			}
			c.OnOutcome(ctx, result)
		}
	}
	if c.LogIdentifier != nil {
		f.logIdentifier = func(e *event) string { return c.LogIdentifier(*valueOf[E](e)) }
	}
	if c.Timestamp != nil {
		f.timestamp = func(e *event) time.Time { return c.Timestamp(*valueOf[E](e)) }
	}
	return f
}

func valueOf[E any](e *event) *E { return e.value.(*E) }

// newEvent works out both keys once, where a panic can still refuse the event.
func (p *Pipeline[E]) newEvent(r *run, value E) (*event, error) {
	e, _ := r.spares.Get().(*event)
	if e == nil {
		together := &struct {
			event event
			value E
		}{}
		e = &together.event
		e.value = &together.value
	}
	*valueOf[E](e), e.emitted = value, r.elapsed()
	if err := p.setKeys(e, value); err != nil {
		return nil, r.refuse(e, fmt.Errorf("handler %q: a key function failed: %w", r.name, err))
	}
	return e, nil
}

func (p *Pipeline[E]) setKeys(e *event, value E) (err error) {
	defer flux.Recover(&err)
	e.keys.partition = p.cfg.PartitionKey(value)
	if e.keys.debounce = e.keys.partition; p.cfg.DebounceKey != nil {
		e.keys.debounce = p.cfg.DebounceKey(value)
	}
	return nil
}

// wrap makes events of a user's Flux. One that is refused has been logged.
func (p *Pipeline[E]) wrap(r *run, source flux.Flux[E]) flux.Flux[*event] {
	return flux.Pipe2(source,
		operators.OnErrorStop[E](),
		operators.Handle(func(value E, out *operators.SynchronousSink[*event]) {
			if e, err := p.newEvent(r, value); err == nil {
				e.progress.Or(letGoOf)
				out.Next(e)
			} else {
				flux.Discard(r.ctx, value)
			}
		}),
	)
}

// unwrap ends the journey of an event that the ledger does not follow.
func unwrap[E any](e *event) E {
	e.group.release()
	return *valueOf[E](e)
}
