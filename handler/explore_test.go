package handler_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/virtualtime"
)

// exploredRuns returns fallback, unless SLUICE_RUNS asks for another number of runs.
func exploredRuns(t *testing.T, fallback int) int {
	runs, err := strconv.Atoi(cmp.Or(os.Getenv("SLUICE_RUNS"), strconv.Itoa(fallback)))
	require.NoError(t, err, "SLUICE_RUNS")
	return runs
}

func TestExploredWorkloadsKeepTheGuarantees(t *testing.T) {
	t.Parallel()
	seen := map[handler.Outcome]int{}
	virtualtime.Explore(t, exploredRuns(t, 200), func(ctx context.Context, vt *virtualtime.Scheduler) {
		w := newExploredWorkload(t, vt)
		stats := w.play(ctx, w.config())
		w.checkOutcomes(stats)
		w.checkOrder()
		w.checkDelays()
		assert.Zero(t, stats.Partitions+stats.DebounceKeys, "groups in an idle handler: %+v", stats)
		for _, e := range w.events {
			for _, result := range e.results {
				seen[result.Outcome]++
			}
		}
	})
	t.Log("outcomes:", seen)
}

func TestExploredWorkloadsWithBatchesAndPrioritiesKeepTheGuarantees(t *testing.T) {
	t.Parallel()
	virtualtime.Explore(t, exploredRuns(t, 100), func(ctx context.Context, vt *virtualtime.Scheduler) {
		w := newExploredWorkload(t, vt)
		cfg := w.config()
		w.props.MaxBatch = 3
		cfg.Priority = func(e *exploredEvent) int { return e.id % 3 }
		cfg.Handle, cfg.HandleBatch = nil, func(ctx context.Context, events []*exploredEvent) error {
			errs := make(handler.BatchError, len(events))
			for i, e := range events {
				func() {
					defer flux.Recover(&errs[i])
					errs[i] = w.handle(ctx, e)
				}()
			}
			return errs
		}
		stats := w.play(ctx, cfg)
		w.checkOutcomes(stats)
		w.checkOrder()
		assert.Zero(t, stats.Partitions+stats.DebounceKeys, "groups in an idle handler: %+v", stats)
	})
}

// checkOutcomes is guarantees 3 and 6.
func (w *exploredWorkload) checkOutcomes(stats handler.Stats) {
	counts := map[handler.Outcome]int64{}
	var refused int64
	for _, e := range w.events {
		require.True(w.t, e.sent, "the publisher of %v is stuck", e)
		if e.refusal != nil {
			refused++
			w.checkRefusal(e)
			continue
		}
		require.Len(w.t, e.results, 1, "outcomes of %v", e)
		result := e.results[0]
		counts[result.Outcome]++
		assert.True(w.t, w.deserves(e, result), "%v with calls %+v: %+v", e, e.calls, result)
	}
	assert.Equal(w.t,
		[]int64{int64(len(w.events)) - refused, refused, 0, counts[handler.Handled], counts[handler.Superseded],
			counts[handler.Skipped], counts[handler.Failed], counts[handler.Abandoned]},
		[]int64{stats.Accepted, stats.Refused, stats.Pending, stats.Handled, stats.Superseded,
			stats.Skipped, stats.Failed, stats.Abandoned})
}

func (w *exploredWorkload) checkRefusal(e *exploredEvent) {
	_, panicked := errors.AsType[*flux.PanicError](e.refusal)
	assert.True(w.t, e.badKey && panicked ||
		w.limited && e.impatient && errors.Is(e.refusal, handler.ErrFull) ||
		w.shutdown > 0 && errors.Is(e.refusal, handler.ErrClosed), "%v was refused: %v", e, e.refusal)
	assert.Zero(w.t, len(e.results)+len(e.calls), "%v was refused, yet has an outcome or a call", e)
}

func (w *exploredWorkload) deserves(e *exploredEvent, result handler.Result[*exploredEvent]) bool {
	calls := len(e.calls)
	succeeded := calls > 0 && e.calls[calls-1].succeeded
	if result.Attempts != calls || succeeded != (result.Outcome == handler.Handled) {
		return false
	}
	switch result.Outcome {
	case handler.Handled:
		return calls == e.failures+1
	case handler.Superseded:
		by := result.Replacement
		return calls == 0 && by.id > e.id && by.refusal == nil && by.partition == e.partition && by.key == e.key
	case handler.Skipped:
		return calls == 0 && len(w.toggles) > 0
	case handler.Failed:
		if w.timesOut(e) {
			return calls == w.props.RetryCount+1 && errors.Is(result.Err, context.DeadlineExceeded)
		}
		if e.permanent {
			return calls == 1 && errors.Is(result.Err, errExplored)
		}
		return calls == w.props.RetryCount+1 && errors.Is(result.Err, errExplored)
	default:
		return w.deadline > 0 && e.settled >= w.shutdown+w.deadline
	}
}

// checkOrder is guarantee 2, but for overlaps, which handle notices.
func (w *exploredWorkload) checkOrder() {
	// Only then does a quiet period end DebounceTime after the planned arrival.
	timed := !w.limited && w.props.MaxWait == math.MaxInt64 && len(w.toggles) == 0 && w.shutdown == 0
	for i, e := range w.started {
		hadOneWaiting := slices.ContainsFunc(w.started[:i], func(earlier *exploredEvent) bool {
			return earlier.partition == e.partition && earlier.key == e.key && earlier.calls[0].start >= e.at+w.props.DebounceTime
		})
		for _, earlier := range w.started[:i] {
			if earlier.partition == e.partition &&
				(earlier.key == e.key && earlier.id > e.id || timed && earlier.at > e.at && !hadOneWaiting) {
				w.t.Errorf("%v overtook %v", earlier, e)
			}
		}
	}
}

// checkDelays is guarantee 4: below the limits, an event waits only for its quiet
// period, for its own partition, and for as long as every worker is in a call.
func (w *exploredWorkload) checkDelays() {
	if w.limited || len(w.toggles) > 0 && w.props.CatchUpKeys > 0 {
		return
	}
	for _, e := range w.events {
		assert.Zero(w.t, e.emitTook, "Emit of %v waited", e)
	}
	for _, e := range w.started {
		ready, start := e.at+w.props.DebounceTime, e.calls[0].start
		var busy time.Duration
		for _, other := range w.events {
			if other != e && other.partition == e.partition && other.settled <= start &&
				len(other.results) > 0 && other.results[0].Outcome != handler.Superseded {
				ready = max(ready, other.settled)
			}
		}
		for _, other := range w.started {
			for _, call := range other.calls {
				busy += max(min(call.end, start)-max(call.start, ready), 0)
			}
		}
		if busy < (start-ready)*time.Duration(w.workers) {
			w.t.Errorf("%v was ready at %v but started at %v, though a worker was free", e, ready, start)
		}
	}
}

// checkMemory is guarantee 5, at this instant.
func (w *exploredWorkload) checkMemory(stats handler.Stats) {
	now := w.vt.Elapsed()
	if w.shutdown > 0 && now >= w.shutdown {
		return // The limits have been lifted.
	}
	timeToLive := w.props.DebounceTime * time.Duration(w.props.PartitionTTLFactor)
	partitions, keys := map[string]bool{}, map[string]bool{}
	for _, e := range w.events {
		if e.sent && e.refusal == nil && (len(e.results) == 0 || now <= e.settled+timeToLive) {
			partitions[e.partition], keys[e.partition+e.key] = true, true
		}
	}
	state := func() string { return fmt.Sprintf("at %v: %+v", now, stats) }
	if stats.Partitions > int64(len(partitions)) || stats.DebounceKeys > int64(len(keys)) {
		w.t.Errorf("more groups than the %d live partitions and %d live keys %s", len(partitions), len(keys), state())
	}
	if stats.Pending > int64(w.props.MaxPending+w.props.BufferSize) {
		w.t.Errorf("more events than the limits allow %s", state())
	}
}
