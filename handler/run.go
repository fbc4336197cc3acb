package handler

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/sink"
)

// A run is one subscription to a Pipeline. It wires the parts to the stages in flow.go,
// gives events their outcomes, and ends the whole.
type run struct {
	*core
	ctx        context.Context //nolint:containedctx // It is the subscription's.
	clock      clock
	log        logger
	hooks      hooks
	background scheduler.Scheduler
	aborted    *sink.Sink[*event] // failing it fails the pipeline
	onEnd      []func()

	livePartitions, liveDebounceKeys atomic.Int64

	// These need the core's lock.
	gate      gate
	tracker   tracker
	calls     runningCalls
	slowCalls alarm
	ending    ending
}

func newRun(ctx context.Context, c *core) *run {
	r := &run{
		core:       c,
		ctx:        ctx,
		clock:      newClock(ctx),
		background: scheduler.NewBounded(math.MaxInt), // A request to a source may block.
		aborted:    sink.NewUnicast[*event](1),
		tracker:    newTracker(&c.props, &c.stats),
		ending:     ending{done: make(chan struct{})},
	}
	r.gate.run, r.gate.delivering = r, true // The gate does nothing until it has been opened.
	r.log = logger{
		ctx: ctx, logbook: &c.logbook, beforeUserCode: r.gate.turn.end,
		onGoexit: sync.OnceFunc(func() { r.inBackground(r.abortAfterGoexit) }),
	}
	r.hooks = hooks{ctx, &c.user, &r.log}
	r.slowCalls = alarm{ctx: ctx, ring: func() { warnOfSlowCalls(r) }}
	return r
}

// start returns the Flux of the run, whose end abandons all that is pending.
func (r *run) start(accepted flux.Flux[*event]) flux.Flux[*event] {
	stages, cancelCalls := context.WithCancel(r.ctx) //nolint:gosec // It is called through onEnd.
	r.onEnd = []func(){cancelCalls, r.toggle.onEnable.add(r.gate.catchUp)}
	r.log.open()
	cores := coresOf(r.ctx)
	r.mu.Lock()
	r.runs, r.cores = append(r.runs, r), cores
	r.mu.Unlock()
	return r.createFlux(accepted).Transform(
		withContext[*event](func(context.Context) context.Context { return stages }),
		operators.TakeUntilOther[*event](r.aborted.Flux()),
		operators.DoOnError[*event](r.end),
		operators.DoOnComplete[*event](func() { r.end(ErrClosed) }),
		operators.DoFinally[*event](func(operators.Ending) { r.end(whyCancelled(r.ctx)) }),
	)
}

func (r *run) inBackground(task func(context.Context)) {
	_ = r.background.Schedule(r.ctx, task) // It has no cap, so it refuses nothing.
}

func (r *run) refuse(e *event, err error) error {
	r.mu.Lock()
	r.stats.Refused++
	r.mu.Unlock()
	r.log.about(e, slog.LevelWarn, "refused event", errorAttr(err))
	return err
}

// supersede is the Merge function of the debounce.
func (r *run) supersede(old, next *event) *event {
	r.mu.Lock()
	reusable := !old.pinned
	first := r.finishAndUnlock(old, result{outcome: Superseded, replacement: next})
	old.group.release()
	if first && reusable {
		r.recycle(old)
	}
	return next
}

// finishAndUnlock gives e its outcome and reports it. It returns false, and reports
// nothing, if e already has one.
func (r *run) finishAndUnlock(e *event, res result) (first bool) {
	first = r.tracker.recordOutcome(e, res.outcome)
	if r.tracker.pending.oldest == nil {
		r.slowCalls.stop()
	}
	if !first || r.user.onOutcome == nil {
		r.gate.resumeAndUnlock()
		return first
	}
	r.ending.busy++
	defer r.workDone()
	r.gate.resumeAndUnlock()
	r.hooks.report(e, res)
	return true
}

// workDone undoes one increment of ending.busy.
func (r *run) workDone() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ending.workDone() {
		r.slowCalls.stop()
		r.runs = slices.DeleteFunc(r.runs, func(other *run) bool { return other == r })
	}
}

// end abandons every pending event, but for those that are in a call: each of these
// is reported when its call returns. Only the first cause counts.
func (r *run) end(cause error) {
	r.mu.Lock()
	if r.ending.cause != nil {
		r.mu.Unlock()
		return
	}
	r.ending.cause = cause
	r.ending.busy++
	r.gate.closeLocked()
	r.gate.stopped = true
	abandoned, deadlines := r.tracker.abandon(), r.calls.deadlines()
	r.mu.Unlock()

	// Calls are cancelled before any hook runs, since it may need something that a call holds.
	for _, fn := range r.onEnd {
		fn()
	}
	for _, d := range deadlines {
		d.end(context.Canceled)
	}
	defer r.reportAbandoned(abandoned, cause) // It is deferred in case the logger calls runtime.Goexit.
	r.log.close()
	if len(abandoned) > 0 {
		r.log.write(slog.LevelWarn, "abandoned events", slog.Int("count", len(abandoned)), errorAttr(cause))
	}
}

func (r *run) reportAbandoned(events []*event, cause error) {
	if r.user.onOutcome == nil {
		events = nil
	}
	defer func() {
		if len(events) > 0 { // The hook called runtime.Goexit, so another goroutine reports the rest.
			r.inBackground(func(context.Context) { r.reportAbandoned(events, cause) })
		} else {
			r.workDone()
		}
	}()
	neverCalled := r.abandonedError(cause, nil)
	for len(events) > 0 {
		e, err := events[0], neverCalled
		if events = events[1:]; e.attempts != nil && e.attempts.lastErr != nil {
			err = r.abandonedError(cause, e.attempts.lastErr)
		}
		r.hooks.report(e, result{outcome: Abandoned, err: err})
	}
}

// abort ends the run, and then fails its pipeline, which cancels every stage.
func (r *run) abort(cause error) {
	defer r.aborted.Fail(cause)
	r.end(cause)
}

var errHookGoexit = errors.New("a hook or the logger ended its goroutine with runtime.Goexit")

// abortAfterGoexit stops the handler, since the stages that the goroutine was in will
// never finish what they were doing.
func (r *run) abortAfterGoexit(context.Context) {
	defer r.abort(errHookGoexit)
	r.log.write(slog.LevelError, "handler stopped", errorAttr(errHookGoexit))
}
