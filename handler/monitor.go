package handler

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler/internal/ledger"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
)

// These bound the size of a Status.
const (
	callsReported    = 5
	failuresReported = 10
)

// A sighting is an event that was picked under the lock, to be named without it.
type sighting struct {
	ledger.RunningCall
	run *run
}

// status is Running or Disabled, as a Pipeline outlives its runs.
func (c *core) status() Status {
	s := Status{
		State: Running, Failures: c.failures.latest(),
		MaxAllowedLag: c.props.MaxAllowedLag, CatchUpKeys: c.props.CatchUpKeys,
	}
	if !c.toggle.enabled.Load() {
		s.State = Disabled
	}
	c.mu.Lock()
	if c.ownWorkers {
		s.Workers = c.props.WorkersPerCore * c.cores
	}
	oldestOfEachRun, calls := c.sightingsLocked()
	c.mu.Unlock()

	var oldest *sighting
	for _, seen := range oldestOfEachRun {
		if age := max(seen.run.hooks.lagOf(seen.Event, seen.run.clock.Elapsed()), 0); oldest == nil || age > s.OldestPending {
			oldest, s.OldestPending = &seen, age
		}
	}
	if oldest != nil {
		s.OldestEvent = oldest.run.log.Identify(oldest.Event)
	}

	s.BusyWorkers = len(calls)
	slices.SortStableFunc(calls, func(a, b sighting) int { return cmp.Compare(b.Running, a.Running) })
	for _, call := range calls[:min(len(calls), callsReported)] {
		s.Calls = append(s.Calls, Call{Event: call.run.log.Identify(call.Event), Attempt: call.Attempt, Duration: call.Running})
	}
	return s
}

func (c *core) sightingsLocked() (oldestOfEachRun, calls []sighting) {
	for _, r := range c.runs {
		if e := r.ledger.Oldest(); e != nil {
			e.Pinned = true
			oldestOfEachRun = append(oldestOfEachRun, sighting{ledger.RunningCall{Event: e}, r})
		}
		now := r.clock.Elapsed()
		for _, e := range r.calls.Events {
			calls = append(calls, sighting{ledger.CallOf(e, now), r})
		}
	}
	return oldestOfEachRun, calls
}

// coresOf returns the number of cores that pools are sized by under ctx, which in virtual
// time is not the machine's. Parallel lays one rail for each.
func coresOf(ctx context.Context) (cores int) {
	countRail := func(rail flux.Flux[*event]) flux.Flux[*event] { cores++; return rail }
	flux.Pipe3(flux.Empty[*event](), operators.Parallel[*event](0), operators.Rails(countRail), operators.Sequential).
		Attach(ctx, ignoreOutput{})
	return cores
}

// warnOfSlowCalls is the function of a run's slowCalls alarm. One alarm serves all the
// calls, so that a quick one costs no timer.
func warnOfSlowCalls(r *run) {
	r.mu.Lock()
	r.slowCalls.Stop()
	overdue, next, more := r.calls.NewlyOverdue(r.clock.Elapsed(), r.props.MaxAllowedLag)
	if more {
		r.slowCalls.Set(next)
	}
	r.mu.Unlock()
	for _, call := range overdue {
		r.log.About(call.Event, slog.LevelWarn, "call is still running",
			slog.Int("attempt", call.Attempt), slog.Duration("running", call.Running))
	}
}

// failureLog has the latest failures.
type failureLog struct {
	mu       sync.Mutex
	failures []Failure       // latest first
	clock    context.Context //nolint:containedctx // It has the clock of the latest.
}

func (l *failureLog) add(ctx context.Context, f Failure) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f.Time, l.clock = scheduler.Now(ctx), ctx
	l.failures = slices.Insert(l.failures[:min(len(l.failures), failuresReported-1)], 0, f)
}

func (l *failureLog) latest() []Failure {
	l.mu.Lock()
	defer l.mu.Unlock()
	failures := slices.Clone(l.failures)
	for i := range failures {
		failures[i].Age = scheduler.Since(l.clock, failures[i].Time)
	}
	return failures
}
