package handler_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/virtualtime"
)

// exploredKey is the context key under which an event is carried from Emit to Handle.
type exploredKey struct{}

func TestExploredWorkloadsWithTheControlsKeepTheGuarantees(t *testing.T) {
	t.Parallel()
	virtualtime.Explore(t, exploredRuns(t, 200), func(ctx context.Context, vt *virtualtime.Scheduler) {
		w := newExploredWorkload(t, vt)
		w.addControls()
		cfg := w.config()
		cfg.Context = func(ctx, emitted context.Context) context.Context {
			return context.WithValue(ctx, exploredKey{}, emitted.Value(exploredKey{}))
		}
		cfg.Handle = func(ctx context.Context, e *exploredEvent) error {
			if carried := ctx.Value(exploredKey{}); carried != e && (carried != nil || !e.impatient) {
				t.Errorf("%v was given the context of %v", e, carried)
			}
			return w.handle(ctx, e)
		}
		stats := w.play(ctx, cfg)
		w.checkOutcomes(stats)
		w.checkOrder()
		w.checkDelays()
		w.checkAttempts()
		assert.Zero(t, stats.Partitions+stats.DebounceKeys, "groups in an idle handler: %+v", stats)
	})
}

func (w *exploredWorkload) addControls() {
	random := rand.New(rand.NewPCG(w.vt.Seed(), 2))
	seconds := func(below int) time.Duration { return time.Duration(random.IntN(below)) * time.Second }
	w.props.AttemptTimeout = 2 * seconds(2) // No call takes just two seconds.
	w.props.MaxBackoff, w.props.MaxAllowedLag = seconds(3), seconds(4)
	if random.IntN(2) == 0 {
		w.props.MaxPendingPerPartition, w.limited = 1+random.IntN(4), true
	}
	for _, e := range w.events {
		e.permanent, e.retryAfter = random.IntN(4) == 0, seconds(2)*3
	}
}

func (w *exploredWorkload) timesOut(e *exploredEvent) bool {
	return w.props.AttemptTimeout > 0 && e.takes > w.props.AttemptTimeout
}

// checkAttempts checks how long each call lasted, and the wait before each retry.
func (w *exploredWorkload) checkAttempts() {
	for _, e := range w.started {
		for i, call := range e.calls {
			if w.timesOut(e) {
				assert.LessOrEqual(w.t, call.end-call.start, w.props.AttemptTimeout, "a call for %v", e)
			}
			if i == 0 {
				continue
			}
			least, most := w.props.Backoff, w.props.MaxBackoff
			if most > 0 {
				least = min(least, most)
			}
			if e.retryAfter > 0 && !w.timesOut(e) {
				least, most = e.retryAfter, e.retryAfter
			}
			wait := call.start - e.calls[i-1].end
			assert.GreaterOrEqual(w.t, wait, least, "a retry of %v", e)
			if most > 0 && wait > most {
				assert.Equal(w.t, w.workers, w.callsRunning(call.start-1), "a retry of %v was late, with a worker free", e)
			}
		}
	}
}

func (w *exploredWorkload) callsRunning(at time.Duration) (n int) {
	for _, e := range w.started {
		for _, call := range e.calls {
			if call.start <= at && at < call.end {
				n++
			}
		}
	}
	return n
}

// checkPartitionLimit follows an Emit of latest, whose own fate is not yet recorded.
func (w *exploredWorkload) checkPartitionLimit(latest *exploredEvent) {
	if w.props.MaxPendingPerPartition == 0 {
		return
	}
	pending := 0
	for _, e := range w.events[:latest.id] {
		if e.partition == latest.partition && e.refusal == nil && len(e.results) == 0 && !w.maybeSuperseded(e) {
			pending++
		}
	}
	assert.LessOrEqual(w.t, pending, w.props.MaxPendingPerPartition, "pending before %v", latest)
}

// maybeSuperseded reports whether e could have that outcome, which is reported a little later.
func (w *exploredWorkload) maybeSuperseded(e *exploredEvent) bool {
	return len(e.calls) == 0 && slices.ContainsFunc(w.events[e.id+1:], func(newer *exploredEvent) bool {
		return newer.sent && newer.partition == e.partition && newer.key == e.key
	})
}

func (w *exploredWorkload) checkStatus(status handler.Status) {
	assert.LessOrEqual(w.t, status.BusyWorkers, min(w.workers, len(w.inProgress)), "%+v", status)
	assert.Len(w.t, status.Calls, status.BusyWorkers)
	for _, call := range status.Calls {
		assert.LessOrEqual(w.t, call.Duration, 4*time.Second*time.Duration(w.props.MaxBatch), "%+v", status)
	}
}
