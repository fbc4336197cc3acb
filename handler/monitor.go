package handler

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/handler/internal/clock"
	"github.com/sluice/sluice/handler/internal/ledger"
	"github.com/sluice/sluice/scheduler"
)

// These bound the size of a Status.
const (
	callsReported    = 5
	failuresReported = 10
)

// A sighting is what was seen of a run under the lock, to be named and timed without it.
type sighting struct {
	run                  *run
	oldest, kept, behind age
}

// An age is that of an event, or of the burst that it ends.
type age struct {
	event   *event        // nil if there is none
	earlier time.Duration // how long before it the burst began
	most    time.Duration
}

func ageOf(e *event) age {
	if e == nil {
		return age{}
	}
	e.Pinned = true
	return age{e, e.Emitted - e.Since, clock.Never}
}

func (a age) measure(r *run) time.Duration {
	if a.event == nil {
		return 0
	}
	return max(min(r.hooks.lagOf(a.event, r.clock.Elapsed())+a.earlier, a.most), 0)
}

func (r *run) sightLocked() sighting {
	kept, ready := r.ledger.Survey()
	seen := sighting{run: r, oldest: ageOf(r.ledger.Oldest()), kept: ageOf(kept)}
	if ready != nil && r.toggle.enabled.Load() {
		seen.behind = ageOf(ready)
		seen.behind.earlier = 0
		if r.enabledAt > 0 {
			seen.behind.most = r.clock.Elapsed() - r.enabledAt
		}
		if ready.Ready() > ready.Emitted {
			seen.behind.most = min(seen.behind.most, r.clock.Elapsed()-ready.Ready())
		}
	}
	return seen
}

// A runningCall is a call, and how long it has been running.
type runningCall struct {
	*ledger.Call
	run     *run
	running time.Duration
}

// status is Running or Disabled, as a Pipeline outlives its runs.
func (c *core) status() Status {
	s := Status{State: Running, Failures: c.failures.latest(), MaxAllowedLag: c.props.MaxAllowedLag, CatchUpKeys: c.catchUpKeys()}
	if !c.toggle.enabled.Load() {
		s.State = Disabled
	}
	if refusals := c.refusals.latest(); len(refusals) > 0 {
		s.LastRefusal = refusals[0]
	}
	var sightings []sighting
	var calls []runningCall
	c.mu.Lock()
	for _, r := range c.runsLocked() {
		sightings = append(sightings, r.sightLocked())
		for _, call := range r.calls.Running {
			calls = append(calls, runningCall{call, r, max(r.clock.Elapsed()-call.Started, 0)})
		}
		failed, disabled := r.ledger.KeptCounts()
		s.KeptFailed, s.KeptDisabled, s.Full = s.KeptFailed+failed, s.KeptDisabled+disabled, s.Full || r.gate.FullLocked()
	}
	if s.Workers, s.BusyWorkers = c.poolSize, c.busyWorkers; s.KeptFailed > 0 {
		s.KeptErr = c.keptErr
	}
	c.mu.Unlock()

	var oldest *sighting
	for _, seen := range sightings {
		if age := seen.oldest.measure(seen.run); seen.oldest.event != nil && (oldest == nil || age > s.OldestPending) {
			oldest, s.OldestPending = &seen, age
		}
		s.OldestKept, s.Lag = max(s.OldestKept, seen.kept.measure(seen.run)), max(s.Lag, seen.behind.measure(seen.run))
	}
	if oldest != nil {
		s.OldestEvent = oldest.run.log.Identify(oldest.oldest.event)
	}
	slices.SortStableFunc(calls, func(a, b runningCall) int { return cmp.Compare(b.running, a.running) })
	for _, call := range calls[:min(len(calls), callsReported)] {
		s.Calls = append(s.Calls, Call{Event: call.run.log.Identify(call.Event), Attempt: call.Attempt, Duration: call.running})
	}
	return s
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
