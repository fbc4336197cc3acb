package handler_test

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

func TestShutdownRefusesNewEventsAndWaitsForTheLastCall(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) { c.Scheduler, c.Properties.DebounceTime = scheduler.NewBounded(1), 0 }, func(r *rig) {
		r.at(0, ownPartitions("p", 3, 100*ms)...)
		r.at(50 * ms)
		scheduler.AfterFunc(r.ctx, ms, func(context.Context) { assert.Equal(t, handler.ErrClosed, r.TryEmit(job{})) })
		require.NoError(t, r.Shutdown(context.Background()), "a context without the clock drives it too")
		assert.Equal(t, 300*ms, r.vt.Elapsed())
		assert.Equal(t, handler.ErrClosed, r.Emit(r.ctx, job{}))
		assert.Equal(t, handler.Stats{Accepted: 3, Handled: 3, Refused: 2, Enabled: true}, r.Stats())
	})
}

func TestShutdownWaitsForRetries(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.at(0, job{id: "A", fails: 2})
		require.NoError(t, r.Shutdown(r.ctx))
		assert.Equal(t, handler.Handled, r.results["A"].Outcome)
		assert.Equal(t, 3, r.results["A"].Attempts)
	})
}

func TestShutdownLiftsTheLimitsAndRefusesAWaitingEmit(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) { c.Properties.MaxPending, c.Properties.BufferSize = 1, 2 }, func(r *rig) {
		r.at(0, ownPartitions("p", 3, time.Second)...)
		var waited error
		scheduler.AfterFunc(r.ctx, 0, func(ctx context.Context) { waited = r.Emit(ctx, job{id: "waiting"}) })
		r.at(10 * ms)
		require.NoError(t, r.Shutdown(r.ctx))
		assert.Equal(t, handler.ErrClosed, waited)
		assert.Equal(t, 1010*ms, r.vt.Elapsed(), "all three run at once")
	})
}

func TestShutdownAbandonsWhatItsContextLeavesNoTimeFor(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) {
		c.Scheduler, c.Properties.Backoff = scheduler.NewBounded(2), time.Hour
		handle := c.Handle
		c.Handle = func(ctx context.Context, j job) error {
			if j.id == "stubborn" {
				ctx = context.WithoutCancel(ctx)
			}
			return handle(ctx, j)
		}
	}, func(r *rig) {
		r.at(0, job{id: "backing off", partition: "a", fails: 1})
		r.at(ms,
			job{id: "running", partition: "b", takes: time.Hour}, job{id: "behind", partition: "b", key: "k"},
			job{id: "stubborn", partition: "c", takes: time.Minute})
		r.at(200*ms, job{id: "no worker", partition: "d"})

		err := r.shutDownLosing(r.endsAt(time.Second), "0 failed, 0 skipped, 3 abandoned, 2 still in a call")
		assert.ErrorIs(t, err, context.Canceled)
		assert.Equal(t, time.Second, r.vt.Elapsed())
		assert.Equal(t, map[string]handler.Outcome{
			"backing off": handler.Abandoned, "behind": handler.Abandoned, "no worker": handler.Abandoned,
			"running": handler.Abandoned, // It has returned, as its context has ended.
		}, r.outcomes())
		assert.ErrorIs(t, r.results["backing off"].Err, errBoom)
		assert.ErrorIs(t, r.results["behind"].Err, context.Canceled)

		require.Equal(t, err, r.Shutdown(r.ctx), "a second call waits for the calls that were running")
		assert.Equal(t, handler.Abandoned, r.results["running"].Outcome)
		assert.Equal(t, handler.Handled, r.results["stubborn"].Outcome)
		assert.Equal(t, []string{"backing off", "running", "stubborn"}, r.called())
	})
}

func TestShutdownWithAContextThatHasEnded(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) { c.Properties.MaxPending = 2 }, func(r *rig) {
		for _, j := range ownPartitions("p", 5, 0) {
			require.NoError(t, r.TryEmit(j))
		}
		ended, cancel := context.WithCancel(r.ctx)
		cancel()
		assert.ErrorIs(t, r.shutDownLosing(ended, "5 abandoned"), context.Canceled)
		assert.Equal(t, handler.Stats{Accepted: 5, Abandoned: 5, Enabled: true}, r.Stats())
	})
}

func TestShutdownCancelsCallsBeforeItReportsAbandonedEvents(t *testing.T) {
	var running context.Context
	withRig(t, func(c *handler.Config[job]) {
		handle, record := c.Handle, c.OnOutcome
		c.Handle = func(ctx context.Context, j job) error { running = ctx; return handle(ctx, j) }
		c.OnOutcome = func(ctx context.Context, result handler.Result[job]) {
			assert.Error(t, running.Err(), "the hook might need a lock that the call holds")
			record(ctx, result)
		}
	}, func(r *rig) {
		r.at(0, job{id: "running", takes: time.Hour}, job{id: "behind", key: "k"})
		_ = r.shutDownLosing(r.endsAt(time.Second), "1 abandoned")
		assert.Equal(t, handler.Abandoned, r.results["behind"].Outcome)
	})
}

func TestASecondShutdownWaitsForAHookThatIsRunning(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) {
		record := c.OnOutcome
		c.OnOutcome = func(ctx context.Context, result handler.Result[job]) {
			if result.Outcome == handler.Superseded {
				assert.NoError(t, scheduler.Sleep(ctx, time.Minute))
			}
			record(ctx, result)
		}
	}, func(r *rig) {
		r.at(0, job{id: "old"}, job{id: "new"})
		assert.Equal(t, context.Canceled, r.Shutdown(r.endsAt(time.Second)), "nothing is lost")
		require.NoError(t, r.Shutdown(r.ctx))
		assert.Equal(t, map[string]handler.Outcome{"old": handler.Superseded, "new": handler.Handled}, r.outcomes())
	})
}

// The logger stands in for the time that flushing very many keys takes.
func TestShutdownReturnsAtItsDeadlineHoweverLongTheStagesTake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := quietConfig()
		cfg.Handle = func(ctx context.Context, _ string) error { <-ctx.Done(); return ctx.Err() }
		cfg.Logger = slog.New(hookedLog(func(message string) {
			if message == "terminated partition flux" {
				time.Sleep(time.Second)
			}
		}))
		var abandoned atomic.Int64
		cfg.OnOutcome = func(_ context.Context, r handler.Result[string]) {
			if r.Outcome == handler.Abandoned && r.Attempts == 0 {
				abandoned.Add(1)
			}
		}
		h, err := handler.New(t.Context(), cfg)
		require.NoError(t, err)
		for n := range 100 {
			require.NoError(t, h.Emit(t.Context(), fmt.Sprint(n)))
		}
		synctest.Wait()

		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), 50*ms)
		defer cancel()
		assert.ErrorIs(t, h.Shutdown(ctx), context.DeadlineExceeded)
		assert.Equal(t, 50*ms, time.Since(start))
		assert.GreaterOrEqual(t, abandoned.Load(), int64(99))
		time.Sleep(time.Hour)
		assert.Equal(t, handler.Stats{Accepted: 100, Abandoned: 100, Enabled: true}, h.Stats())
	})
}

func TestAnAbandonedCallIsNotReportedAsAFailure(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) {
		record := c.OnOutcome
		c.OnOutcome = func(ctx context.Context, result handler.Result[job]) {
			if record(ctx, result); result.Event.id == "behind" { // The stages are cancelled only after this.
				assert.NoError(t, scheduler.Sleep(ctx, time.Minute))
			}
		}
	}, func(r *rig) {
		r.at(0, job{id: "running", takes: time.Hour}, job{id: "behind", key: "k"})
		_ = r.shutDownLosing(r.endsAt(time.Second), "1 abandoned")
		assert.Equal(t, handler.Abandoned, r.results["running"].Outcome)
		assert.Empty(t, r.Status().Failures)
	})
}

func TestShutdownDoesNotWaitPastItsDeadlineForACallThatIgnoresIt(t *testing.T) {
	onBothClocks(t, func(t *testing.T, ctx context.Context) {
		cfg, start := quietConfig(), scheduler.Now(ctx)
		cfg.Handle = func(context.Context, string) error { return scheduler.Sleep(ctx, 10*time.Second) }
		h, err := handler.New(ctx, cfg)
		require.NoError(t, err)
		require.NoError(t, h.TryEmit("deaf"))
		limited, cancel := context.WithCancel(ctx)
		scheduler.AfterFunc(ctx, time.Second, func(context.Context) { cancel() })
		err = h.Shutdown(limited)
		assert.ErrorIs(t, err, handler.ErrLost)
		assert.Equal(t, time.Second, scheduler.Since(ctx, start))
		assert.Equal(t, err, h.Shutdown(ctx))
		assert.Equal(t, 10*time.Second, scheduler.Since(ctx, start))
	})
}

func TestShutdownPastItsDeadlineDoesNotWaitForABlockedOnOutcome(t *testing.T) {
	test := func(ctx context.Context, t *testing.T) {
		unblocked := make(chan struct{})
		var reports atomic.Int64
		cfg := quietConfig()
		cfg.Handle = func(ctx context.Context, _ string) error { return scheduler.Sleep(ctx, time.Hour) }
		cfg.Scheduler = scheduler.NewBounded(1)
		cfg.OnOutcome = func(ctx context.Context, _ handler.Result[string]) {
			assert.NoError(t, scheduler.Await(ctx, unblocked))
			reports.Add(1)
		}
		h, err := handler.New(ctx, cfg)
		require.NoError(t, err)
		for _, key := range []string{"a", "b", "c"} {
			require.NoError(t, h.Emit(ctx, key))
		}
		ended, cancel := context.WithCancel(ctx)
		cancel()
		err = h.Shutdown(ended)
		assert.ErrorIs(t, err, handler.ErrLost)
		assert.ErrorIs(t, err, context.Canceled)
		close(unblocked)
		assert.ErrorIs(t, h.Shutdown(ctx), handler.ErrLost)
		assert.EqualValues(t, 3, reports.Load())
	}
	t.Run("virtual time", func(t *testing.T) {
		virtualtime.Run(t, func(ctx context.Context, _ *virtualtime.Scheduler) { test(ctx, t) })
	})
	t.Run("goroutines", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t.Context(), t) })
	})
}

func TestShutdownPastItsDeadlineWaitsForAnOnOutcomeThatMakesProgress(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) {
		record := c.OnOutcome
		c.Scheduler = scheduler.NewBounded(1)
		c.OnOutcome = func(ctx context.Context, result handler.Result[job]) {
			assert.NoError(t, scheduler.Sleep(ctx, 900*ms))
			record(ctx, result)
		}
	}, func(r *rig) {
		r.at(0, ownPartitions("p", 5, time.Hour)...)
		_ = r.shutDownLosing(r.endsAt(time.Second), "4 abandoned, 1 still in a call")
		assert.Len(t, r.results, 5)
	})
}
