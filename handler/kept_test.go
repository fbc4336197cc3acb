package handler_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/scheduler"
)

// withoutRetries makes one failure enough for an event to be kept.
func withoutRetries(p *handler.Properties) { p.RetryCount = 0 }

func (r *rig) starts() (starts []time.Duration) {
	for _, c := range r.calls {
		starts = append(starts, c.start)
	}
	return starts
}

func TestRevisitsComeEverMoreSlowlyUntilOneSucceeds(t *testing.T) {
	forBothKeyings(t, func(p *handler.Properties) { p.Backoff = 0 }, func(r *rig) {
		r.at(0, job{id: "A", fails: 4 + 9})
		r.at(20 * time.Second)
		assert.Equal(r.t, handler.Stats{Accepted: 1, Pending: 1, KeptFailed: 1, Retries: 3, Enabled: true}, r.Stats(), "it has no partition")
		r.at(time.Hour)
		starts := r.starts()[3:]
		require.Len(r.t, starts, 11)
		waits := map[time.Duration]bool{}
		for i, want := range [][2]float64{{30, 30}, {30, 90}, {60, 180}, {120, 300}, {150, 300}, {150, 300}, {150, 300}, {150, 300}} {
			wait := starts[i+1] - starts[i]
			assert.True(r.t, want[0] <= wait.Seconds() && wait.Seconds() <= want[1], "wait %d is %v", i, wait)
			waits[wait] = true
		}
		assert.Len(r.t, waits, 8, "jitter")
		assert.Equal(r.t, handler.Result[job]{Event: r.results["A"].Event, Outcome: handler.Handled, Attempts: 14, Lag: 100 * ms}, r.results["A"])
		assert.Zero(r.t, r.vt.Pending())
	})
}

func TestAPermanentErrorEndsTheRevisits(t *testing.T) {
	calls := 0
	withRig(t, func(c *handler.Config[job]) {
		c.Handle = func(context.Context, job) error {
			if calls++; calls == 6 {
				return handler.Permanent(errBoom)
			}
			return errBoom
		}
	}, func(r *rig) {
		r.at(0, job{id: "A"})
		r.at(time.Hour)
		assert.Equal(t, handler.Stats{Accepted: 1, Failed: 1, Retries: 5, Enabled: true}, r.Stats())
	})
}

func TestANewerEventSupersedesOneThatCannotBeHandled(t *testing.T) {
	forBothKeyings(t, withoutRetries, func(r *rig) {
		r.at(0, job{id: "failing", takes: time.Second, fails: 99})
		r.at(1050*ms, job{id: "kept", fails: 99})
		r.at(10*time.Second, job{id: "newest"})
		assert.Equal(r.t, 10*time.Second, r.Status().OldestPending, "the key has been owed a call since the first")
		r.at(time.Hour)
		assert.Equal(r.t, []string{"failing", "kept", "newest"}, r.called())
		assert.Equal(r.t, "kept", r.results["failing"].Replacement.id)
		assert.Equal(r.t, "newest", r.results["kept"].Replacement.id)
	})
}

func TestKeptEventsCountAgainstTheLimitsButTheirKeysNeedNoRoom(t *testing.T) {
	for name, limit := range map[string]func(*handler.Properties){
		"MaxPending":             func(p *handler.Properties) { p.MaxPending, p.BufferSize = 2, 1 },
		"MaxPendingPerPartition": func(p *handler.Properties) { p.MaxPendingPerPartition = 3 },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(c *handler.Config[job]) { limit(c.Properties) }, func(r *rig) {
				require.NoError(t, r.switches.Disable("jobs"))
				r.at(0, job{id: "a1", key: "a"}, job{id: "b", key: "b"}, job{id: "c", key: "c"})
				r.at(time.Minute)
				assert.ErrorIs(t, r.TryEmit(job{id: "d", key: "d"}), handler.ErrFull)
				assert.ErrorIs(t, r.Status().LastRefusal.Err, handler.ErrFull)
				require.NoError(t, r.TryEmit(job{id: "a2", key: "a"}))
				require.NoError(t, r.Emit(r.ctx, job{id: "a3", key: "a"}))
				assert.Equal(t, time.Minute+100*ms, r.vt.Elapsed(), "it waits only until a2 is kept")
				require.NoError(t, r.switches.Enable("jobs"))
				r.at(time.Hour)
				assert.ElementsMatch(t, []string{"a3", "b", "c"}, r.called())
			})
		})
	}
}

// mostAtOnce is the greatest number of calls that were running together from that time on.
func (r *rig) mostAtOnce(from time.Duration) (most int) {
	for _, c := range r.calls {
		running := 0
		for _, other := range r.calls {
			if c.start >= from && other.start <= c.start && c.start < other.end {
				running++
			}
		}
		most = max(most, running)
	}
	return most
}

func TestRevisitsTakeAtMostHalfTheWorkers(t *testing.T) {
	for want, workers := range map[int]scheduler.Scheduler{
		1: scheduler.NewBounded(1), 3: scheduler.NewBounded(7), 10: nil, 2: &countingScheduler{Scheduler: scheduler.NewBounded(4)},
	} {
		withRig(t, func(c *handler.Config[job]) {
			c.Scheduler, c.Properties.RetryCount, c.Properties.RevisitAfter = workers, 0, time.Minute
		}, func(r *rig) {
			for _, j := range ownPartitions("p", 40, time.Second) {
				j.fails = 1
				r.at(0, j)
			}
			r.at(time.Hour)
			assert.Equal(t, want, r.mostAtOnce(time.Minute))
			assert.EqualValues(t, 40, r.Stats().Handled)
		})
	}
}

func TestRevisitsDelayANewEventOfTheirPartitionByOneCall(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) { c.Properties.RetryCount, c.Properties.RevisitAfter = 0, time.Hour }, func(r *rig) {
		for i := range 100 {
			r.at(0, job{id: fmt.Sprint(i), key: fmt.Sprint(i), takes: time.Second, fails: 1})
		}
		r.at(10 * time.Minute)
		r.RevisitNow()
		r.at(10*time.Minute+500*ms, job{id: "new", key: "new"})
		r.at(10*time.Minute + time.Second)
		assert.Equal(t, handler.Handled, r.results["new"].Outcome)
	})
}

func TestBusyPartitionsDoNotStopTheRevisitsOfOthers(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) { c.Scheduler, c.Properties.RetryCount = scheduler.NewBounded(2), 0 }, func(r *rig) {
		r.at(0, job{id: "behind", partition: "busy", fails: 1}, job{id: "slow", partition: "busy", key: "k", takes: time.Hour})
		r.at(time.Second, job{id: "other", partition: "other", fails: 1})
		r.at(31100 * ms)
		assert.Equal(t, map[string]handler.Outcome{"other": handler.Handled}, r.outcomes())
	})
}

func TestRetryAfterIsObeyedAfterTheLastAttempt(t *testing.T) {
	for name, meanwhile := range map[string]func(*rig){
		"by the revisit":   func(*rig) {},
		"by a newer event": func(r *rig) { r.at(time.Second, job{id: "newer"}) },
		"by RevisitNow":    func(r *rig) { r.RevisitNow() },
		"by enabling": func(r *rig) {
			r.at(time.Second, job{id: "newer"})
			require.NoError(t, r.switches.Disable("jobs"))
			r.at(time.Minute)
			require.NoError(t, r.switches.Enable("jobs"))
		},
		"by Shutdown": func(r *rig) { require.NoError(t, r.Shutdown(r.ctx)) },
		"by a newer event at Shutdown": func(r *rig) {
			r.at(time.Second, job{id: "newer"})
			require.NoError(t, r.Shutdown(r.ctx))
		},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(c *handler.Config[job]) {
				failingWith(handler.RetryAfter(errBoom, time.Hour))(c)
				c.Properties.RetryCount = 0
			}, func(r *rig) {
				r.at(0, job{id: "A", fails: 1})
				r.at(500*ms, job{id: "neighbour", key: "k"})
				r.at(550 * ms)
				meanwhile(r)
				r.at(2 * time.Hour)
				require.Len(t, r.calls, 3)
				assert.LessOrEqual(t, r.calls[1].start, 600*ms, "the wait holds up no other key")
				assert.Equal(t, time.Hour+100*ms, r.calls[2].start)
			})
		})
	}
}

func TestEnablingSendsBackEveryKeptEvent(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) { c.Properties.Backoff, c.Properties.RevisitAfter = 0, time.Hour }, func(r *rig) {
		r.at(0, job{id: "failed", partition: "a", fails: 99})
		r.at(time.Second, job{id: "untried", partition: "b", fails: 3})
		require.NoError(t, r.switches.Disable("jobs"))
		r.at(time.Minute)
		r.RevisitNow()
		r.at(2 * time.Minute)
		status := r.Status()
		assert.Equal(t, []any{int64(1), int64(1), 2 * time.Minute, errBoom, time.Duration(0)},
			[]any{r.Stats().KeptFailed, r.Stats().KeptDisabled, status.OldestKept, status.KeptErr, status.Lag})

		require.NoError(t, r.switches.Enable("jobs"))
		assert.Zero(t, r.Status().Lag, "the pause does not count")
		r.vt.Advance(0)
		assert.Equal(t, map[string]int{"failed": 4 + 1, "untried": 4}, r.attempts)

		_ = r.shutDownLosing(r.ctx, "1 failed, 0 skipped")
		assert.Equal(t, 4+1+1, r.results["failed"].Attempts)
		assert.ErrorIs(t, r.results["failed"].Err, flux.ErrRetriesExhausted)
		assert.ErrorIs(t, r.results["failed"].Err, errBoom)
	})
}

func TestShutdownGivesKeptEventsALastAttemptOnAllTheWorkers(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) { c.Scheduler, c.Properties.RetryCount = scheduler.NewBounded(4), 0 }, func(r *rig) {
		for _, j := range ownPartitions("p", 8, time.Second) {
			j.fails = 1
			r.at(0, j)
		}
		r.at(10*time.Second, job{id: "quiet"})
		require.NoError(t, r.Shutdown(r.ctx))
		assert.Equal(t, 12*time.Second, r.vt.Elapsed())
		assert.EqualValues(t, 9, r.Stats().Handled)
	})
}

func TestSkippingThatWasAskedForIsNoLoss(t *testing.T) {
	forBothKeyings(t, func(p *handler.Properties) { p.Enable = map[string]bool{"jobs": false} }, func(r *rig) {
		r.at(0, job{id: "A"})
		r.at(time.Second, job{id: "B"})
		assert.Zero(r.t, r.Status().CatchUpKeys)
		require.NoError(r.t, r.Shutdown(r.ctx))
		assert.Equal(r.t, map[string]handler.Outcome{"A": handler.Skipped, "B": handler.Skipped}, r.outcomes())
	})
	whileDisabled(t, 0, func(r *rig) {
		r.at(0, job{id: "A"})
		require.NoError(r.t, r.Shutdown(r.ctx))
		assert.Equal(r.t, handler.Skipped, r.results["A"].Outcome)
	})
}

func TestAHandlerThatStartsDisabledKeepsEventsOnceItsSwitchIsOperated(t *testing.T) {
	forBothKeyings(t, func(p *handler.Properties) { p.Enable = map[string]bool{"jobs": false} }, func(r *rig) {
		require.NoError(r.t, r.switches.Disable("jobs"))
		r.at(0, job{id: "A"})
		r.at(time.Second)
		assert.EqualValues(r.t, 1, r.Stats().KeptDisabled)
		_ = r.shutDownLosing(r.ctx, "1 skipped")
	})
}
