package handler

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"slices"
	"sync"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler/internal/clock"
	"github.com/sluice/sluice/handler/internal/gate"
	"github.com/sluice/sluice/handler/internal/journal"
	"github.com/sluice/sluice/handler/internal/keys"
	"github.com/sluice/sluice/handler/internal/ledger"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/sink"
)

// A run is one subscription to a Pipeline. It wires the parts to the stages in flow.go,
// gives events their outcomes, and ends the whole.
type run struct {
	*core
	ctx        context.Context //nolint:containedctx // It is the subscription's.
	clock      clock.Clock
	log        journal.Journal
	hooks      hooks
	background scheduler.Scheduler
	aborted    *sink.Sink[*event] // failing it fails the pipeline
	onEnd      []func()

	partitions, debounceKeys keys.Kind

	// These need the core's lock.
	gate      *gate.Gate
	ledger    ledger.Ledger
	calls     ledger.RunningCalls
	slowCalls clock.Alarm
	ending    ledger.Ending
}

func newRun(ctx context.Context, c *core, limitPerPartition int) *run {
	limits := ledger.Limits{
		MaxPending: c.props.MaxPending, MaxPendingPerPartition: limitPerPartition,
		QueueCap: c.props.QueueCap, BufferSize: c.props.BufferSize, CatchUpKeys: c.props.CatchUpKeys,
	}
	r := &run{
		core:       c,
		ctx:        ctx,
		clock:      clock.New(ctx),
		background: scheduler.NewBounded(math.MaxInt), // A request to a source may block.
		aborted:    sink.NewUnicast[*event](1),
		ledger:     ledger.New(limits, &c.counts),
		ending:     ledger.Ending{Done: make(chan struct{})},
	}
	r.gate = gate.New(gate.Config{
		Lock: &c.mu, Ledger: &r.ledger, Ending: &r.ending, BufferSize: c.props.BufferSize, InBackground: r.inBackground,
		SupersedeAndUnlock: func(old, next *event) { r.finishAndUnlock(old, result{outcome: Superseded, replacement: next}) },
		AbandonAndUnlock: func(e *event) {
			r.finishAndUnlock(e, result{outcome: Abandoned, err: r.abandonedError(r.ending.Cause, nil)})
		},
	})
	r.log = journal.New(ctx, &c.logbook, r.gate.EndTurn, sync.OnceFunc(func() { r.inBackground(r.abortAfterGoexit) }))
	r.partitions, r.debounceKeys = keys.Kind{Name: "partition", Log: &r.log}, keys.Kind{Name: "debounce", Log: &r.log}
	r.hooks = hooks{ctx, &c.user, &r.log}
	r.slowCalls = clock.NewAlarm(ctx, func() { warnOfSlowCalls(r) })
	return r
}

// start returns the Flux of the run, whose end abandons all that is pending.
func (r *run) start(accepted flux.Flux[*event]) flux.Flux[*event] {
	stages, cancelCalls := context.WithCancel(r.ctx) //nolint:gosec // It is called through onEnd.
	r.onEnd = []func(){cancelCalls, r.toggle.onEnable.add(r.gate.CatchUp)}
	r.log.Open()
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
	r.refused++
	r.mu.Unlock()
	r.log.About(e, slog.LevelWarn, "refused event", journal.ErrorAttr(err))
	return err
}

// supersede is the Merge function of the debounce.
func (r *run) supersede(old, next *event) *event {
	r.mu.Lock()
	reusable := !old.Pinned
	first := r.finishAndUnlock(old, result{outcome: Superseded, replacement: next})
	old.Group.Release()
	if first && reusable {
		r.recycle(old)
	}
	return next
}

// finishAndUnlock gives e its outcome and reports it. It returns false, and reports
// nothing, if e already has one.
func (r *run) finishAndUnlock(e *event, res result) (first bool) {
	first = r.ledger.RecordOutcome(e, ledger.Outcome(res.outcome))
	if r.ledger.Oldest() == nil {
		r.slowCalls.Stop()
	}
	if !first || r.user.onOutcome == nil {
		r.gate.ResumeAndUnlock()
		return first
	}
	r.ending.Busy++
	defer r.workDone()
	r.gate.ResumeAndUnlock()
	r.hooks.report(e, res)
	return true
}

// workDone undoes one increment of ending.busy.
func (r *run) workDone() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ending.WorkDone() {
		r.slowCalls.Stop()
		r.runs = slices.DeleteFunc(r.runs, func(other *run) bool { return other == r })
	}
}

// end abandons every pending event, but for those that are in a call: each of these
// is reported when its call returns. Only the first cause counts.
func (r *run) end(cause error) {
	r.mu.Lock()
	if r.ending.Cause != nil {
		r.mu.Unlock()
		return
	}
	r.ending.Cause = cause
	r.ending.Busy++
	r.gate.StopLocked()
	abandoned, deadlines := r.ledger.Abandon(), r.calls.Deadlines()
	r.mu.Unlock()

	// Calls are cancelled before any hook runs, since it may need a lock that a call has.
	for _, fn := range r.onEnd {
		fn()
	}
	for _, d := range deadlines {
		d.End(context.Canceled)
	}
	defer r.reportAbandoned(abandoned, cause) // It is deferred in case the logger calls runtime.Goexit.
	r.log.Close()
	if len(abandoned) > 0 {
		r.log.Write(slog.LevelWarn, "abandoned events", slog.Int("count", len(abandoned)), journal.ErrorAttr(cause))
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
		if events = events[1:]; e.Attempts != nil && e.Attempts.LastErr != nil {
			err = r.abandonedError(cause, e.Attempts.LastErr)
		}
		r.hooks.report(e, result{outcome: Abandoned, err: err})
	}
}

// abort ends the run, and then fails its pipeline, which cancels every stage.
func (r *run) abort(cause error) {
	defer r.aborted.Fail(cause)
	r.end(cause)
}

func whyCancelled(ctx context.Context) error {
	return cmp.Or(context.Cause(ctx), context.Canceled)
}

var errHookGoexit = errors.New("a hook or the logger ended its goroutine with runtime.Goexit")

// abortAfterGoexit stops the handler, since the stages that the goroutine was in will
// never finish what they were doing.
func (r *run) abortAfterGoexit(context.Context) {
	defer r.abort(errHookGoexit)
	r.log.Write(slog.LevelError, "handler stopped", journal.ErrorAttr(errHookGoexit))
}
