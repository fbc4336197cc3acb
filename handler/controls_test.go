package handler_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/scheduler"
)

func TestAnImpossibleControlIsRejectedByName(t *testing.T) {
	props := handler.DefaultProperties()
	props.AttemptTimeout, props.MaxBackoff, props.MaxPendingPerPartition = -ms, -time.Second, -1
	assert.EqualError(t, props.Validate(), `Properties.AttemptTimeout must not be negative, got -1ms
Properties.MaxBackoff must not be negative, got -1s
Properties.MaxPendingPerPartition must not be negative, got -1`)
}

func TestAttemptTimeoutGivesEachCallItsOwnDeadline(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) {
		c.Properties.AttemptTimeout, c.Properties.RetryCount, c.Properties.Backoff = time.Second, 1, 0
		c.Properties.RevisitAfter = 0
		handle := c.Handle
		c.Handle = func(ctx context.Context, j job) error {
			deadline, _ := ctx.Deadline()
			assert.Equal(t, scheduler.Now(ctx).Add(time.Second), deadline)
			child, cancel := context.WithCancel(ctx)
			defer cancel()
			_ = handle(child, j)
			assert.Equal(t, ctx.Err(), child.Err())
			return child.Err()
		}
	}, func(r *rig) {
		r.at(0, job{id: "hangs", takes: time.Hour}, job{id: "quick", key: "k", takes: 900 * ms})
		r.at(time.Minute)
		assert.Equal(t, []call{{"hangs", 100 * ms, 1100 * ms}, {"hangs", 1100 * ms, 2100 * ms}, {"quick", 2100 * ms, 3000 * ms}}, r.calls)
		assert.Equal(t, map[string]handler.Outcome{"hangs": handler.Failed, "quick": handler.Handled}, r.outcomes())
		assert.ErrorIs(t, r.results["hangs"].Err, context.DeadlineExceeded)
		assert.ErrorContains(t, r.results["hangs"].Err, "outlasted Properties.AttemptTimeout, which is 1s")
	})
}

func TestACallThatOverrunsKeepsItsPartitionAndItsResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, cfg := time.Now(), quietConfig()
		cfg.Properties.DebounceTime, cfg.Properties.AttemptTimeout = 0, time.Second
		var timedOut []time.Duration
		cfg.Handle = func(ctx context.Context, _ string) error {
			<-ctx.Done()
			timedOut = append(timedOut, time.Since(start))
			time.Sleep(time.Minute)
			return nil
		}
		h, err := handler.New(t.Context(), cfg)
		require.NoError(t, err)
		for range 2 {
			require.NoError(t, h.Emit(t.Context(), "a"))
			time.Sleep(ms)
		}
		require.NoError(t, h.Shutdown(t.Context()))
		assert.Equal(t, []time.Duration{time.Second, 62 * time.Second}, timedOut)
		assert.Equal(t, handler.Stats{Accepted: 2, Handled: 2, Enabled: true}, h.Stats())
	})
}

func TestAbandoningCancelsACallBeforeItsAttemptTimeout(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) { c.Properties.AttemptTimeout = time.Minute }, func(r *rig) {
		r.at(0, job{id: "A", takes: time.Hour})
		first := r.shutDownLosing(r.endsAt(time.Second), "0 abandoned, 1 still in a call")
		assert.Equal(t, first, r.Shutdown(r.ctx))
		assert.Equal(t, []call{{"A", 0, time.Second}}, r.calls)
		assert.Equal(t, handler.Abandoned, r.results["A"].Outcome)
		assert.NotErrorIs(t, r.results["A"].Err, context.DeadlineExceeded)
	})
}

func TestMaxBackoffBoundsTheWaitAfterAnOutage(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) {
		c.Properties.RetryCount, c.Properties.Backoff, c.Properties.MaxBackoff = 200, time.Second, 30*time.Second
		handle, start := c.Handle, time.Time{}
		c.Handle = func(ctx context.Context, j job) error {
			if start.IsZero() {
				start = scheduler.Now(ctx)
			}
			if scheduler.Since(ctx, start) < time.Hour {
				return errBoom
			}
			return handle(ctx, j)
		}
	}, func(r *rig) {
		r.at(0, job{id: "old"})
		r.at(time.Hour+time.Second, job{id: "fresh"})
		r.at(time.Hour + 31*time.Second)
		assert.Equal(t, []string{"old", "fresh"}, r.called())
	})
}

// failingWith makes the failures of a rig's jobs return err.
func failingWith(err error) func(*handler.Config[job]) {
	return func(c *handler.Config[job]) {
		c.Properties.MaxBackoff = time.Second
		handle := c.Handle
		c.Handle = func(ctx context.Context, j job) error {
			if handle(ctx, j) != nil {
				return fmt.Errorf("wrapped: %w", err)
			}
			return nil
		}
	}
}

func TestAPermanentErrorIsNotRetried(t *testing.T) {
	for _, err := range []error{handler.Permanent(errBoom), handler.RetryAfter(handler.Permanent(errBoom), ms)} {
		withRig(t, failingWith(err), func(r *rig) {
			r.at(0, job{id: "A", fails: 1})
			r.at(100 * ms)
			result := r.results["A"]
			assert.Equal(t, 1, result.Attempts)
			assert.ErrorIs(t, result.Err, errBoom)
			assert.EqualError(t, result.Err, `handler "jobs": event A: wrapped: boom`)
		})
	}
}

func TestRetryAfterWaitsExactlyAndStillCounts(t *testing.T) {
	for asked, wait := range map[time.Duration]time.Duration{time.Minute: time.Minute, ms: ms, -time.Hour: 0} {
		withRig(t, func(c *handler.Config[job]) {
			failingWith(handler.RetryAfter(errBoom, asked))(c)
			c.Properties.RevisitAfter = 0
		}, func(r *rig) {
			r.at(0, job{id: "A", fails: 99})
			r.at(time.Hour)
			require.Len(t, r.calls, 4)
			for i, c := range r.calls {
				assert.Equal(t, 100*ms+time.Duration(i)*wait, c.start)
			}
			assert.ErrorIs(t, r.results["A"].Err, flux.ErrRetriesExhausted)
			assert.ErrorIs(t, r.results["A"].Err, errBoom)
		})
	}
}

func TestTheMarkersGiveNilForNil(t *testing.T) {
	assert.NoError(t, handler.Permanent(nil))
	assert.NoError(t, handler.RetryAfter(nil, time.Second))
}

func TestAHungPartitionCannotUseUpMaxPending(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) {
		c.Properties.MaxPending, c.Properties.BufferSize, c.Properties.MaxPendingPerPartition = 5, 1, 3
	}, func(r *rig) {
		for i := range 10 {
			err := r.TryEmit(job{id: fmt.Sprint(i), partition: "hung", key: fmt.Sprint(i), takes: time.Hour})
			assert.Equal(t, i >= 3, errors.Is(err, handler.ErrFull), i)
		}
		r.at(0, ownPartitions("healthy", 2, 0)...)
		r.at(100 * ms)
		assert.EqualValues(t, 2, r.Stats().Handled)

		waiting := job{id: "waiting", partition: "hung"}
		assert.ErrorContains(t, r.TryEmit(waiting), "MaxPendingPerPartition")
		assert.Equal(t, context.Canceled, r.Emit(r.endsAt(time.Minute), waiting))
		require.NoError(t, r.Emit(r.ctx, waiting))
		assert.Equal(t, time.Hour+100*ms, r.vt.Elapsed(), "when the first call returns")
	})
}

func TestShutdownRefusesAnEmitThatWaitsForItsPartition(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) { c.Properties.MaxPendingPerPartition = 1 }, func(r *rig) {
		r.at(0, job{id: "A", takes: time.Hour})
		scheduler.AfterFunc(r.ctx, time.Second, func(ctx context.Context) { assert.NoError(t, r.Shutdown(ctx)) })
		assert.Equal(t, handler.ErrClosed, r.Emit(r.ctx, job{id: "B"}))
		assert.Equal(t, time.Second, r.vt.Elapsed())
	})
}

func TestAFluxHasNoLimitPerPartition(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		cfg := r.config()
		cfg.OnOutcome, cfg.Properties.MaxPendingPerPartition = nil, 1
		p, err := handler.NewPipeline(cfg)
		require.NoError(t, err)
		handled, err := p.CreateFlux(flux.Just(job{key: "a"}, job{key: "b"})).Collect(r.ctx)
		require.NoError(t, err)
		assert.Len(t, handled, 2)
		assert.Zero(t, r.vt.Elapsed())
	})
}

type tenantKey struct{}

func withTenant(ctx context.Context, tenant string) context.Context {
	return context.WithValue(ctx, tenantKey{}, tenant)
}

// carryTenant notes the tenant that each call of Handle is given.
func carryTenant(t *testing.T, tenants map[string]any) func(*handler.Config[job]) {
	return func(c *handler.Config[job]) {
		c.Context = func(ctx, emitted context.Context) context.Context {
			assert.NoError(t, emitted.Err())
			return context.WithValue(ctx, tenantKey{}, emitted.Value(tenantKey{}))
		}
		handle := c.Handle
		c.Handle = func(ctx context.Context, j job) error {
			tenants[j.id] = ctx.Value(tenantKey{})
			return handle(ctx, j)
		}
	}
}

func TestContextHasTheValuesThatCameWithTheEventBeingHandled(t *testing.T) {
	tenants := map[string]any{}
	withRig(t, carryTenant(t, tenants), func(r *rig) {
		var publisher handler.Publisher
		require.NoError(t, handler.Register(&publisher, r.DebouncingParallelHandler))
		ctx, cancel := context.WithCancel(t.Context())
		require.NoError(t, r.Emit(withTenant(ctx, "replaced"), job{id: "old"}))
		require.NoError(t, r.Emit(withTenant(ctx, "acme"), job{id: "retried", fails: 1}))
		r.vt.Advance(0)
		require.NoError(t, r.TryEmit(job{id: "tried", key: "t"}))
		require.NoError(t, publisher.PublishContext(withTenant(ctx, "globex"), job{id: "published", key: "p"}))
		cancel()
	})
	assert.Equal(t, map[string]any{"retried": "acme", "tried": nil, "published": "globex"}, tenants)
}

func TestContextHasTheValuesOfTheSubscriptionToAFlux(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		tenants, cfg := map[string]any{}, r.config()
		carryTenant(t, tenants)(&cfg)
		cfg.OnOutcome = nil
		p, err := handler.NewPipeline(cfg)
		require.NoError(t, err)
		_, err = p.CreateFlux(flux.Just(job{id: "A"})).Collect(withTenant(r.ctx, "acme"))
		require.NoError(t, err)
		assert.Equal(t, map[string]any{"A": "acme"}, tenants)
	})
}

func TestABrokenContextFunctionFailsTheAttempt(t *testing.T) {
	for want, broken := range map[string]func(_, _ context.Context) context.Context{
		"Config.Context returned nil": func(_, _ context.Context) context.Context { return nil },
		"no tenant":                   func(_, _ context.Context) context.Context { panic("no tenant") },
	} {
		withRig(t, func(c *handler.Config[job]) { c.Context, c.Properties.RevisitAfter = broken, 0 }, func(r *rig) {
			r.at(0, job{id: "A"})
			r.at(time.Minute)
			assert.ErrorContains(t, r.results["A"].Err, want)
			assert.Empty(t, r.calls)
		})
	}
}

func TestPublishContextWaitsForRoom(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) { c.Properties.MaxPending, c.Properties.BufferSize = 1, 1 }, func(r *rig) {
		var publisher handler.Publisher
		require.NoError(t, handler.Register(&publisher, r.DebouncingParallelHandler))
		roomy := pubRegister(r.ctx, t, &publisher, pubConfig[job]("roomy"))
		r.at(0, ownPartitions("p", 2, time.Second)...)

		err := publisher.PublishContext(r.endsAt(500*ms), job{id: "impatient"})
		assert.EqualError(t, err, `publishing handler_test.job to "jobs": context canceled`)
		require.NoError(t, publisher.PublishContext(r.ctx, job{id: "patient"}))
		assert.Equal(t, 1100*ms, r.vt.Elapsed())
		assert.ErrorIs(t, publisher.PublishContext(r.ctx, 7), handler.ErrNoHandler)
		require.NoError(t, publisher.Shutdown(r.ctx))
		assert.Len(t, roomy.events(handler.Handled), 2)
	})
}
