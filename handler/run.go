package handler

import (
	"container/list"
	"context"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler/internal/clock"
	"github.com/sluice/sluice/handler/internal/gate"
	"github.com/sluice/sluice/handler/internal/journal"
	"github.com/sluice/sluice/handler/internal/keys"
	"github.com/sluice/sluice/handler/internal/ledger"
	"github.com/sluice/sluice/handler/internal/ready"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/sink"
)

// A run is one subscription to a Pipeline. It wires the parts to the stages in flow.go.
type run struct {
	*core
	ctx        context.Context //nolint:containedctx // It is the subscription's.
	values     context.Context //nolint:containedctx // It is ctx, but never ends.
	clock      *clock.Clock
	log        journal.Journal
	background scheduler.Scheduler

	partitions, debounceKeys keys.Kind
	line, revisits           *ready.Line[*handling] // The first is nil if the core has no readyQueue.

	// These need the core's lock.
	gate      *gate.Gate
	ledger    *ledger.Ledger
	calls     ledger.Calls
	alarm     *clock.Alarm  // for calls that are overdue, and revisits that are due
	enabledAt time.Duration // when the handler was last switched back on
	listed    *list.Element // in the core's runs
	ending
}

func newRun(ctx context.Context, c *core, limitPerPartition int) *run {
	r := &run{
		core:       c,
		ctx:        ctx,
		values:     context.WithoutCancel(ctx),
		clock:      clock.New(ctx),
		background: scheduler.NewBounded(math.MaxInt), // A request to a source may block.
		calls:      ledger.Calls{SlowAfter: zeroIsNever(c.props.MaxAllowedLag), Timeout: zeroIsNever(c.props.AttemptTimeout)},
		ending:     ending{aborted: sink.NewUnicast[*event](1), done: make(chan struct{})},
	}
	r.ledger = ledger.New(ledger.Settings{
		MaxPending: c.props.MaxPending, MaxPendingPerPartition: limitPerPartition, QueueCap: c.props.QueueCap,
		BufferSize: c.props.BufferSize, CatchUpKeys: c.props.CatchUpKeys, RevisitAfter: c.props.RevisitAfter,
		Reports: c.user.onOutcome != nil,
		Seed:    uint64(r.clock.Time(0).UnixNano()), // In virtual time it is always the same.
	}, &c.counts)
	r.gate = gate.New(gate.Config{Lock: &c.mu, Ledger: r.ledger, InBackground: r.inBackground, Report: r.reportSuperseded})
	r.log = journal.New(ctx, &c.logbook, r.gate.EndTurn, sync.OnceFunc(func() { r.inBackground(r.abortAfterGoexit) }))
	r.partitions, r.debounceKeys = keys.Kind{Name: "partition", Log: &r.log}, keys.Kind{Name: "debounce", Depth: 1, Log: &r.log}
	r.revisits = c.revisitQueue.NewLine(r.values)
	if c.readyQueue != nil {
		r.line = c.readyQueue.NewLine(r.values)
	}
	r.alarm = r.clock.NewAlarm(r.ring)
	return r
}

// stages returns the Flux of the run, whose end abandons all that is pending.
func (r *run) stages(accepted flux.Flux[*event]) flux.Flux[*event] {
	return r.createFlux(accepted).Transform(
		operators.TakeUntilOther[*event](r.aborted.Flux()),
		operators.DoOnError[*event](r.end),
		operators.DoOnComplete[*event](func() { r.end(ErrClosed) }),
		operators.DoOnCancel[*event](func() { r.end(whyCancelled(r.ctx)) }),
	)
}

func (r *run) inBackground(task func(context.Context)) {
	_ = r.background.Schedule(r.ctx, task) // It has no cap, so it refuses nothing.
}

// each calls fn with each item, and then done. If a hook in fn ends the goroutine, another
// one carries on.
func each[T any](r *run, items []T, fn func(*run, T), done func(*run)) {
	defer func() {
		if len(items) > 0 {
			rest := items[1:]
			r.inBackground(func(context.Context) { each(r, rest, fn, done) })
		}
	}()
	for ; len(items) > 0; items = items[1:] {
		fn(r, items[0])
	}
	done(r)
}

// resumeAndUnlock follows any change that may have made room or work, or ended the run.
func (r *run) resumeAndUnlock() {
	if r.ledger.HasRevisits() && (r.toggle.enabled.Load() || r.ledger.Draining()) {
		workers := r.revisitWorkers()
		r.alarm.RingBy(r.ledger.Revisit(r.clock.Elapsed(), workers*min(r.revisitQueue.MaxBatch, math.MaxInt/workers)))
	} else if r.ledger.Oldest() == nil {
		r.alarm.Stop()
	}
	if r.stage == stopping && r.ledger.Unreported() == 0 {
		r.stage = stopped
		r.removeLocked(r)
		close(r.done)
	}
	r.gate.ResumeAndUnlock()
}

// ring is the function of the alarm.
func (r *run) ring() {
	r.mu.Lock()
	r.alarm.Stop()
	slow, timedOut, next := r.calls.Overdue(r.clock.Elapsed())
	r.alarm.RingBy(next)
	r.resumeAndUnlock()
	for _, call := range timedOut {
		_ = call.Context.End(context.DeadlineExceeded, nil)
	}
	for _, call := range slow {
		r.log.About(call.Event, slog.LevelWarn, "call is still running",
			slog.Int("attempt", call.Attempt), slog.Duration("running", r.clock.Elapsed()-call.Started))
	}
}

// arrival is when the quiet period of e starts, where the zero time is now.
func (r *run) arrival(e *event) time.Time {
	switch e.Quiet {
	case ledger.FromEntry:
		return time.Time{}
	case ledger.NoQuiet:
		return r.clock.Time(e.Emitted).Add(-r.props.DebounceTime)
	default:
		return r.clock.Time(e.Emitted)
	}
}
