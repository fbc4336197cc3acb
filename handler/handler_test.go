package handler_test

import (
	"context"
	"io/fs"
	"log/slog"
	"math"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/scheduler"
)

func TestNewNamesWhatIsWrong(t *testing.T) {
	batch := func(context.Context, []job) error { return nil }
	for want, spoil := range map[string]func(*handler.Config[job]){
		"Config.PartitionKey must not be nil":                                 func(c *handler.Config[job]) { c.PartitionKey = nil },
		"Config.Handle must not be nil, unless there is a Config.HandleBatch": func(c *handler.Config[job]) { c.Handle = nil },
		"Properties.DebounceTime must not be negative, got -1s":               func(c *handler.Config[job]) { c.Properties.DebounceTime = -time.Second },
		"Properties.MaxWait must not be negative, got -1ms":                   func(c *handler.Config[job]) { c.Properties.MaxWait = -ms },
		"Properties.MaxAllowedLag must not be negative, got -1ms":             func(c *handler.Config[job]) { c.Properties.MaxAllowedLag = -ms },
		"Properties.PartitionTTLFactor must not be negative, got -1":          func(c *handler.Config[job]) { c.Properties.PartitionTTLFactor = -1 },
		"Properties.RetryCount must not be negative, got -2":                  func(c *handler.Config[job]) { c.Properties.RetryCount = -2 },
		"Properties.Backoff must not be negative, got -1ms":                   func(c *handler.Config[job]) { c.Properties.Backoff = -ms },
		"Properties.RevisitAfter must not be negative, got -1ms":              func(c *handler.Config[job]) { c.Properties.RevisitAfter = -ms },
		"Properties.WorkersPerCore must be positive, got 0":                   func(c *handler.Config[job]) { c.Properties.WorkersPerCore = 0 },
		"Config.Handle and Config.HandleBatch must not both be set":           func(c *handler.Config[job]) { c.HandleBatch = batch },
		"Config.Context cannot be used with Config.HandleBatch, as a call has many events": func(c *handler.Config[job]) {
			c.Handle, c.HandleBatch, c.Context = nil, batch, func(ctx, _ context.Context) context.Context { return ctx }
		},
		"Properties.MaxBatch must be positive with Config.HandleBatch, got 0": func(c *handler.Config[job]) {
			c.Handle, c.HandleBatch, c.Properties.MaxBatch = nil, batch, 0
		},
		"Properties.MaxBatch must not be negative, got -1":    func(c *handler.Config[job]) { c.Properties.MaxBatch = -1 },
		"Properties.BufferSize must be positive, got 0":       func(c *handler.Config[job]) { c.Properties.BufferSize = 0 },
		"Properties.QueueCap must be positive, got -3":        func(c *handler.Config[job]) { c.Properties.QueueCap = -3 },
		"Properties.MaxPending must be positive, got 0":       func(c *handler.Config[job]) { c.Properties.MaxPending = 0 },
		"Properties.CatchUpKeys must not be negative, got -1": func(c *handler.Config[job]) { c.Properties.CatchUpKeys = -1 },
	} {
		cfg := (&rig{}).config()
		spoil(&cfg)
		_, err := handler.New(t.Context(), cfg)
		assert.EqualError(t, err, `handler "jobs": `+want)
	}
}

func TestPropertiesWrittenFromScratchPointToTheDefaults(t *testing.T) {
	cfg := (&rig{}).config()
	cfg.Properties = &handler.Properties{DebounceTime: time.Second}
	_, err := handler.New(t.Context(), cfg)
	assert.ErrorContains(t, err, "must start from DefaultProperties()")
}

func TestTheDefaults(t *testing.T) {
	assert.Equal(t, &handler.Properties{
		DebounceTime: 2 * time.Second, MaxAllowedLag: 10 * time.Second, PartitionTTLFactor: 10, RetryCount: 3,
		Backoff: time.Second, WorkersPerCore: 5, BufferSize: 10_000, QueueCap: 20_000, MaxPending: 1_000_000,
		AttemptTimeout: 5 * time.Minute, RevisitAfter: 30 * time.Second, CatchUpKeys: math.MaxInt, MaxBatch: 100,
	}, handler.DefaultProperties())
}

func TestTheDefaultPoolHasFiveWorkersForEachOfFourVirtualCores(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.at(0, ownPartitions("p", 30, time.Second)...)
		r.at(100 * ms)
		assert.Len(t, r.calls, 20)
	})
}

func TestResultsSayWhatHappened(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		old, latest := job{id: "old"}, job{id: "latest", fails: 1}
		r.at(0, old)
		r.at(30*ms, latest)
		r.at(time.Second)
		assert.Equal(t, map[string]handler.Result[job]{
			"old":    {Event: old, Outcome: handler.Superseded, Replacement: latest},
			"latest": {Event: latest, Outcome: handler.Handled, Attempts: 2, Lag: 100 * ms},
		}, r.results)
		assert.Equal(t, handler.Stats{
			Accepted: 2, Handled: 1, Superseded: 1, Retries: 1, Partitions: 1, DebounceKeys: 1, Enabled: true,
		}, r.Stats())
	})
}

func TestANewerEventDoesNotAbortRunningWork(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) { c.Properties.DebounceTime = 50 * ms }, func(r *rig) {
		for i, id := range []string{"a", "b", "c"} {
			r.at(time.Duration(i)*100*ms, job{id: id, takes: time.Second})
		}
		r.at(time.Minute)
		assert.Equal(t, []call{{"a", 50 * ms, 1050 * ms}, {"b", 1050 * ms, 2050 * ms}, {"c", 2050 * ms, 3050 * ms}}, r.calls)
	})
}

func TestKeysRunInTheOrderThatTheirQuietPeriodsEnd(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.at(0, job{id: "busy", key: "busy", takes: time.Second}, job{id: "a1", key: "a"})
		r.at(10*ms, job{id: "b", key: "b"})
		r.at(20*ms, job{id: "c", key: "c"})
		r.at(30*ms, job{id: "a2", key: "a"})
		r.at(2 * time.Second)
		assert.Equal(t, []string{"busy", "b", "c", "a2"}, r.called())
	})
}

func TestABackoffHoldsNoWorker(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) { c.Scheduler = scheduler.NewBounded(1) }, func(r *rig) {
		r.at(0, job{id: "failing", partition: "f", fails: 1})
		r.at(10*ms, job{id: "other"})
		r.at(time.Second)
		assert.Equal(t, call{"other", 110 * ms, 110 * ms}, r.calls[1])
	})
}

func TestQueueCapClosesTheGate(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) {
		c.Scheduler, c.Properties.QueueCap, c.Properties.BufferSize = scheduler.NewBounded(1), 2, 3
	}, func(r *rig) {
		r.at(0, ownPartitions("first", 3, time.Second)...)
		r.at(100*ms, ownPartitions("late", 4, 0)...) // One was already asked for.
		assert.Equal(t, handler.ErrFull, r.TryEmit(job{id: "refused"}))
		r.at(1100*ms, job{id: "accepted"})
		assert.Equal(t, 2100*ms, r.vt.Elapsed(), "when fewer than two partitions wait")
	})
}

func TestNoPanicEndsThePipeline(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) {
		c.Properties.RevisitAfter = 0
		handle, record := c.Handle, c.OnOutcome
		c.Handle = func(ctx context.Context, j job) error {
			if err := handle(ctx, j); err != nil {
				panic(err)
			}
			return nil
		}
		c.OnOutcome = func(ctx context.Context, result handler.Result[job]) { record(ctx, result); panic("hook") }
		c.LogIdentifier = func(job) string { panic("identifier") }
		c.Timestamp = func(job) time.Time { panic("timestamp") }
		c.Logger = slog.New(slog.NewTextHandler(panicWriter{}, &slog.HandlerOptions{Level: slog.LevelDebug}))
	}, func(r *rig) {
		defer r.Observe(func(handler.Attempt) { panic("observer") })()
		r.at(0, job{id: "old"}, job{id: "once", fails: 1}, job{id: "always", key: "k", fails: 99})
		r.at(time.Minute, job{id: "later"})
		r.at(2 * time.Minute)
		assert.Equal(t, map[string]handler.Outcome{
			"old": handler.Superseded, "once": handler.Handled, "always": handler.Failed, "later": handler.Handled,
		}, r.outcomes())
		var panicked *flux.PanicError
		assert.ErrorAs(t, r.results["always"].Err, &panicked)
	})
}

type panicWriter struct{}

func (panicWriter) Write([]byte) (int, error) { panic("writer") }

func TestANilPointerAsAnErrorIsRetriedLikeAnyOther(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) {
		c.Properties.RevisitAfter = 0
		c.Handle = func(context.Context, job) error { return (*fs.PathError)(nil) }
	}, func(r *rig) {
		r.at(0, job{id: "A"}, job{id: "B", key: "k"})
		r.at(time.Minute)
		assert.Equal(t, handler.Stats{Accepted: 2, Failed: 2, Retries: 6, Enabled: true}, r.Stats())
	})
}

func TestGoexitInHandleIsAFailedAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, err := handler.New(t.Context(), handler.Config[string]{
			PartitionKey: func(s string) string { return s },
			Handle:       func(context.Context, string) error { runtime.Goexit(); return nil },
			Scheduler:    scheduler.NewBounded(1),
			Logger:       slog.New(slog.DiscardHandler),
		})
		require.NoError(t, err)
		require.NoError(t, h.TryEmit("a"))
		require.ErrorIs(t, h.Shutdown(t.Context()), handler.ErrLost)
		assert.Equal(t, handler.Stats{Accepted: 1, Failed: 1, Retries: 3, Enabled: true}, h.Stats())
	})
}

func TestARefusalByTheUsersSchedulerIsRetried(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) {
		c.Scheduler, c.Properties.QueueCap = &countingScheduler{Scheduler: scheduler.NewBounded(1), refuse: 5}, 1
		c.Properties.RevisitAfter = 0
	}, func(r *rig) {
		r.at(0, job{id: "refused"})
		r.at(time.Minute, job{id: "second"}, job{id: "third", key: "k"})
		r.at(2 * time.Minute)
		assert.ErrorIs(t, r.results["refused"].Err, scheduler.ErrRejected)
		assert.Equal(t, []string{"second", "third"}, r.called())
	})
}

func TestHandleCanEmit(t *testing.T) {
	var self *rig
	withRig(t, func(c *handler.Config[job]) {
		handle := c.Handle
		c.Handle = func(ctx context.Context, j job) error {
			if j.id == "cause" {
				assert.NoError(t, self.TryEmit(job{id: "effect"}))
			}
			return handle(ctx, j)
		}
	}, func(r *rig) {
		self = r
		r.at(0, job{id: "cause"})
		r.at(200 * ms)
		assert.Equal(t, []string{"cause", "effect"}, r.called())
	})
}

func TestObserveSeesEachAttemptUntilStopped(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) { c.Properties.Backoff = 0 }, func(r *rig) {
		var seen []handler.Attempt
		stop := r.Observe(func(a handler.Attempt) { seen = append(seen, a) })
		r.at(0, job{id: "A", takes: 30 * ms, fails: 1})
		r.at(time.Second, job{id: "B"})
		stop()
		r.at(2 * time.Second)
		assert.Equal(t, []handler.Attempt{
			{Number: 1, Lag: 100 * ms, Duration: 30 * ms, Err: errBoom},
			{Number: 2, Lag: 130 * ms, Duration: 30 * ms},
		}, seen)
	})
}

func TestEndingTheContextOfNewLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		h, err := handler.New(ctx, handler.Config[string]{
			PartitionKey: func(s string) string { return s },
			Handle:       func(ctx context.Context, _ string) error { return ctx.Err() },
			Logger:       slog.New(slog.DiscardHandler),
		})
		require.NoError(t, err)
		require.NoError(t, h.Emit(ctx, "before"))
		cancel()
		require.NoError(t, h.TryEmit("after"))
		require.NoError(t, h.Shutdown(t.Context()))
		assert.EqualValues(t, 2, h.Stats().Handled)
	})
}
