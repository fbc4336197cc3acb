package handler

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
)

// A run is one subscription to a Pipeline.
type run[E any] struct {
	*Pipeline[E]
	ctx   context.Context //nolint:containedctx // It has the clock, and lasts as long as the run.
	began time.Time

	gatekeeper scheduler.Scheduler // lets in a backlog

	live [2]atomic.Int64 // groups, by kind

	// Under the Pipeline's lock.
	ledger ledger[E]
	intake intake
	shelf  shelf[E]
}

func (p *Pipeline[E]) newRun(ctx context.Context) *run[E] {
	r := &run[E]{Pipeline: p, ctx: ctx, began: scheduler.Now(ctx), gatekeeper: scheduler.NewBounded(1)}
	r.ledger.closed = make(chan struct{})
	return r
}

// start returns the Flux of the run, whose end abandons all that is pending.
func (r *run[E]) start(source flux.Flux[*event[E]]) flux.Flux[*event[E]] {
	r.logStart()
	r.mu.Lock()
	r.runs[r] = struct{}{}
	r.mu.Unlock()
	// Abandoned events are reported only once running calls have been cancelled,
	// since a hook may need something that such a call holds.
	return r.createFlux(source).Transform(
		operators.DoOnError[*event[E]](r.end),
		operators.DoOnTerminate[*event[E]](func() { r.end(ErrClosed); r.reportAbandoned() }),
		operators.DoOnCancel[*event[E]](func() { r.end(r.whyCancelled()) }),
		operators.DoFinally[*event[E]](func(operators.Ending) { r.reportAbandoned() }),
	)
}

func (r *run[E]) whyCancelled() error {
	if cause := context.Cause(r.ctx); cause != nil {
		return cause
	}
	return context.Canceled
}

// newEvent works out both keys once, where a panic can still refuse the event.
func (r *run[E]) newEvent(value E) (*event[E], error) {
	e, _ := r.spares.Get().(*event[E])
	if e == nil {
		e = &event[E]{}
	}
	e.value, e.emitted = value, r.elapsed()
	if err := r.setKeys(e); err != nil {
		return nil, r.refuse(e, fmt.Errorf("handler %q: a key function failed: %w", r.cfg.Name, err))
	}
	return e, nil
}

// recycle saves allocating an event for each one that is superseded, which under
// load is nearly all. When catching up, a list of kept events may still have it.
func (r *run[E]) recycle(e *event[E]) {
	if e.has(letGoOf) && r.props.CatchUpKeys == 0 {
		*e = event[E]{}
		r.spares.Put(e)
	}
}

func (r *run[E]) setKeys(e *event[E]) (err error) {
	defer flux.Recover(&err)
	e.keys.partition = r.cfg.PartitionKey(e.value)
	if e.keys.debounce = e.keys.partition; r.cfg.DebounceKey != nil {
		e.keys.debounce = r.cfg.DebounceKey(e.value)
	}
	return nil
}

// wrap makes events of a user's Flux. One that is refused has been logged.
func (r *run[E]) wrap(source flux.Flux[E]) flux.Flux[*event[E]] {
	return flux.Pipe2(source,
		operators.OnErrorStop[E](),
		operators.Handle(func(value E, out *operators.SynchronousSink[*event[E]]) {
			if e, err := r.newEvent(value); err == nil {
				e.progress.Or(letGoOf)
				out.Next(e)
			} else {
				flux.Discard(r.ctx, value)
			}
		}),
	)
}

// arrival starts a quiet period when its event was emitted, however late a rail
// subscribes to the partition. One that was buffered waits in full, as newer events
// of its key may be behind it.
func (r *run[E]) arrival(e *event[E]) time.Time {
	if e.buffered {
		return time.Time{}
	}
	return r.began.Add(e.emitted)
}

func (r *run[E]) elapsed() time.Duration { return scheduler.Since(r.ctx, r.began) }

// protect calls a user's hook, and logs its panic.
func (r *run[E]) protect(hook string, call func()) {
	if err := try(call); err != nil {
		r.logPanic(hook, err)
	}
}

func try(call func()) (err error) {
	defer flux.Recover(&err)
	call()
	return nil
}
