package handler_test

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

type exploredFlux = flux.Flux[*exploredEvent]

// exploredFlaws are the mistakes that a handler made of public operators can be given.
type exploredFlaws struct{ flatMap, expiresWhileBusy bool }

func (f exploredFlaws) handler(w *exploredWorkload, source exploredFlux) exploredFlux {
	workers := scheduler.NewBounded(w.workers)
	handle := func(e *exploredEvent) exploredFlux {
		return flux.FromFuncOn(workers, func(ctx context.Context) (*exploredEvent, error) { return e, w.handle(ctx, e) }).Transform(
			operators.RetryWhen[*exploredEvent](operators.Backoff(w.props.RetryCount, w.props.Backoff)),
			operators.OnErrorComplete[*exploredEvent](),
		)
	}
	handleEach := operators.ConcatMap(handle)
	if f.flatMap {
		handleEach = operators.FlatMap(handle)
	}
	return flux.Pipe2(source,
		operators.GroupBy(func(e *exploredEvent) string { return e.partition }),
		operators.FlatMap(func(partition operators.Grouped[string, *exploredEvent]) exploredFlux {
			events := partition.Flux()
			if f.expiresWhileBusy { // It counts from the last arrival, not from the last outcome.
				events = events.Transform(operators.TimeoutOr(3*w.props.DebounceTime+time.Second, flux.Empty[*exploredEvent]()))
			}
			return events.Transform(operators.SampleTimeout[*exploredEvent](w.props.DebounceTime), handleEach)
		}, operators.Concurrency(math.MaxInt)),
	)
}

// exploredFailures keeps the failures of a test that is meant to fail.
type exploredFailures struct {
	testing.TB
	text strings.Builder
}

func (f *exploredFailures) Errorf(format string, args ...any) {
	fmt.Fprintf(&f.text, format+"\n", args...)
}

func (f *exploredFailures) Failed() bool { return f.text.Len() > 0 }

func (f exploredFlaws) explore(t *testing.T) string {
	failures := &exploredFailures{TB: t}
	virtualtime.Explore(failures, 50, func(ctx context.Context, vt *virtualtime.Scheduler) {
		w := newExploredWorkload(failures, vt)
		var source virtualtime.Publisher[*exploredEvent]
		w.publish(ctx, func(_ context.Context, e *exploredEvent) error {
			source.Next(e)
			return nil
		})
		scheduler.AfterFunc(ctx, 24*time.Hour, func(context.Context) { source.Complete() })
		_, err := f.handler(w, source.Flux()).Collect(ctx)
		require.NoError(t, err)
	})
	return failures.text.String()
}

func TestExploreFindsTheOverlapInAFlawedHandler(t *testing.T) {
	t.Parallel()
	require.Empty(t, exploredFlaws{}.explore(t), "with neither flaw")
	for name, flaws := range map[string]exploredFlaws{
		"FlatMap in place of ConcatMap":     {flatMap: true},
		"partitions that expire while busy": {expiresWhileBusy: true},
	} {
		t.Run(name, func(t *testing.T) {
			failure := flaws.explore(t)
			assert.Contains(t, failure, "overlap at")
			assert.Contains(t, failure, "SLUICE_SEED=")
		})
	}
}
