package handler_test

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/scheduler"
)

// quietConfig is a handler of strings, each its own key, that does nothing and logs nothing.
func quietConfig() handler.Config[string] {
	return handler.Config[string]{
		PartitionKey: func(s string) string { return s },
		Handle:       func(context.Context, string) error { return nil },
		Properties:   handler.DefaultProperties(),
		Logger:       slog.New(slog.DiscardHandler),
	}
}

func TestABurstBelowTheLimitsIsNeverRefused(t *testing.T) {
	h, err := handler.New(t.Context(), quietConfig())
	require.NoError(t, err)
	var publishers sync.WaitGroup
	for range 8 {
		publishers.Go(func() {
			for n := range 5000 {
				_ = h.TryEmit(fmt.Sprint(n % 100))
			}
		})
	}
	publishers.Wait()
	require.NoError(t, h.Shutdown(t.Context()))
	assert.Zero(t, h.Stats().Refused)
	assert.EqualValues(t, 40_000, h.Stats().Accepted)
}

// withStuckPublisher runs test while a publisher is stuck in the logger, inside the stages.
func withStuckPublisher(t *testing.T, test func(h *handler.DebouncingParallelHandler[string], release func())) {
	synctest.Test(t, func(t *testing.T) {
		cfg, stuck := quietConfig(), make(chan struct{})
		cfg.Properties.BufferSize = 4
		cfg.PartitionKey = func(s string) string { return s[:1] }
		cfg.DebounceKey = func(s string) string { return s }
		var created atomic.Int64
		cfg.Logger = slog.New(hookedLog(func(message string) {
			if message == "created debounce flux" && created.Add(1) == 2 {
				<-stuck
			}
		}))
		h, err := handler.New(t.Context(), cfg)
		require.NoError(t, err)
		for _, s := range []string{"first", "following"} {
			go func() { assert.NoError(t, h.TryEmit(s)) }()
			synctest.Wait()
		}
		test(h, func() { close(stuck); synctest.Wait() })
		require.NoError(t, h.Shutdown(t.Context()))
		assert.Zero(t, h.Stats().Refused)
	})
}

func TestTryEmitIsNotRefusedBecauseAnotherGoroutineIsBehind(t *testing.T) {
	withStuckPublisher(t, func(h *handler.DebouncingParallelHandler[string], release func()) {
		for n := range 100 {
			assert.NoError(t, h.TryEmit(fmt.Sprint(n)))
		}
		release()
		assert.EqualValues(t, 102, h.Stats().DebounceKeys)
	})
}

func TestEmitCannotOutrunThePipeline(t *testing.T) {
	withStuckPublisher(t, func(h *handler.DebouncingParallelHandler[string], release func()) {
		go func() {
			for n := range 100 {
				assert.NoError(t, h.Emit(context.Background(), fmt.Sprint(n)))
			}
		}()
		synctest.Wait()
		assert.EqualValues(t, 2+4, h.Stats().Accepted)
		release()
		assert.EqualValues(t, 2+100, h.Stats().Accepted)
	})
}

func TestAnEmitThatWaitedGetsAWholeQuietPeriod(t *testing.T) {
	forBothKeyings(t, func(p *handler.Properties) { p.DebounceTime, p.MaxPending, p.BufferSize = time.Second, 4, 1 }, func(r *rig) {
		r.at(0, ownPartitions("p", 5, 5*time.Second)...)
		r.at(0, job{id: "k1", partition: "k"})
		require.Equal(r.t, 6*time.Second, r.vt.Elapsed())
		r.at(6010*ms, job{id: "k2", partition: "k"})
		r.at(time.Minute)
		assert.Equal(r.t, handler.Superseded, r.results["k1"].Outcome)
		assert.Equal(r.t, time.Second, r.results["k2"].Lag)
	})
}

func TestLagIncludesTheWaitOfEmit(t *testing.T) {
	forBothKeyings(t, func(p *handler.Properties) { p.MaxPending, p.BufferSize = 1, 1 }, func(r *rig) {
		r.at(0, ownPartitions("p", 3, time.Second)...)
		r.at(time.Minute)
		assert.Equal(r.t, 2300*ms, r.results["p2"].Lag)
	})
}

// hookedLog calls its function with each message, and holds no lock meanwhile.
type hookedLog func(message string)

func (hookedLog) Enabled(context.Context, slog.Level) bool        { return true }
func (l hookedLog) Handle(_ context.Context, r slog.Record) error { l(r.Message); return nil }
func (l hookedLog) WithAttrs([]slog.Attr) slog.Handler            { return l }
func (l hookedLog) WithGroup(string) slog.Handler                 { return l }

func TestEveryHookAndTheLoggerCanEmit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var h *handler.DebouncingParallelHandler[job]
		var seen sync.Map
		emitOnce := func(from string) {
			if _, again := seen.LoadOrStore(from, true); !again && h != nil {
				assert.NoError(t, h.Emit(t.Context(), job{partition: "first", key: from}), from)
				assert.NoError(t, h.TryEmit(job{partition: from}), from)
			}
		}
		h, err := handler.New(t.Context(), handler.Config[job]{
			PartitionKey:  func(j job) string { return j.partition },
			DebounceKey:   func(j job) string { return j.key },
			Handle:        func(context.Context, job) error { emitOnce("Handle"); return nil },
			OnOutcome:     func(_ context.Context, r handler.Result[job]) { emitOnce(r.Outcome.String()) },
			LogIdentifier: func(job) string { emitOnce("LogIdentifier"); return "" },
			Logger:        slog.New(hookedLog(emitOnce)),
		})
		require.NoError(t, err)
		for range 2 {
			require.NoError(t, h.Emit(t.Context(), job{partition: "first"}))
			synctest.Wait()
		}
		time.Sleep(time.Hour)
		for _, from := range []string{"Handle", "superseded", "handled", "created debounce flux", "terminated partition flux"} {
			_, emitted := seen.Load(from)
			assert.True(t, emitted, from)
		}
		assert.Zero(t, h.Stats().Pending)
		require.NoError(t, h.Shutdown(t.Context()))
	})
}

func TestGoexitInAHookStopsTheHandlerAndLosesNoOutcome(t *testing.T) {
	for _, exitsAt := range []handler.Outcome{handler.Superseded, handler.Handled, handler.Failed} {
		t.Run(exitsAt.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var text strings.Builder
				var outcomes atomic.Int64
				cfg := quietConfig()
				cfg.Logger, cfg.Properties.RetryCount = logTo(&text, slog.LevelError), 0
				cfg.Properties.RevisitAfter = 0
				cfg.Handle = func(ctx context.Context, s string) error {
					if s == "bad" {
						return errBoom
					}
					return scheduler.Sleep(ctx, time.Duration(len(s))*time.Second)
				}
				cfg.OnOutcome = func(_ context.Context, r handler.Result[string]) {
					if outcomes.Add(1); r.Outcome == exitsAt || r.Outcome == handler.Abandoned {
						runtime.Goexit()
					}
				}
				h, err := handler.New(t.Context(), cfg)
				require.NoError(t, err)
				for _, s := range []string{"the slowest", "bad", "a", "a"} {
					go func() { _ = h.Emit(t.Context(), s) }()
					synctest.Wait()
				}
				time.Sleep(time.Minute)
				assert.Equal(t, handler.ErrClosed, h.Emit(t.Context(), "late"))
				assert.EqualValues(t, 4, outcomes.Load())
				assert.Equal(t, handler.Stopped, h.Status().State)
				assert.Contains(t, text.String(), `level=ERROR msg="handler stopped" error="a hook or the logger ended its goroutine`)
				require.NoError(t, h.Shutdown(t.Context()))
			})
		})
	}
}

func TestAHookThatEmitsDoesNotWaitForItsOwnBacklog(t *testing.T) {
	var self *rig
	withRig(t, func(c *handler.Config[job]) {
		c.Properties.BufferSize = 2
		record := c.OnOutcome
		c.OnOutcome = func(ctx context.Context, result handler.Result[job]) {
			if record(ctx, result); result.Outcome == handler.Superseded {
				for _, j := range ownPartitions("p", 10, 0) {
					assert.NoError(t, self.Emit(ctx, j))
				}
			}
		}
	}, func(r *rig) {
		self = r
		r.at(0, job{id: "old"})
		r.at(ms, job{id: "new"})
		r.at(time.Second)
		assert.Len(t, r.calls, 11)
	})
}

func TestEmitWaitsOnlyForTheBacklogThatIsAheadOfIt(t *testing.T) {
	var ctx context.Context
	withRig(t, func(c *handler.Config[job]) {
		c.Properties.BufferSize, c.Properties.DebounceTime = 2, time.Hour
		c.Logger = slog.New(hookedLog(func(message string) {
			if message == "created debounce flux" {
				assert.NoError(t, scheduler.Sleep(ctx, time.Second))
			}
		}))
	}, func(r *rig) {
		ctx = r.ctx
		r.at(0, job{id: "first"})
		r.at(2 * time.Second)
		for i := range 100 { // These come twice as fast as they can be delivered.
			scheduler.AfterFunc(r.ctx, time.Duration(i+1)*500*ms, func(context.Context) {
				assert.NoError(t, r.vt.Schedule(r.ctx, func(context.Context) { assert.NoError(t, r.TryEmit(job{id: fmt.Sprint(i), key: fmt.Sprint(i)})) }))
			})
		}
		r.at(7*time.Second, job{id: "patient"})
		assert.InDelta(t, 11*time.Second, r.vt.Elapsed(), float64(2*time.Second))
		r.at(10 * time.Minute)
	})
}

func TestEnablingAsASubscriptionStartsDoesNotStallIt(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		cfg := r.config()
		cfg.OnOutcome = nil
		cfg.Logger = slog.New(hookedLog(func(message string) {
			if strings.HasPrefix(message, "initialising") {
				assert.NoError(t, r.switches.Enable("jobs"))
			}
		}))
		p, err := handler.NewPipeline(cfg)
		require.NoError(t, err)
		handled, err := p.CreateFlux(flux.Just(job{id: "A"})).Collect(r.ctx)
		require.NoError(t, err)
		assert.Len(t, handled, 1)
	})
}
