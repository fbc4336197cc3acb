package handler_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

// These tests set no property: they are about what the defaults do.

type revision struct {
	document string
	number   int
}

// A searchIndex is kept up to date by a handler.
type searchIndex struct {
	truth, indexed map[string]int
	trouble        func(context.Context) error
}

func newSearchIndex(trouble func(context.Context) error) *searchIndex {
	return &searchIndex{map[string]int{}, map[string]int{}, trouble}
}

func (s *searchIndex) config() handler.Config[revision] {
	return handler.Config[revision]{
		Name:         "index",
		PartitionKey: func(r revision) string { return r.document[:2] },
		DebounceKey:  func(r revision) string { return r.document },
		Handle: func(ctx context.Context, r revision) error {
			if s.trouble != nil {
				if err := s.trouble(ctx); err != nil {
					return err
				}
			}
			s.indexed[r.document] = r.number
			return nil
		},
		Disabling: handler.NewDisablingService(),
		Logger:    slog.New(slog.DiscardHandler),
	}
}

// edit revises 500 documents 1,500 times, over 30 s.
func (s *searchIndex) edit(t *testing.T, vt *virtualtime.Scheduler, emit func(revision) error) {
	random := rand.New(rand.NewPCG(1, 1))
	for n := range 1500 {
		r := revision{fmt.Sprintf("%03d", random.IntN(500)), n}
		s.truth[r.document] = n
		require.NoError(t, emit(r))
		vt.Advance(20 * ms)
	}
}

func TestNoDocumentStaysStale(t *testing.T) {
	troubles := map[string]func(vt *virtualtime.Scheduler, call int) func(context.Context) error{
		"an outage": func(vt *virtualtime.Scheduler, _ int) func(context.Context) error {
			return failIf(vt.Elapsed() > 20*time.Second && vt.Elapsed() < 35*time.Second)
		},
		"a rate limit": func(vt *virtualtime.Scheduler, _ int) func(context.Context) error {
			return failIf(vt.Elapsed()%time.Second > 50*ms)
		},
		"calls that hang": func(_ *virtualtime.Scheduler, call int) func(context.Context) error {
			if call%300 == 0 {
				return func(ctx context.Context) error { return scheduler.Await(ctx, nil) }
			}
			return failIf(false)
		},
	}
	for name, trouble := range troubles {
		t.Run(name, func(t *testing.T) {
			virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
				calls := 0
				index := newSearchIndex(func(ctx context.Context) error { calls++; return trouble(vt, calls)(ctx) })
				h, err := handler.New(ctx, index.config())
				require.NoError(t, err)
				index.edit(t, vt, h.TryEmit)
				vt.Advance(24 * time.Hour)
				assert.Equal(t, index.truth, index.indexed)
				assert.Positive(t, h.Stats().Retries)
				require.NoError(t, h.Shutdown(ctx))
			})
		})
	}
}

func failIf(failing bool) func(context.Context) error {
	return func(context.Context) error {
		if failing {
			return errBoom
		}
		return nil
	}
}

func TestNoDocumentStaysStaleAfterAPause(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		index := newSearchIndex(nil)
		cfg := index.config()
		h, err := handler.New(ctx, cfg)
		require.NoError(t, err)
		scheduler.AfterFunc(ctx, 25*time.Second, func(context.Context) { assert.NoError(t, cfg.Disabling.Disable("index")) })
		scheduler.AfterFunc(ctx, 29*time.Second, func(context.Context) { assert.NoError(t, cfg.Disabling.Enable("index")) })
		index.edit(t, vt, h.TryEmit)
		require.NoError(t, h.Shutdown(ctx))
		assert.Equal(t, index.truth, index.indexed)
	})
}

func TestNoDocumentStaysStaleAfterAChainIsShutDown(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		type edited revision
		p, index := handler.NewPublisher(), newSearchIndex(nil)
		pubRegister(ctx, t, p, index.config())
		head := pubConfig[edited]("head")
		head.PartitionKey = func(e edited) string { return e.document }
		head.Handle = func(_ context.Context, e edited) error { return p.Publish(revision(e)) }
		pubRegister(ctx, t, p, head)
		index.edit(t, vt, func(r revision) error { return p.Publish(edited(r)) })
		require.NoError(t, p.Shutdown(ctx))
		assert.Equal(t, index.truth, index.indexed)
		assert.Equal(t, 30*time.Second, vt.Elapsed())
	})
}

func TestAKeyThatNeverGoesQuietIsHandledEveryMinuteAndShows(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		h, err := handler.New(ctx, quietConfig())
		require.NoError(t, err)
		for range 230 {
			require.NoError(t, h.Emit(ctx, "busy"))
			vt.Advance(time.Second)
		}
		assert.EqualValues(t, 3, h.Stats().Handled)
		assert.Equal(t, 50*time.Second, h.Status().OldestPending)
		assert.Zero(t, h.Status().Lag)
		require.NoError(t, h.Shutdown(ctx))
	})
}

func TestAStuckPartitionGetsATenthOfTheRoom(t *testing.T) {
	for maxPending, want := range map[int]int{10_001: 1001, 500: 100} {
		withRig(t, func(c *handler.Config[job]) { c.Properties.MaxPending = maxPending }, func(r *rig) {
			accepted := 0
			for ; r.TryEmit(job{id: fmt.Sprint(accepted), partition: "stuck", key: fmt.Sprint(accepted), takes: time.Hour}) == nil; accepted++ {
				r.vt.Advance(ms)
			}
			assert.Equal(t, want, accepted)
			r.at(time.Minute, ownPartitions("healthy", 300, 0)...)
			r.vt.Advance(time.Second)
			assert.EqualValues(t, 300, r.Stats().Handled)
		})
	}
}

func TestAHookThatBlocksForASupersededEventDelaysNoKey(t *testing.T) {
	for name, start := range map[string]func(*testing.T, handler.Config[string]) (emit func(string), stop func()){
		"Emit": func(t *testing.T, cfg handler.Config[string]) (func(string), func()) {
			h, err := handler.New(t.Context(), cfg)
			require.NoError(t, err)
			return func(s string) { go func() { assert.NoError(t, h.Emit(t.Context(), s)) }() }, // The hook may run inside Emit.
				func() { assert.NoError(t, h.Shutdown(t.Context())) }
		},
		"CreateFlux": func(t *testing.T, cfg handler.Config[string]) (func(string), func()) {
			p, err := handler.NewPipeline(cfg)
			require.NoError(t, err)
			events, done := make(chan string), make(chan error)
			go func() { _, err := p.CreateFlux(flux.FromChan(events)).Collect(t.Context()); done <- err }()
			return func(s string) { events <- s }, func() { close(events); assert.NoError(t, <-done) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cfg, start0, handled := quietConfig(), time.Now(), make(chan string, 2)
				cfg.Handle = func(_ context.Context, s string) error { handled <- s; return nil }
				cfg.OnOutcome = func(_ context.Context, r handler.Result[string]) {
					if r.Outcome == handler.Superseded {
						time.Sleep(time.Hour)
					}
				}
				emit, stop := start(t, cfg)
				for _, s := range []string{"a", "a", "b"} {
					emit(s)
					time.Sleep(ms)
				}
				assert.Equal(t, []string{"a", "b"}, []string{<-handled, <-handled})
				assert.Equal(t, 2002*ms, time.Since(start0))
				stop()
				assert.Equal(t, time.Hour+ms, time.Since(start0), "the end waits for the hook")
			})
		})
	}
}

func TestASlowHookForSupersededEventsHoldsUpTheIntakeAtMaxPending(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg, stuck := quietConfig(), make(chan struct{})
		cfg.Properties.MaxPending, cfg.Properties.BufferSize = 10, 1
		cfg.OnOutcome = func(context.Context, handler.Result[string]) { <-stuck }
		h, err := handler.New(t.Context(), cfg)
		require.NoError(t, err)
		for range 2 {
			go func() { assert.NoError(t, h.TryEmit("a")) }()
			synctest.Wait()
		}
		for h.TryEmit("a") == nil {
			synctest.Wait()
			require.LessOrEqual(t, h.Stats().Accepted, int64(11))
		}
		close(stuck)
		require.NoError(t, h.Emit(t.Context(), "a"))
		require.NoError(t, h.Shutdown(t.Context()))
	})
}

func TestATimedFunctionThatBlocksDelaysNoAttemptTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg, start, ended := quietConfig(), time.Now(), make(chan time.Duration, 1)
		cfg.Handle = func(ctx context.Context, s string) error {
			if s == "blocks" {
				scheduler.AfterFunc(ctx, time.Second, func(context.Context) { time.Sleep(time.Hour) })
			} else {
				<-ctx.Done()
				ended <- time.Since(start)
			}
			return nil
		}
		h, err := handler.New(t.Context(), cfg)
		require.NoError(t, err)
		require.NoError(t, errors.Join(h.TryEmit("blocks"), h.TryEmit("hangs")))
		assert.Equal(t, 2*time.Second+5*time.Minute, <-ended)
		require.NoError(t, h.Shutdown(t.Context()))
		time.Sleep(time.Hour)
	})
}

// countedContext counts how often a publisher looks at it to wait.
type countedContext struct {
	context.Context
	waits *int
}

func (c countedContext) Done() <-chan struct{} { *c.waits++; return c.Context.Done() }

func TestEachPlaceWakesOneOfTheWaitingPublishers(t *testing.T) {
	for name, limit := range map[string]func(*handler.Properties){
		"the buffer":    func(p *handler.Properties) { p.MaxPending, p.BufferSize = 1, 1 },
		"the partition": func(p *handler.Properties) { p.MaxPendingPerPartition = 1 },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cfg := quietConfig()
				limit(cfg.Properties)
				cfg.PartitionKey, cfg.DebounceKey = func(string) string { return "p" }, func(s string) string { return s }
				var handled, emitted []string
				cfg.Handle = func(_ context.Context, s string) error { handled = append(handled, s); return nil }
				h, err := handler.New(t.Context(), cfg)
				require.NoError(t, err)
				waits := make([]int, 50)
				for i := range waits {
					emitted = append(emitted, fmt.Sprint(i))
					go func() { assert.NoError(t, h.Emit(countedContext{t.Context(), &waits[i]}, fmt.Sprint(i))) }()
					synctest.Wait()
				}
				assert.True(t, h.Status().Full)
				time.Sleep(time.Hour)
				require.NoError(t, h.Shutdown(t.Context()))
				synctest.Wait()
				assert.Equal(t, emitted, handled, "in the order that they came")
				assert.Equal(t, waits[2], waits[49], "the last waited no more often than the first")
			})
		})
	}
}

func TestEachSubscriptionCostsTheSameHoweverManyThereAre(t *testing.T) {
	bytesEach := func(subscriptions int) (each float64) {
		synctest.Test(t, func(t *testing.T) {
			p, err := handler.NewPipeline(quietConfig())
			require.NoError(t, err)
			ctx, cancel := context.WithCancel(t.Context())
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			for range subscriptions {
				go func() { _, _ = p.CreateFlux(flux.Never[string]()).Collect(ctx) }()
			}
			synctest.Wait()
			cancel()
			synctest.Wait()
			runtime.ReadMemStats(&after)
			each = float64(after.TotalAlloc-before.TotalAlloc) / float64(subscriptions)
		})
		return each
	}
	assert.Less(t, bytesEach(2000), 1.25*bytesEach(200))
}
