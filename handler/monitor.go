package handler

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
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

// ageOf counts from the Timestamp of e, if it has one. It must not be called under the lock.
func (r *run) ageOf(e *event, now time.Duration) time.Duration {
	var happened time.Time
	if r.user.timestamp != nil {
		r.log.Protect("Timestamp", func() { happened = r.user.timestamp(e) })
	}
	if happened.IsZero() {
		return now - e.Emitted
	}
	return scheduler.Since(r.ctx, happened)
}

// An age is that of an event, or of the burst that it ends. It is noted under the lock,
// and measured without it, as that calls the user's functions.
type age struct {
	run     *run
	event   *event        // nil if there is none
	earlier time.Duration // how long before the event it begins, which is negative for a lag
	most    time.Duration
}

func (r *run) burstAgeLocked(e *event) age {
	if e == nil {
		return age{}
	}
	e.Pinned = true
	return age{r, e, e.Emitted - e.Since, clock.Never}
}

// lagLocked leaves out the time for which e was meant to wait.
func (r *run) lagLocked(e *event) age {
	if e == nil || !r.toggle.enabled.Load() {
		return age{}
	}
	e.Pinned = true
	resumed, most := r.enabledAt, clock.Never
	if e.Ready() > e.Emitted {
		resumed = max(resumed, e.Ready())
	}
	if resumed > 0 {
		most = r.clock.Elapsed() - resumed
	}
	return age{r, e, -r.props.DebounceTime, most}
}

// greatest returns the greatest of the ages, and the name of its event.
func greatest(ages []age) (most time.Duration, name string) {
	var found age
	for _, a := range ages {
		if a.event == nil {
			continue
		}
		if d := min(a.run.ageOf(a.event, a.run.clock.Elapsed())+a.earlier, a.most); found.event == nil || d > most {
			found, most = a, max(d, 0)
		}
	}
	if found.event == nil {
		return 0, ""
	}
	return most, found.run.log.Identify(found.event)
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
	s.Recovered = len(s.Failures) > 0 && c.failures.recovered.Load()
	var oldest, kept, lags []age
	var calls []runningCall
	c.mu.Lock()
	for _, r := range c.runsLocked() {
		longestKept, longestReady := r.ledger.Survey()
		oldest = append(oldest, r.burstAgeLocked(r.ledger.Oldest()))
		kept = append(kept, r.burstAgeLocked(longestKept))
		lags = append(lags, r.lagLocked(longestReady))
		for _, call := range r.calls.Running {
			calls = append(calls, runningCall{call, r, max(r.clock.Elapsed()-call.Started, 0)})
		}
		if failed, _ := r.ledger.KeptCounts(); failed > 0 {
			s.KeptErr = c.keptErr
		}
		s.Full = s.Full || r.gate.FullLocked()
	}
	s.Workers, s.BusyWorkers = c.poolSize, c.busyWorkers
	c.mu.Unlock()

	s.OldestPending, s.OldestEvent = greatest(oldest)
	s.OldestKept, _ = greatest(kept)
	s.Lag, s.LagEvent = greatest(lags)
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

	recovered atomic.Bool // a call has succeeded since the latest
}

func (l *failureLog) add(ctx context.Context, f Failure) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recovered.Store(false)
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
