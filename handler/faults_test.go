package handler_test

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/scheduler"
)

// Each test in this file is an input on which the original handler breaks a promise.

func TestConcurrentPublishersAreAllAccepted(t *testing.T) {
	for _, publishers := range []int{2, 8} {
		synctest.Test(t, func(t *testing.T) {
			const each = 2000
			h, err := handler.New(t.Context(), handler.Config[int]{
				PartitionKey: func(n int) string { return fmt.Sprint(n % 50) },
				Handle:       func(context.Context, int) error { return nil },
				Logger:       slog.New(slog.DiscardHandler),
			})
			require.NoError(t, err)
			var wg sync.WaitGroup
			for range publishers {
				wg.Go(func() {
					for n := range each {
						assert.NoError(t, h.Emit(t.Context(), n))
					}
				})
			}
			wg.Wait()
			require.NoError(t, h.Shutdown(t.Context()))
			total := int64(publishers * each)
			assert.Equal(t, handler.Stats{Accepted: total, Handled: 50, Superseded: total - 50, Enabled: true}, h.Stats())
		})
	}
}

func TestARetryRunsBeforeANewerEventOfItsKey(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.at(0, job{id: "v1", fails: 1})
		r.at(150*ms, job{id: "v2"})
		r.at(time.Second)
		require.Equal(t, []string{"v1", "v1", "v2"}, r.called())
		assert.InDelta(t, 350*ms, r.calls[1].start, float64(50*ms), "100 ms of debounce, then 200 to 300 of backoff")
	})
}

func TestARetryOverlapsNoOtherEventOfItsPartition(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.at(0, job{id: "A", key: "a", takes: 300 * ms, fails: 1})
		r.at(10*ms, job{id: "B", key: "b", takes: 300 * ms})
		r.at(2 * time.Second)
		require.Equal(t, []string{"A", "A", "B"}, r.called())
		assert.Equal(t, r.calls[1].end, r.calls[2].start)
	})
}

func TestABusyPartitionOutlivesItsTimeToLive(t *testing.T) {
	forBothKeyings(t, nil, func(r *rig) {
		r.at(0, job{id: "A", takes: 1500 * ms})
		r.at(1100*ms, job{id: "B"})
		r.at(2 * time.Second)
		assert.Equal(r.t, []call{{"A", 100 * ms, 1600 * ms}, {"B", 1600 * ms, 1600 * ms}}, r.calls)
	})
}

// forBothKeyings runs test with a DebounceKey and without, as the stages differ.
func forBothKeyings(t *testing.T, change func(*handler.Properties), test func(*rig)) {
	for _, keyed := range []bool{true, false} {
		t.Run(fmt.Sprint("DebounceKey=", keyed), func(t *testing.T) {
			withRig(t, func(c *handler.Config[job]) {
				if !keyed {
					c.DebounceKey = nil
				}
				if change != nil {
					change(c.Properties)
				}
			}, test)
		})
	}
}

func TestRetriesOutliveTheTimeToLive(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) { c.Properties.Backoff, c.Properties.RevisitAfter = time.Second, 0 }, func(r *rig) {
		r.at(0, job{id: "doomed", fails: 99})
		r.at(time.Minute)
		result := r.results["doomed"]
		assert.Len(t, r.calls, 4)
		assert.Equal(t, handler.Failed, result.Outcome)
		assert.Equal(t, 4, result.Attempts)
		assert.ErrorIs(t, result.Err, errBoom)
		assert.ErrorIs(t, result.Err, flux.ErrRetriesExhausted)
		assert.ErrorContains(t, result.Err, "event doomed")
	})
}

func TestAThousandDebounceKeysInOnePartition(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		var want []string
		for i := range 1000 {
			want = append(want, fmt.Sprint(i))
			r.at(0, job{id: want[i], partition: "crowded", key: want[i], takes: ms})
		}
		r.at(10*ms, job{id: "other", partition: "other"})
		r.at(110 * ms)
		assert.Equal(t, handler.Handled, r.results["other"].Outcome)
		r.at(1100 * ms)
		assert.Equal(t, want, without(r.called(), "other"))
	})
}

func without(ids []string, unwanted string) (rest []string) {
	for _, id := range ids {
		if id != unwanted {
			rest = append(rest, id)
		}
	}
	return rest
}

func TestIdleKeysOfABusyPartitionAreFreed(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		for i := range 1000 {
			r.at(time.Duration(i)*10*ms, job{id: fmt.Sprint(i), key: fmt.Sprint(i)})
		}
		r.vt.Advance(0)
		assert.EqualValues(t, 110, r.Stats().DebounceKeys, "those of the last debounce time and time to live")
		r.vt.Advance(1100 * ms)
		assert.Equal(t, handler.Stats{Accepted: 1000, Handled: 1000, Enabled: true}, r.Stats())
		assert.Zero(t, r.vt.Pending())
	})
}

func TestAnEventAsItsPartitionExpires(t *testing.T) {
	for _, offset := range []time.Duration{-1, 0, 1} {
		forBothKeyings(t, nil, func(r *rig) {
			// Set now, this timer fires just before an expiry of the same instant.
			scheduler.AfterFunc(r.ctx, 1100*ms+offset, func(context.Context) { assert.NoError(r.t, r.TryEmit(job{id: "B"})) })
			r.at(0, job{id: "A"})
			r.at(2300*ms+offset, job{id: "C"}) // And this comes just after one.
			r.at(3 * time.Second)
			assert.Equal(r.t, []string{"A", "B", "C"}, r.called())
		})
	}
}

func TestAShortTimeToLiveLosesNothing(t *testing.T) {
	for name, change := range map[string]func(*handler.Properties){
		"factor 1":   func(p *handler.Properties) { p.PartitionTTLFactor = 1 },
		"factor 0":   func(p *handler.Properties) { p.PartitionTTLFactor = 0 },
		"debounce 0": func(p *handler.Properties) { p.DebounceTime = 0 },
	} {
		t.Run(name, func(t *testing.T) {
			forBothKeyings(t, change, func(r *rig) {
				for i := range 100 {
					r.at(time.Duration(i*(100+i))*ms, job{id: fmt.Sprint(i), takes: 50 * ms})
				}
				r.vt.Advance(time.Second)
				assert.Equal(r.t, handler.Stats{Accepted: 100, Handled: 100, Enabled: true}, r.Stats())
			})
		})
	}
}

func TestABacklogCoalesces(t *testing.T) {
	forBothKeyings(t, nil, func(r *rig) {
		r.at(0, job{id: "0", takes: time.Hour})
		for i := 1; i < 400; i++ {
			r.at(time.Duration(i)*150*ms, job{id: fmt.Sprint(i)})
		}
		r.at(2 * time.Hour)
		assert.LessOrEqual(r.t, len(r.calls), 4)
		assert.Equal(r.t, "399", r.calls[len(r.calls)-1].id)
	})
}

func TestMorePartitionsThanThePoolCanQueue(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) { c.Scheduler = scheduler.NewBounded(2, scheduler.QueueCap(10)) }, func(r *rig) {
		r.at(0, ownPartitions("p", 23, 100*ms)...)
		r.at(1300 * ms)
		assert.EqualValues(t, 23, r.Stats().Handled)
		r.at(2*time.Second, ownPartitions("q", 500, 100*ms)...)
		require.NoError(t, r.Shutdown(r.ctx))
		assert.Empty(t, r.Status().Failures, "the pool refused some")
	})
}

func TestAPanicInAKeyFunctionRefusesOnlyThatEvent(t *testing.T) {
	key := func(s string) string {
		if s == "bad" {
			panic(errBoom)
		}
		return s
	}
	withRig(t, func(c *handler.Config[job]) {
		c.PartitionKey = func(j job) string { return key(j.partition) }
		c.DebounceKey = func(j job) string { return key(j.key) }
	}, func(r *rig) {
		r.at(0, job{id: "before", key: "a"})
		var panicked *flux.PanicError
		assert.ErrorAs(t, r.Emit(r.ctx, job{partition: "bad"}), &panicked)
		assert.ErrorIs(t, r.TryEmit(job{key: "bad"}), errBoom)
		r.at(0, job{id: "after", key: "b"})
		r.at(100 * ms)
		assert.Equal(t, []string{"before", "after"}, r.called())
		assert.EqualValues(t, 2, r.Stats().Refused)
	})
}

func TestABurstPastTheLimits(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) { c.Properties.MaxPending, c.Properties.BufferSize = 5, 3 }, func(r *rig) {
		jobs := ownPartitions("p", 9, 0)
		for _, j := range jobs[:8] {
			require.NoError(t, r.TryEmit(j))
		}
		assert.Equal(t, handler.ErrFull, r.TryEmit(jobs[8]))
		assert.ErrorIs(t, r.Emit(r.endsAt(50*ms), jobs[8]), context.Canceled)
		require.NoError(t, r.Emit(r.ctx, jobs[8]))
		assert.Equal(t, 100*ms, r.vt.Elapsed(), "Emit waits for the first outcome")
		r.at(200 * ms)
		assert.Len(t, r.calls, 9)
	})
}

func TestASlowPartitionDelaysNoOther(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) { c.Scheduler = scheduler.NewBounded(10) }, func(r *rig) {
		r.at(0, job{id: "slow", partition: "slow", takes: 2 * time.Second})
		r.at(0, ownPartitions("p", 29, 10*ms)...)
		r.at(140 * ms) // Four rounds on the nine other workers.
		assert.EqualValues(t, 29, r.Stats().Handled)
	})
}

func TestARetryRunsOnTheHandlersPool(t *testing.T) {
	onPool := &countingScheduler{Scheduler: scheduler.NewBounded(2)}
	withRig(t, func(c *handler.Config[job]) { c.Scheduler = onPool }, func(r *rig) {
		r.at(0, job{id: "retried", partition: "slow", takes: 2 * time.Second, fails: 1})
		r.at(3*time.Second, job{id: "other"})
		r.at(10 * time.Second)
		require.Equal(t, []string{"retried", "retried", "other"}, r.called())
		assert.Equal(t, 3100*ms, r.calls[2].start)
		assert.Equal(t, 3, onPool.tasks)
	})
}

type countingScheduler struct {
	scheduler.Scheduler
	tasks, refuse int
}

func (s *countingScheduler) Schedule(ctx context.Context, task func(context.Context)) error {
	if s.tasks++; s.tasks <= s.refuse {
		return scheduler.ErrRejected
	}
	return s.Scheduler.Schedule(ctx, task)
}

func TestShutdownHandlesAllThatIsPending(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.at(0, ownPartitions("p", 100, 0)...)
		require.NoError(t, r.Shutdown(r.ctx))
		assert.EqualValues(t, 100, r.Stats().Handled)
		assert.Zero(t, r.vt.Elapsed(), "quiet periods end at once")
	})
}

func TestAHandlersOwnDebounceTimeIsObeyed(t *testing.T) {
	var own handler.Properties
	withRig(t, func(c *handler.Config[job]) {
		own = *c.Properties
		own.DebounceTime = 700 * ms
		c.Properties = &own
	}, func(r *rig) {
		own.DebounceTime = time.Hour // Too late: they were copied.
		r.at(0, job{id: "A"})
		r.at(time.Second)
		assert.Equal(t, []call{{"A", 700 * ms, 700 * ms}}, r.calls)
	})
}

func TestAKeyThatNeverGoesQuiet(t *testing.T) {
	for maxWait, want := range map[time.Duration][]call{
		math.MaxInt64: {{"59", 3050 * ms, 3050 * ms}},
		time.Second:   {{"19", time.Second, time.Second}, {"39", 2 * time.Second, 2 * time.Second}, {"59", 3 * time.Second, 3 * time.Second}},
	} {
		withRig(t, func(c *handler.Config[job]) { c.Properties.MaxWait = maxWait }, func(r *rig) {
			for i := range 60 {
				r.at(time.Duration(i)*50*ms, job{id: fmt.Sprint(i)})
			}
			r.at(4 * time.Second)
			assert.Equal(t, want, r.calls)
		})
	}
}

func TestAHandlerDisabledAtStartUpCanBeEnabled(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) { c.Properties.Enable = map[string]bool{"jobs": false} }, func(r *rig) {
		assert.Equal(t, []string{"jobs"}, r.switches.Disabled())
		r.at(0, job{id: "A"})
		r.at(200*ms, job{id: "B"})
		require.NoError(t, r.switches.Enable("jobs"))
		r.at(300 * ms)
		assert.Equal(t, map[string]handler.Outcome{"A": handler.Skipped, "B": handler.Handled}, r.outcomes())
		assert.Empty(t, r.switches.Disabled())
	})
}
