package handler_test

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/scheduler"
)

func TestStatusFollowsTheHandlersLife(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		assert.Equal(t, handler.Status{State: handler.Running, Workers: 20, MaxAllowedLag: 10 * time.Second, CatchUpKeys: math.MaxInt}, r.Status())
		r.at(0, job{id: "A", takes: time.Minute})
		r.at(time.Second)
		require.NoError(t, r.switches.Disable("jobs"))
		assert.Equal(t, "disabled", r.Status().State.String())
		scheduler.AfterFunc(r.ctx, time.Second, func(context.Context) { assert.Equal(t, "draining", r.Status().State.String()) })
		require.NoError(t, r.Shutdown(r.ctx))
		assert.Equal(t, handler.Status{State: handler.Stopped, Workers: 20, MaxAllowedLag: 10 * time.Second, CatchUpKeys: math.MaxInt}, r.Status())
	})
}

func TestStatusNamesTheOldestEventAndTheLongestCalls(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) { c.Scheduler = scheduler.NewBounded(7) }, func(r *rig) {
		for i, j := range ownPartitions("p", 9, time.Hour) {
			if i == 0 {
				j.takes = 20 * time.Second
			}
			r.at(time.Duration(i)*time.Second, j)
		}
		r.at(30100 * ms)
		status := r.Status()
		assert.Equal(t, "p1", status.OldestEvent)
		assert.Equal(t, 29100*ms, status.OldestPending)
		assert.Equal(t, 7, status.BusyWorkers)
		assert.Equal(t, 7, status.Workers)
		require.Len(t, status.Calls, 5)
		for i, c := range status.Calls {
			assert.Equal(t, handler.Call{Event: fmt.Sprint("p", i+1), Attempt: 1, Duration: time.Duration(29-i) * time.Second}, c)
		}
	})
}

func TestStatusShowsACallThatIgnoresBeingAbandoned(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) {
		handle := c.Handle
		c.Handle = func(ctx context.Context, j job) error { return handle(context.WithoutCancel(ctx), j) }
	}, func(r *rig) {
		r.at(0, job{id: "stubborn", takes: time.Hour})
		_ = r.shutDownLosing(r.endsAt(time.Second), "1 still in a call")
		assert.Equal(t, handler.Draining, r.Status().State)
		assert.Equal(t, []handler.Call{{Event: "stubborn", Attempt: 1, Duration: time.Second}}, r.Status().Calls)
	})
}

func TestStatusHasTheLatestFailures(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) {
		c.Properties.RetryCount, c.Properties.Backoff, c.Properties.RevisitAfter = 1, 0, 0
	}, func(r *rig) {
		start := scheduler.Now(r.ctx)
		for i := range 8 {
			r.at(time.Duration(i)*time.Second, job{id: fmt.Sprint(i), fails: 99})
		}
		r.at(time.Minute + 100*ms)
		failures := r.Status().Failures
		require.Len(t, failures, 10)
		assert.Equal(t, []handler.Failure{
			{Event: "7", Attempt: 2, Final: true, Err: errBoom, Time: start.Add(7100 * ms), Age: 53 * time.Second},
			{Event: "7", Attempt: 1, Err: errBoom, Time: start.Add(7100 * ms), Age: 53 * time.Second},
		}, failures[:2])
		assert.Equal(t, "3", failures[9].Event)
	})
}

func TestAPipelinesStatusCoversEverySubscription(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		cfg, start := r.config(), scheduler.Now(r.ctx)
		cfg.OnOutcome = nil
		cfg.Timestamp = func(j job) time.Time { return start.Add(-j.takes) }
		p, err := handler.NewPipeline(cfg)
		require.NoError(t, err)
		for _, j := range []job{{id: "new", takes: time.Minute}, {id: "old", takes: time.Hour}} {
			require.NoError(t, r.vt.Schedule(r.ctx, func(ctx context.Context) { _, _ = p.CreateFlux(flux.Just(j)).Collect(ctx) }))
		}
		r.at(time.Second)
		status := p.Status()
		assert.Equal(t, "old", status.OldestEvent)
		assert.Equal(t, time.Hour+time.Second, status.OldestPending)
		assert.Equal(t, 2, status.BusyWorkers)
		r.at(2 * time.Hour)
		assert.Zero(t, p.Status().BusyWorkers)
	})
}

// withWarnings is withRig for a handler whose warnings with that message are written to text.
func withWarnings(t *testing.T, message string, change func(*handler.Properties), test func(r *rig, lines func() []string)) {
	var text strings.Builder
	withRig(t, func(c *handler.Config[job]) { c.Logger = logTo(&text, slog.LevelWarn); change(c.Properties) }, func(r *rig) {
		test(r, func() (lines []string) {
			for line := range strings.Lines(text.String()) {
				if attrs, ok := strings.CutPrefix(line, fmt.Sprintf("level=WARN msg=%q ", message)); ok {
					lines = append(lines, strings.TrimSpace(attrs))
				}
			}
			return lines
		})
	})
}

func TestACallThatOutlastsMaxAllowedLagIsLoggedWhileItRuns(t *testing.T) {
	withWarnings(t, "call is still running", func(*handler.Properties) {}, func(r *rig, lines func() []string) {
		r.at(0, job{id: "slow", partition: "a", takes: 9 * time.Second})
		r.at(time.Second, job{id: "hung", partition: "b", takes: time.Hour})
		r.at(5*time.Second, job{id: "twice", partition: "c", takes: time.Minute, fails: 1})
		r.at(11099 * ms)
		assert.Empty(t, lines())
		r.at(11100 * ms)
		assert.Len(t, lines(), 1)
		r.at(30 * time.Minute)
		assert.Equal(t, []string{
			"event=hung attempt=1 running=10s", "event=twice attempt=1 running=10s", "event=twice attempt=2 running=10s",
		}, lines())
	})
}

func TestWithNoMaxAllowedLagNoCallIsOverdue(t *testing.T) {
	withWarnings(t, "call is still running", func(p *handler.Properties) { p.MaxAllowedLag = 0 }, func(r *rig, lines func() []string) {
		r.at(0, job{id: "A", takes: time.Hour})
		r.at(time.Minute)
		assert.Empty(t, lines())
	})
}

func TestAFloodOfWarningsIsSummarised(t *testing.T) {
	withWarnings(t, "handler is lagging", func(p *handler.Properties) { p.MaxAllowedLag = ms }, func(r *rig, lines func() []string) {
		for i, j := range ownPartitions("p", 250, 0) {
			r.at(time.Duration(i)*100*ms, j)
		}
		r.at(time.Minute)
		require.Len(t, lines(), 13)
		assert.Equal(t, []string{
			"event=p9 lag=100ms", "event=p99 lag=100ms count=90", "event=p199 lag=100ms count=100", "event=p249 lag=100ms count=50",
		}, lines()[9:])

		r.at(time.Hour, ownPartitions("q", 12, 0)...)
		r.at(time.Hour + time.Second)
		assert.Len(t, lines(), 13+10, "after a calm, the first few come at once again")
		require.NoError(t, r.Shutdown(r.ctx))
		assert.Contains(t, lines()[13+10], "count=2", "Shutdown writes what is held back")
	})
}

func TestRefusalsAfterShutdownAreSummarisedWithNoTimer(t *testing.T) {
	withWarnings(t, "refused event", func(*handler.Properties) {}, func(r *rig, lines func() []string) {
		require.NoError(t, r.Shutdown(r.ctx))
		for range 100 {
			require.Error(t, r.TryEmit(job{id: "late"}))
		}
		assert.Len(t, lines(), 10)
		assert.Zero(t, r.vt.Pending())
		r.at(time.Minute)
		require.Error(t, r.TryEmit(job{id: "later"}))
		assert.Equal(t, `event=late error="handler: shut down" count=90`, lines()[10])
	})
}

func TestStatusSaysWhetherACallHasSucceededSinceTheLatestFailure(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.at(0, job{id: "first"})
		r.at(time.Second, job{id: "second", fails: 1})
		assert.False(t, r.Status().Recovered, "nothing has failed")
		r.at(1100 * ms)
		assert.False(t, r.Status().Recovered)
		assert.Equal(t, "second", r.Status().LagEvent)
		r.at(time.Minute)
		assert.True(t, r.Status().Recovered)
	})
}

func TestLagBeginsWhenTheQuietPeriodEnds(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) { c.Properties.DebounceTime = time.Minute }, func(r *rig) {
		r.at(0, job{id: "slow", takes: time.Minute})
		r.at(59 * time.Second)
		assert.Zero(t, r.Status().Lag)
		r.at(75 * time.Second)
		assert.Equal(t, 15*time.Second, r.Status().Lag)
	})
}
