package handler_test

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

// The flood here feeds itself, so whichever goroutine is caught delivering it
// never gets away, however fast the machine.
func TestAFloodedKeyKeepsNoPublisherAndNoRail(t *testing.T) {
	var h *handler.DebouncingParallelHandler[string]
	var flooding atomic.Bool
	flooding.Store(true)
	props := handler.DefaultProperties()
	props.DebounceTime = 20 * ms
	var others sync.Map
	h, err := handler.New(t.Context(), handler.Config[string]{
		PartitionKey: func(s string) string { return s },
		Handle:       func(_ context.Context, s string) error { others.Store(s, true); return nil },
		OnOutcome: func(_ context.Context, r handler.Result[string]) {
			if r.Event == "hot" && flooding.Load() {
				_ = h.TryEmit("hot")
			}
		},
		Properties: props,
		Logger:     slog.New(slog.DiscardHandler),
	})
	require.NoError(t, err)
	var publisher sync.WaitGroup
	publisher.Go(func() {
		for i := range 20 {
			assert.NoError(t, h.TryEmit("hot"))
			assert.NoError(t, h.TryEmit("hot"))
			assert.NoError(t, h.TryEmit(fmt.Sprint(i)))
		}
	})
	assert.Eventually(t, func() bool {
		for i := range 20 {
			if _, handled := others.Load(fmt.Sprint(i)); !handled {
				return false
			}
		}
		return true
	}, patience, ms)
	flooding.Store(false)
	publisher.Wait()
	require.NoError(t, h.Shutdown(t.Context()))
}

func TestASchedulerThatRunsHandleInPlaceDelaysNoOtherPartition(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) { c.Scheduler = scheduler.Immediate() }, func(r *rig) {
		r.at(0, ownPartitions("slow", 8, time.Minute)...)
		r.at(time.Second, job{id: "other"})
		r.at(1100 * ms)
		assert.Equal(t, handler.Handled, r.results["other"].Outcome)
	})
}

func TestASlowSubscriberKeepsNoWorker(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		r := &rig{t: t, ctx: ctx, vt: vt, attempts: map[string]int{}, results: map[string]handler.Result[job]{}}
		cfg := r.config()
		cfg.Scheduler = scheduler.NewBounded(1)
		p, err := handler.NewPipeline(cfg)
		require.NoError(t, err)
		require.NoError(t, p.CreateFlux(flux.FromSlice(ownPartitions("p", 3, 0))).ForEach(ctx, func(job) error {
			return scheduler.Sleep(ctx, time.Hour)
		}))
		assert.Equal(t, []call{{id: "p0"}, {id: "p1"}, {id: "p2"}}, r.calls)
	})
}

func TestAQuietPeriodStartsAtEmitEvenIfAMockClockJumps(t *testing.T) {
	mock := clock.NewMock()
	ctx := scheduler.WithClock(t.Context(), mock)
	h, err := handler.New(ctx, handler.Config[string]{
		PartitionKey: func(s string) string { return s },
		Handle:       func(context.Context, string) error { return nil },
		Logger:       slog.New(slog.DiscardHandler),
	})
	require.NoError(t, err)
	require.NoError(t, h.Emit(ctx, "a"))
	mock.Add(2 * time.Second)
	assert.Eventually(t, func() bool { return h.Stats().Handled == 1 }, patience, ms)
	require.NoError(t, h.Shutdown(ctx))
}
