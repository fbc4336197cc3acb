package virtualtime_test

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/virtualtime"
)

// timeOfHandle returns how long one call of handle takes in a handler.
func timeOfHandle(ctx context.Context, vt *virtualtime.Scheduler, handle func(context.Context)) (took time.Duration) {
	h, _ := handler.New(ctx, handler.Config[string]{
		PartitionKey: func(key string) string { return key },
		Handle: func(ctx context.Context, _ string) error {
			start := vt.Elapsed()
			handle(ctx)
			took = vt.Elapsed() - start
			return nil
		},
		Logger: slog.New(slog.DiscardHandler),
	})
	if errors.Join(h.Emit(ctx, "key"), h.Shutdown(ctx)) != nil {
		return 0
	}
	return took
}

// Each of these returns the time that it measured. None checks an error, as the code under
// test may not either.
func TestOrdinaryGoIsInVirtualTime(t *testing.T) {
	sleepers := func(ctx context.Context) {
		var both sync.WaitGroup
		for range 2 {
			both.Go(func() { _ = scheduler.Sleep(ctx, time.Second) })
		}
		both.Wait()
	}
	withTimeout := func(wait func(context.Context)) func(context.Context, *virtualtime.Scheduler) time.Duration {
		return func(ctx context.Context, vt *virtualtime.Scheduler) time.Duration {
			return timeOfHandle(ctx, vt, func(ctx context.Context) {
				ctx, cancel := context.WithTimeout(ctx, time.Minute)
				defer cancel()
				wait(ctx)
			})
		}
	}
	for name, c := range map[string]struct {
		measure func(context.Context, *virtualtime.Scheduler) time.Duration
		want    time.Duration
	}{
		"goroutines that sleep in Handle": {func(ctx context.Context, vt *virtualtime.Scheduler) time.Duration {
			return timeOfHandle(ctx, vt, sleepers)
		}, time.Second},
		"goroutines that sleep in the test": {func(ctx context.Context, vt *virtualtime.Scheduler) time.Duration {
			sleepers(ctx)
			return vt.Elapsed()
		}, time.Second},
		"a goroutine that outlives its task": {func(ctx context.Context, vt *virtualtime.Scheduler) time.Duration {
			var sleeper sync.WaitGroup
			_ = vt.Schedule(ctx, func(ctx context.Context) {
				sleeper.Go(func() { _ = scheduler.Sleep(ctx, time.Second) })
				_ = scheduler.Sleep(ctx, time.Second)
			})
			_ = vt.Schedule(ctx, func(context.Context) { sleeper.Wait() })
			vt.Advance(time.Second)
			sleeper.Wait()
			return vt.Elapsed()
		}, time.Second},
		"a deadline around a sleep": {withTimeout(func(ctx context.Context) { _ = scheduler.Sleep(ctx, time.Hour) }), time.Minute},
		"a deadline around short sleeps": {withTimeout(func(ctx context.Context) {
			for range 10 {
				_ = scheduler.Sleep(ctx, 25*time.Second)
			}
		}), time.Minute},
		"a deadline around a terminal": {withTimeout(func(ctx context.Context) { _, _ = flux.Delay(time.Hour).Collect(ctx) }), time.Minute},
		"a deadline around the test's terminal": {func(ctx context.Context, vt *virtualtime.Scheduler) time.Duration {
			ctx, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			_, _ = flux.Delay(time.Hour).Collect(ctx)
			return vt.Elapsed()
		}, time.Minute},
		"time.AfterFunc and time.Now during Advance": {func(_ context.Context, vt *virtualtime.Scheduler) (fired time.Duration) {
			start := time.Now()
			time.AfterFunc(time.Minute, func() { fired = time.Since(start) })
			vt.Advance(time.Hour)
			return fired
		}, time.Minute},
		"two Chan terminals": {func(ctx context.Context, vt *virtualtime.Scheduler) time.Duration {
			ticks := flux.Interval(time.Second).Transform(operators.Take[int](3))
			first, waitFirst := ticks.Chan(ctx)
			second, waitSecond := ticks.Chan(ctx)
			for range 3 {
				<-first
				<-second
			}
			_, _ = waitFirst(), waitSecond()
			return vt.Elapsed()
		}, 3 * time.Second},
		"Emit from a goroutine": {func(ctx context.Context, vt *virtualtime.Scheduler) time.Duration {
			s, emitted := sink.NewUnicast[int](1), make(chan time.Duration, 1)
			_ = vt.Schedule(ctx, func(ctx context.Context) {
				_, _ = flux.Concat(flux.Delay(time.Hour), s.Flux()).Collect(ctx)
			})
			go func() {
				_, _ = s.Emit(ctx, 1), s.Emit(ctx, 2)
				s.Complete()
				emitted <- vt.Elapsed()
			}()
			for len(emitted) == 0 {
				vt.Advance(time.Second)
			}
			return <-emitted
		}, time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) { assert.Equal(t, c.want, c.measure(ctx, vt)) })
		})
	}
}

func TestACallThatSleepsPastItsTimeoutTimesOut(t *testing.T) {
	slow := flux.Go(func(context.Context) (int, error) {
		time.Sleep(time.Minute)
		return 1, nil
	}).Transform(operators.Timeout[int](time.Second))

	assert.Contains(t, failureInRun(t, func(tb testing.TB) { virtualtime.Verify(tb, slow).ExpectNext(1).ExpectComplete() }), "got:  error")
	inRun(t, func() { virtualtime.Verify(t, slow).ExpectError(flux.ErrTimeout) })
	virtualtime.Run(t, func(ctx context.Context, _ *virtualtime.Scheduler) {
		virtualtime.Verify(t, slow, virtualtime.WithContext(ctx)).ExpectError(flux.ErrTimeout)
	})
}

func TestCallsThatSleepOverlap(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, _ *virtualtime.Scheduler) {
		var running, most atomic.Int32
		_, err := flux.Pipe(flux.Range(0, 10), operators.MapConcurrent(4, func(context.Context, int) (int, error) {
			most.Store(max(most.Load(), running.Add(1)))
			time.Sleep(time.Second)
			return int(running.Add(-1)), nil
		})).Collect(ctx)
		require.NoError(t, err)
		assert.EqualValues(t, 4, most.Load())
	})
}

func TestExploreFindsAnUpdateThatIsLostAcrossASleep(t *testing.T) {
	assert.Contains(t, failureOf(t, func(tb testing.TB) {
		virtualtime.Explore(tb, 10, func(ctx context.Context, vt *virtualtime.Scheduler) {
			var total atomic.Int32
			for range 2 {
				assert.NoError(t, vt.Schedule(ctx, func(context.Context) {
					read := total.Load()
					time.Sleep(time.Millisecond)
					total.Store(read + 1)
				}))
			}
			if vt.Advance(time.Second); total.Load() != 2 {
				tb.Errorf("an update is lost")
			}
		})
	}), "an update is lost")
}

func TestTheTestsOwnContextCanBePutOnTheClock(t *testing.T) {
	call := flux.Go(func(ctx context.Context) (int, error) { return 0, scheduler.Sleep(ctx, time.Hour) })
	inBothBubbles(t, func(t *testing.T) {
		virtualtime.Run(t, func(_ context.Context, vt *virtualtime.Scheduler) {
			virtualtime.Verify(t, call, virtualtime.WithContext(t.Context())).ExpectNext(0).ExpectComplete()
			require.NoError(t, scheduler.Sleep(vt.Context(t.Context()), time.Hour))
			_, err := call.Collect(vt.Context(t.Context()))
			require.NoError(t, err)
			assert.Equal(t, 3*time.Hour, vt.Elapsed())
		})
	})
}

func TestAScriptNeedsABubble(t *testing.T) {
	const want = "call it inside virtualtime.Run"
	assert.Contains(t, failureOf(t, func(tb testing.TB) { virtualtime.Verify(tb, flux.Just(1)).ExpectNext(1).ExpectComplete() }), want)
	assert.Contains(t, failureOf(t, func(tb testing.TB) { virtualtime.Marbles[int]{}.Expect(tb, flux.Just(1), "(1|)") }), want)
}

func TestScriptsThatOverlapShareTheClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := virtualtime.Verify(t, flux.Delay(time.Second))
		virtualtime.Verify(t, flux.Delay(time.Minute)).ExpectNext(0).ExpectComplete()
		first.ExpectNext(0).ExpectElapsed(time.Minute).ExpectComplete()
	})
}

func TestASubtestThatIsNotParallelWorksInsideRun(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		t.Run("inside", func(t *testing.T) {
			require.NoError(t, scheduler.Sleep(ctx, time.Hour))
			virtualtime.Verify(t, flux.Delay(time.Hour)).ExpectNext(0).ExpectElapsed(time.Hour).ExpectComplete()
		})
		assert.Equal(t, 2*time.Hour, vt.Elapsed())
	})
}

func TestRunSaysHowItIsMisused(t *testing.T) {
	inRun(t, func() { assert.Panics(t, func() { inRun(t, func() {}) }) })
	assert.PanicsWithValue(t, "virtualtime.StartAt: the year must be from 2000 to 2261, got 1970-01-01 00:00:00 +0000 UTC",
		func() { virtualtime.StartAt(time.Unix(0, 0).UTC()) })
	assert.Contains(t, failureOf(t, func(tb testing.TB) {
		virtualtime.Run(tb, func(ctx context.Context, vt *virtualtime.Scheduler) {
			for range 1000 {
				assert.NoError(t, vt.Schedule(ctx, func(context.Context) {}))
				synctest.Wait()
			}
		})
	}), "call Scheduler.Advance(0) in its place")
}

func TestSimulateAllowsLeftoverWorkAndPanicsWhereRunFails(t *testing.T) {
	var clock *virtualtime.Scheduler
	virtualtime.Simulate(func(ctx context.Context, vt *virtualtime.Scheduler) {
		clock = vt
		flux.Interval(time.Second).Listen(ctx, func(int) {}, func(error) {})
		time.Sleep(time.Hour)
	})
	assert.Equal(t, time.Hour, clock.Elapsed())
	assert.Panics(t, func() { clock.Advance(1) })

	assert.Panics(t, func() {
		virtualtime.Simulate(func(ctx context.Context, _ *virtualtime.Scheduler) {
			flux.Interval(time.Second).Listen(ctx, func(int) {}, func(error) {})
			time.Sleep(time.Hour)
		}, virtualtime.TaskBudget(10))
	})
}
