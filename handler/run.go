package handler

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
)

// A run is one subscription to a Pipeline.
type run struct {
	*core
	ctx   context.Context //nolint:containedctx // It has the clock, and lasts as long as the run.
	began time.Time

	gatekeeper scheduler.Scheduler // lets in a backlog

	live [2]atomic.Int64 // groups, by kind

	// Under the core's lock.
	ledger ledger
	intake intake
	shelf  shelf
}

func (c *core) newRun(ctx context.Context) *run {
	r := &run{core: c, ctx: ctx, began: scheduler.Now(ctx), gatekeeper: scheduler.NewBounded(1)}
	r.ledger.closed = make(chan struct{})
	return r
}

// start returns the Flux of the run, whose end abandons all that is pending.
func (r *run) start(source flux.Flux[*event]) flux.Flux[*event] {
	r.logStart()
	r.mu.Lock()
	r.runs[r] = struct{}{}
	r.mu.Unlock()
	// Abandoned events are reported only once running calls have been cancelled,
	// since a hook may need something that such a call holds.
	return r.createFlux(source).Transform(
		operators.DoOnError[*event](r.end),
		operators.DoOnTerminate[*event](func() { r.end(ErrClosed); r.reportAbandoned() }),
		operators.DoOnCancel[*event](func() { r.end(r.whyCancelled()) }),
		operators.DoFinally[*event](func(operators.Ending) { r.reportAbandoned() }),
	)
}

// startForSubscriber is start for a user's subscriber, which no worker waits for.
func (r *run) startForSubscriber(source flux.Flux[*event]) flux.Flux[*event] {
	return r.start(source).Transform(operators.PublishOn[*event](scheduler.NewBounded(1)))
}

func (r *run) whyCancelled() error {
	if cause := context.Cause(r.ctx); cause != nil {
		return cause
	}
	return context.Canceled
}

// recycle saves allocating an event for each one that is superseded, which under
// load is nearly all. When catching up, a list of kept events may still have it.
func (r *run) recycle(e *event) {
	if e.has(letGoOf) && r.props.CatchUpKeys == 0 {
		r.user.clear(e)
		*e = event{value: e.value}
		r.spares.Put(e)
	}
}

// arrival starts a quiet period when its event was emitted, however late a rail
// subscribes to the partition. One that was buffered waits in full, as newer events
// of its key may be behind it.
func (r *run) arrival(e *event) time.Time {
	if e.buffered {
		return time.Time{}
	}
	return r.began.Add(e.emitted)
}

func (r *run) elapsed() time.Duration { return scheduler.Since(r.ctx, r.began) }

// protect calls a user's hook, and logs its panic.
func (r *run) protect(hook string, call func()) {
	if err := try(call); err != nil {
		r.logPanic(hook, err)
	}
}

func try(call func()) (err error) {
	defer flux.Recover(&err)
	call()
	return nil
}
