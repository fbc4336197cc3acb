package health_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/admin/health"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errDown = errors.New("down")

// A rig is a real handler, whose dependency the test can break.
type rig struct {
	*handler.DebouncingParallelHandler[string]
	t        *testing.T
	vt       *virtualtime.Scheduler
	switches *handler.DisablingService
	down     atomic.Bool
}

// withRig has calls that hang for the event "hang", and always fail for "bad".
func withRig(t *testing.T, change func(*handler.Properties), test func(*rig)) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		r := &rig{t: t, vt: vt, switches: handler.NewDisablingService()}
		props := handler.DefaultProperties()
		if change != nil {
			change(props)
		}
		var err error
		r.DebouncingParallelHandler, err = handler.New(ctx, handler.Config[string]{
			Name: "h", PartitionKey: func(s string) string { return s }, Handle: r.handle,
			Properties: props, Disabling: r.switches, Logger: slog.New(slog.DiscardHandler),
		})
		require.NoError(t, err)
		test(r)
		_ = r.Shutdown(ctx) // Some tests leave events that are lost.
	})
}

func (r *rig) handle(ctx context.Context, event string) error {
	switch {
	case event == "hang":
		return scheduler.Sleep(ctx, time.Hour)
	case event == "bad", r.down.Load():
		return errDown
	}
	return scheduler.Sleep(ctx, 100*time.Millisecond)
}

func (r *rig) emit(event string) { require.NoError(r.t, r.TryEmit(event)) }

func (r *rig) expect(after time.Duration, want ...string) {
	r.t.Helper()
	r.vt.Advance(after)
	assert.Equal(r.t, want, health.Of(r.Stats(), r.Status()), "at %v", r.vt.Elapsed())
}

func TestAHandlerAtItsLimitsIsRefusing(t *testing.T) {
	withRig(t, func(p *handler.Properties) {
		p.MaxPending, p.BufferSize, p.DebounceTime, p.MaxAllowedLag = 1, 1, time.Minute, 0
	}, func(r *rig) {
		for i := range 500 {
			_ = r.TryEmit(fmt.Sprint(i))
		}
		require.EqualValues(t, 498, r.Stats().Refused)
		r.expect(time.Second, "refusing", "full")
		r.expect(30*time.Second, "full")
		r.expect(time.Minute, "healthy")
	})
}

func TestKeptKeysAreStaleUntilTheyAreHandled(t *testing.T) {
	withRig(t, func(p *handler.Properties) { p.RevisitAfter = time.Hour }, func(r *rig) {
		r.down.Store(true)
		r.emit("a")
		r.expect(30*time.Second, "failing", "stale")
		r.down.Store(false)
		r.expect(10*time.Minute, "stale")
		r.RevisitNow()
		r.expect(time.Second, "healthy")
	})
}

func TestAHandlerCanBeStuckAndDisabled(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.emit("hang")
		r.expect(13*time.Second, "stuck", "behind")
		require.NoError(t, r.switches.Disable("h"))
		r.expect(0, "stuck", "disabled")
	})
}

func TestRecoveryShowsWithinSeconds(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.down.Store(true)
		r.emit("a")
		r.expect(2*time.Second, "failing")
		r.down.Store(false)
		r.expect(5*time.Second, "healthy")
		assert.Len(t, r.Status().Failures, 1, "the history stays")
	})
}

func TestSuccessesDoNotHideFailuresThatGoOn(t *testing.T) {
	withRig(t, func(p *handler.Properties) { p.DebounceTime, p.RetryCount, p.RevisitAfter = 0, 0, 0 }, func(r *rig) {
		for range 5 {
			r.emit("bad")
			r.emit("good")
			r.expect(3*time.Second, "failing")
		}
		r.emit("bad")
		r.expect(59*time.Second, "failing") // No call has succeeded since.
		r.expect(time.Second, "healthy")
	})
}

func TestAWaitThatWasAskedForIsNotBehind(t *testing.T) {
	t.Run("a pause", func(t *testing.T) {
		withRig(t, nil, func(r *rig) {
			require.NoError(t, r.switches.Disable("h"))
			r.emit("a")
			r.expect(time.Hour, "disabled")
			require.NoError(t, r.switches.Enable("h"))
			r.expect(50*time.Millisecond, "healthy")
			require.Greater(t, r.Status().OldestPending, time.Hour)
		})
	})
	t.Run("no MaxAllowedLag", func(t *testing.T) {
		withRig(t, func(p *handler.Properties) { p.MaxAllowedLag = 0 }, func(r *rig) {
			r.emit("hang")
			r.expect(time.Minute, "healthy")
		})
	})
	t.Run("a busy key", func(t *testing.T) {
		withRig(t, nil, func(r *rig) {
			for range 70 {
				r.emit("a")
				r.expect(time.Second, "healthy")
			}
		})
	})
}

func TestAPipelineWithRoomIsHealthy(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, _ *virtualtime.Scheduler) {
		var p *handler.Pipeline[string]
		p, err := handler.NewPipeline(handler.Config[string]{
			PartitionKey: func(s string) string { return s },
			Handle: func(context.Context, string) error {
				assert.Equal(t, []string{"healthy"}, health.Of(p.Stats(), p.Status()))
				return nil
			},
			Logger: slog.New(slog.DiscardHandler),
		})
		require.NoError(t, err)
		handled, err := p.CreateFlux(flux.Just("a", "b")).Collect(ctx)
		require.NoError(t, err)
		assert.Len(t, handled, 2)
	})
}

func TestTheFactsOfAConsumerAndOfShuttingDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = time.Minute
		lostFor := func(d time.Duration) handler.SourceStatus {
			return handler.SourceStatus{NoBrokerSince: time.Now().Add(-d)}
		}
		for name, c := range map[string]struct {
			status handler.Status
			want   []string
		}{
			"a lost connection":    {handler.Status{MaxAllowedLag: limit, Source: lostFor(limit)}, []string{"healthy"}},
			"no broker":            {handler.Status{MaxAllowedLag: limit, Source: lostFor(limit + 1)}, []string{"disconnected"}},
			"no broker, no limit":  {handler.Status{Source: lostFor(11 * time.Second)}, []string{"disconnected"}},
			"a blip, and no limit": {handler.Status{Source: lostFor(time.Second)}, []string{"healthy"}},
			"nothing decodes":      {handler.Status{Source: handler.SourceStatus{DecodeErr: errDown}}, []string{"undecodable"}},
			"stopped with an error": {
				handler.Status{State: handler.Stopped, Source: handler.SourceStatus{Err: errDown, DecodeErr: errDown}},
				[]string{"crashed", "stopped"},
			},
			"stopped after failing":   {handler.Status{State: handler.Stopped, Failures: make([]handler.Failure, 1)}, []string{"stopped"}},
			"draining while disabled": {handler.Status{State: handler.Draining}, []string{"draining", "disabled"}},
		} {
			got := health.Of(handler.Stats{}, c.status)
			assert.Equal(t, c.want, got, name)
			assert.Subset(t, health.All(), got, name)
		}
	})
}
