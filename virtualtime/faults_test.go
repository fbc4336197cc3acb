package virtualtime_test

import (
	"context"
	"errors"
	"log/slog"
	"sync"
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
func TestOrdinaryGoIsRightInABubbleAndNamesInBubbleOutsideOne(t *testing.T) {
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
			runInBubble(t, func(t *testing.T, ctx context.Context, vt *virtualtime.Scheduler) {
				assert.Equal(t, c.want, c.measure(ctx, vt))
			})
			// Whether goroutines overlap is up to Go, so one run proves little.
			for range 10 {
				var got time.Duration
				failures := (&recorder{TB: t}).run(func(tb testing.TB) {
					virtualtime.Run(tb, func(ctx context.Context, vt *virtualtime.Scheduler) { got = c.measure(ctx, vt) })
				})
				if len(failures) > 0 {
					assert.Contains(t, failures[len(failures)-1], "virtualtime.InBubble")
					return
				}
				if got == c.want {
					return
				}
			}
			t.Error("the result was wrong every time, and the test passed")
		})
	}
}

func TestAScriptReportsAFault(t *testing.T) {
	swallowed := flux.FromFunc(func(ctx context.Context) (int, error) {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		_ = scheduler.Sleep(ctx, time.Hour)
		return 1, nil
	})
	assert.Contains(t, failureOf(t, func(tb testing.TB) { virtualtime.Verify(tb, swallowed).ExpectNext(1).ExpectComplete() }), "InBubble")
	assert.Contains(t, failureOf(t, func(tb testing.TB) {
		virtualtime.Marbles[int]{Tick: time.Hour}.Expect(tb, swallowed, "-(1|)")
	}), "InBubble")
}

func TestADeadlineAroundTheTestsOwnSleepIsAFault(t *testing.T) {
	assert.Contains(t, failureOf(t, func(tb testing.TB) {
		virtualtime.Run(tb, func(ctx context.Context, _ *virtualtime.Scheduler) {
			ctx, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			_ = scheduler.Sleep(ctx, time.Hour)
		})
	}), "InBubble")
}

func TestWithNoTestToFailAWaitReturnsTheFault(t *testing.T) {
	ctx, cancel := context.WithTimeout(virtualtime.New().Context(t.Context()), time.Minute)
	defer cancel()
	assert.ErrorContains(t, scheduler.Sleep(ctx, time.Hour), "InBubble")
}

func TestADeadlineThatIsNotReachedIsNoFault(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode ...virtualtime.Option) {
		virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
			vt.Advance(day)
			limited, cancel := context.WithTimeout(ctx, time.Minute)
			assert.NoError(t, scheduler.Sleep(limited, time.Minute-1))
			cancel()
			vt.Advance(day)
			assert.ErrorIs(t, scheduler.Sleep(limited, time.Hour), context.Canceled)
		}, mode...)
	})
}

func TestADeadlineFromOutsideVirtualTimeIsNoFault(t *testing.T) {
	guard, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	virtualtime.Verify(t, flux.Delay(time.Hour), virtualtime.WithContext(guard)).ExpectNext(0).ExpectComplete()
	assert.NoError(t, scheduler.Sleep(virtualtime.New().Context(guard), time.Hour))
}

func TestAGuardThatTheTestSetsInsideRunIsNoFault(t *testing.T) {
	sleep := func(ctx context.Context) (int, error) { return 0, scheduler.Sleep(ctx, time.Hour) }
	for name, test := range map[string]func(*testing.T, context.Context, *virtualtime.Scheduler){
		"terminal": func(t *testing.T, guard context.Context, _ *virtualtime.Scheduler) {
			_, err := flux.Concat(flux.Delay(time.Hour), flux.FromFunc(sleep), flux.Go(sleep)).Collect(guard)
			assert.NoError(t, err)
		},
		"terminal that sleeps as it subscribes": func(t *testing.T, guard context.Context, _ *virtualtime.Scheduler) {
			_, err := flux.FromFunc(sleep).Collect(guard)
			assert.NoError(t, err)
		},
		"script": func(t *testing.T, guard context.Context, _ *virtualtime.Scheduler) {
			virtualtime.Verify(t, flux.Go(sleep), virtualtime.WithContext(guard)).ExpectNext(0).ExpectComplete()
		},
		"task": func(t *testing.T, guard context.Context, vt *virtualtime.Scheduler) {
			require.NoError(t, vt.Schedule(guard, func(ctx context.Context) { assert.NoError(t, scheduler.Sleep(ctx, time.Hour)) }))
			vt.Advance(time.Hour)
		},
		"handler": func(t *testing.T, guard context.Context, vt *virtualtime.Scheduler) {
			assert.Equal(t, time.Hour, timeOfHandle(guard, vt, func(ctx context.Context) { _, _ = sleep(ctx) }))
		},
	} {
		t.Run(name, func(t *testing.T) {
			virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
				guard, cancel := context.WithTimeout(ctx, time.Minute)
				defer cancel()
				test(t, guard, vt)
			})
		})
	}
}

func TestAGuardHidesNoDeadlineUnderIt(t *testing.T) {
	assert.Contains(t, failureOf(t, func(tb testing.TB) {
		virtualtime.Run(tb, func(ctx context.Context, _ *virtualtime.Scheduler) {
			guard, cancel := context.WithTimeout(ctx, 10*time.Minute)
			defer cancel()
			_, _ = flux.FromFunc(func(ctx context.Context) (int, error) {
				ctx, cancel := context.WithTimeout(ctx, time.Minute)
				defer cancel()
				return 0, scheduler.Sleep(ctx, time.Hour)
			}).Collect(guard)
		})
	}), "InBubble")
}

func TestOneGoroutineAtATimeIsNoFault(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode ...virtualtime.Option) {
		virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
			values, wait := flux.Delay(time.Hour).Chan(ctx)
			assert.Equal(t, 0, <-values)
			require.NoError(t, wait())

			assert.Equal(t, 2*time.Second, timeOfHandle(ctx, vt, func(ctx context.Context) {
				for range 2 {
					var helper sync.WaitGroup
					helper.Go(func() { assert.NoError(t, scheduler.Sleep(ctx, time.Second)) })
					helper.Wait()
				}
			}))
		}, mode...)
	})
}

func TestInBubbleSaysHowItIsMisused(t *testing.T) {
	inBubble, nothing := virtualtime.InBubble(), func(context.Context, *virtualtime.Scheduler) {}
	assert.PanicsWithValue(t, "virtualtime.InBubble: the test must be inside synctest.Test", func() { virtualtime.Run(t, nothing, inBubble) })
	assert.PanicsWithValue(t, "virtualtime.New: the option InBubble does not apply here", func() { virtualtime.New(inBubble) })
	assert.PanicsWithValue(t, "virtualtime.Run: the option StartAt does not apply with InBubble, as the bubble sets the clock",
		func() { virtualtime.Run(t, nothing, virtualtime.StartAt(time.Now()), inBubble) })
	assert.PanicsWithValue(t, "virtualtime.Verify: the context has a Scheduler already, so give InBubble to that", func() {
		virtualtime.Verify(t, flux.Just(1), inBubble, virtualtime.WithContext(virtualtime.New().Context(t.Context())))
	})
	synctest.Test(t, func(t *testing.T) {
		assert.Contains(t, failureOf(t, func(tb testing.TB) {
			first := virtualtime.Verify(tb, flux.Delay(time.Second), inBubble)
			virtualtime.Verify(tb, flux.Delay(time.Second), inBubble).ExpectNext(0).ExpectComplete()
			first.ExpectNext(0).ExpectComplete()
		}), "share one Scheduler through WithContext")
	})
}
