package handler_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

// batches records the calls of a HandleBatch that takes a second, on one worker.
type batches struct {
	calls  []string // the ids of each, with spaces between
	result func(call int, jobs []job) error
}

func (b *batches) configure(c *handler.Config[job]) {
	c.Scheduler, c.Properties.MaxBatch = scheduler.NewBounded(1), 3
	c.Handle, c.HandleBatch = nil, func(ctx context.Context, jobs []job) error {
		var ids []string
		for _, j := range jobs {
			ids = append(ids, j.id)
		}
		b.calls = append(b.calls, strings.Join(ids, " "))
		call := len(b.calls) - 1
		if err := scheduler.Sleep(ctx, time.Second); err != nil || b.result == nil {
			return err
		}
		return b.result(call, jobs)
	}
}

// behindABusyWorker emits jobs that become ready during the first call.
func (r *rig) behindABusyWorker(jobs ...job) {
	r.at(0, job{id: "first", partition: "first"})
	r.at(ms, jobs...)
}

func TestAFreeWorkerTakesWhatIsReadyUpToMaxBatch(t *testing.T) {
	var b batches
	withRig(t, b.configure, func(r *rig) {
		r.behindABusyWorker(append(ownPartitions("p", 4, 0), job{id: "behind", partition: "p0", key: "k"})...)
		r.at(100 * ms)
		assert.Equal(t, []string{"first"}, b.calls, "it does not wait for a batch to fill")
		r.at(1500 * ms)
		assert.Equal(t, 1, r.Status().BusyWorkers)
		r.at(time.Minute)
		assert.Equal(t, "p0 p1 p2", b.calls[1])
		assert.Equal(t, "p3 behind", strings.Join(b.calls[2:], " "))
	})
}

func TestWhatTheErrorOfABatchMeansForEachEvent(t *testing.T) {
	partial := handler.BatchError{nil, errBoom, handler.Permanent(errBoom)}
	for name, c := range map[string]struct {
		result func() error
		want   []int
		failed int64
		wait   time.Duration // at least
	}{
		"a BatchError":           {func() error { return partial }, []int{1, 2, 1}, 1, 0},
		"a wrapped one":          {func() error { return fmt.Errorf("bulk: %w", partial) }, []int{1, 2, 1}, 1, 0},
		"one with no failure":    {func() error { return make(handler.BatchError, 3) }, []int{1, 1, 1}, 0, 0},
		"one that is Permanent":  {func() error { return handler.Permanent(partial) }, []int{1, 1, 1}, 2, 0},
		"one with RetryAfter":    {func() error { return handler.RetryAfter(partial, time.Minute) }, []int{1, 2, 1}, 1, time.Minute},
		"one that is too short":  {func() error { return partial[1:] }, []int{2, 2, 2}, 0, 0},
		"another error":          {func() error { return errBoom }, []int{2, 2, 2}, 0, 0},
		"another Permanent one":  {func() error { return handler.Permanent(errBoom) }, []int{1, 1, 1}, 3, 0},
		"a panic, even with one": {func() error { panic(partial) }, []int{2, 2, 2}, 0, 0},
		"runtime.Goexit":         {func() error { runtime.Goexit(); return nil }, []int{2, 2, 2}, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cfg, start, attempts := quietConfig(), time.Now(), map[string]int{}
				var mu sync.Mutex
				cfg.Scheduler, cfg.Properties.DebounceTime = scheduler.NewBounded(1), 0
				cfg.Handle, cfg.HandleBatch = nil, func(_ context.Context, events []string) error {
					if time.Sleep(time.Second); time.Since(start) == 2*time.Second {
						assert.Equal(t, []string{"a", "b", "c"}, events)
						return c.result()
					}
					return nil
				}
				cfg.OnOutcome = func(_ context.Context, r handler.Result[string]) {
					mu.Lock()
					defer mu.Unlock()
					attempts[r.Event] = r.Attempts
				}
				h, err := handler.New(t.Context(), cfg)
				require.NoError(t, err)
				for _, e := range []string{"first", "a", "b", "c"} {
					require.NoError(t, h.TryEmit(e))
					synctest.Wait()
				}
				err = h.Shutdown(t.Context())
				assert.Equal(t, c.failed > 0, errors.Is(err, handler.ErrLost))
				assert.Equal(t, c.want, []int{attempts["a"], attempts["b"], attempts["c"]})
				assert.Equal(t, c.failed, h.Stats().Failed)
				assert.Greater(t, time.Since(start), c.wait)
			})
		})
	}
}

func TestABatchErrorSaysWhatIsWrong(t *testing.T) {
	b := batches{result: func(int, []job) error { return handler.BatchError{nil, errBoom} }}
	withRig(t, b.configure, func(r *rig) {
		r.at(0, job{id: "A"})
		r.at(1100 * ms)
		assert.EqualError(t, r.Status().Failures[0].Err,
			"a BatchError has 2 entries for a call with 1 events: 1 of 2 events failed, the first with: boom")
		b.result = nil
	})
}

func TestRevisitsShareABatch(t *testing.T) {
	b := batches{result: func(int, []job) error { return errBoom }}
	withRig(t, func(c *handler.Config[job]) { b.configure(c); c.Properties.RetryCount = 0 }, func(r *rig) {
		r.at(0, ownPartitions("p", 12, 0)...)
		r.at(20 * time.Second)
		b = batches{}
		r.RevisitNow()
		r.at(time.Minute)
		assert.EqualValues(t, 12, r.Stats().Handled)
		assert.LessOrEqual(t, len(b.calls), 6, b.calls)
	})
}

func TestABatchHasTheEventsOfOneSubscriptionButPrioritySpansThem(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		var b batches
		cfg := r.config()
		b.configure(&cfg)
		cfg.OnOutcome, cfg.Priority = nil, byFirstLetter
		p, err := handler.NewPipeline(cfg)
		require.NoError(t, err)
		for _, jobs := range [][]job{ownPartitions("first", 1, 0), ownPartitions("a", 2, 0), ownPartitions("b", 2, 0)} {
			require.NoError(t, r.vt.Schedule(r.ctx, func(ctx context.Context) { _, _ = p.CreateFlux(flux.FromSlice(jobs)).Collect(ctx) }))
			r.vt.Advance(ms)
		}
		r.at(time.Minute)
		assert.Equal(t, []string{"first0", "b0 b1", "a0 a1"}, b.calls)
	})
}

func TestBatchesOnASchedulerOfTheUsers(t *testing.T) {
	for name, workers := range map[string]scheduler.Scheduler{
		"that runs in place": scheduler.Immediate(),
		"that refuses":       &countingScheduler{Scheduler: scheduler.NewBounded(2), refuse: 3},
		"with a short queue": scheduler.NewBounded(2, scheduler.QueueCap(1)),
	} {
		t.Run(name, func(t *testing.T) {
			var b batches
			withRig(t, func(c *handler.Config[job]) { b.configure(c); c.Scheduler = workers }, func(r *rig) {
				r.at(0, ownPartitions("p", 20, 0)...)
				r.at(10 * time.Second)
				assert.EqualValues(t, 20, r.Stats().Handled)
				assert.Zero(t, r.Stats().Retries)
			})
		})
	}
}

func TestAttemptTimeoutEndsABatch(t *testing.T) {
	var b batches
	withRig(t, func(c *handler.Config[job]) {
		b.configure(c)
		c.Properties.AttemptTimeout, c.Properties.RetryCount, c.Properties.RevisitAfter = 500*ms, 0, 0
	}, func(r *rig) {
		r.behindABusyWorker(ownPartitions("p", 2, 0)...)
		r.at(1100 * ms)
		assert.ErrorContains(t, r.results["p0"].Err, "AttemptTimeout")
		assert.ErrorContains(t, r.results["p1"].Err, "AttemptTimeout")
	})
}

func byFirstLetter(j job) int { return int(j.id[0]) }

// withPriorities runs test on one worker, which is busy at first.
func withPriorities(t *testing.T, test func(*rig)) {
	withRig(t, func(c *handler.Config[job]) {
		c.Scheduler, c.Priority, c.Properties.QueueCap = scheduler.NewBounded(1), byFirstLetter, 2
	}, func(r *rig) {
		r.at(0, job{id: "first", partition: "first", takes: time.Second})
		r.at(ms)
		test(r)
	})
}

func TestAnUrgentKeyPassesABacklog(t *testing.T) {
	withPriorities(t, func(r *rig) {
		r.at(ms, ownPartitions("backfill", 100, time.Second)...)
		r.at(10*time.Second, job{id: "urgent", partition: "u"}, job{id: "soon", partition: "s"})
		r.at(11100 * ms)
		assert.Equal(t, []string{"urgent", "soon"}, r.called()[10:12])
		assert.Equal(t, 10100*ms, r.calls[10].start)
	})
}

func TestAnUrgentKeyThatIsItselfInTheBacklogPassesIt(t *testing.T) {
	withPriorities(t, func(r *rig) {
		r.at(ms, ownPartitions("backfill", 100, time.Second)...)
		r.at(500*ms, job{id: "urgent", partition: "backfill77"})
		r.at(3100 * ms)
		assert.Equal(t, "backfill77", r.called()[1])
		assert.Equal(t, handler.Handled, r.results["urgent"].Outcome)
	})
}

func TestPriorityNeverReordersAPartition(t *testing.T) {
	withPriorities(t, func(r *rig) {
		r.at(ms, job{id: "a", key: "a"}, job{id: "z", key: "z"}, job{id: "m", partition: "other"})
		r.at(time.Minute)
		assert.Equal(t, []string{"first", "m", "a", "z"}, r.called())
	})
}

func TestAnEventTakesThePriorityOfOneThatItSupersedes(t *testing.T) {
	withPriorities(t, func(r *rig) {
		r.at(ms, job{id: "m", partition: "other"}, job{id: "z"}, job{id: "a"})
		r.at(time.Minute)
		assert.Equal(t, []string{"first", "a", "m"}, r.called())
	})
}

func TestAPanicInPriorityRefusesTheEvent(t *testing.T) {
	withPriorities(t, func(r *rig) { assert.ErrorAs(t, r.TryEmit(job{}), new(*flux.PanicError)) })
}

func TestMaxBatchDoesNotMatterWithoutHandleBatch(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) { c.Properties.MaxBatch = 0 }, func(r *rig) {
		r.at(0, job{id: "revisited", fails: 4})
		r.at(time.Minute)
		assert.Equal(t, handler.Handled, r.results["revisited"].Outcome)
	})
}

func TestBatchesWithNoLimitAreRevisited(t *testing.T) {
	b := batches{result: func(call int, _ []job) error { return []error{errBoom, nil}[call] }}
	withRig(t, func(c *handler.Config[job]) {
		b.configure(c)
		c.Scheduler, c.Properties.MaxBatch, c.Properties.RetryCount = scheduler.NewBounded(4), math.MaxInt, 0
	}, func(r *rig) {
		r.at(0, job{id: "revisited"})
		r.at(time.Minute)
		assert.Equal(t, handler.Handled, r.results["revisited"].Outcome)
	})
}

func TestABatchThatWasAbandonedInTheQueueCallsNoHook(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		cfg := quietConfig()
		cfg.Scheduler = scheduler.NewBounded(1)
		cfg.Handle, cfg.HandleBatch = nil, func(context.Context, []string) error { return errBoom }
		cfg.Timestamp = func(string) time.Time {
			t.Error("Timestamp was called after the terminal had returned")
			return time.Time{}
		}
		p, err := handler.NewPipeline(cfg)
		require.NoError(t, err)
		require.NoError(t, cfg.Scheduler.Schedule(ctx, func(ctx context.Context) { _ = scheduler.Sleep(ctx, time.Minute) }))
		_, err = p.CreateFlux(flux.Just("a")).Transform(operators.Timeout[string](time.Second)).Collect(ctx)
		require.Error(t, err)
		vt.Advance(time.Hour)
	})
}
