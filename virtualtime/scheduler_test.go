package virtualtime_test

import (
	"context"
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

func TestTimersFireByDueTimeAndThenByArrival(t *testing.T) {
	start := time.Date(2030, time.May, 1, 0, 0, 0, 0, time.UTC)
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		var log []string
		after := func(d time.Duration, name string) *scheduler.Timer {
			return scheduler.AfterFunc(ctx, d, func(ctx context.Context) { log = append(log, fmt.Sprint(name, " ", scheduler.Since(ctx, start))) })
		}
		after(2*time.Second, "b")
		after(2*time.Second, "c")
		after(time.Second, "a")
		after(time.Second, "stopped").Stop()
		after(time.Second, "reset").Reset(3 * time.Second)
		vt.Advance(2 * time.Second)
		assert.Equal(t, []string{"a 1s", "b 2s", "c 2s"}, log)
		assert.Equal(t, 1, vt.Pending())
		vt.Advance(time.Hour)
		assert.Equal(t, "reset 3s", log[3])
		assert.Equal(t, start.Add(time.Hour+2*time.Second), scheduler.Now(ctx))
	}, virtualtime.StartAt(start))
}

func TestAVirtualPoolHasThePoolsLimits(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		pool := scheduler.NewParallel(scheduler.QueueCap(1))
		var ends []float64
		task := func(ctx context.Context) {
			assert.NoError(t, scheduler.Sleep(ctx, time.Second))
			ends = append(ends, vt.Elapsed().Seconds())
		}
		for range 5 {
			require.NoError(t, pool.Schedule(ctx, task))
		}
		assert.ErrorIs(t, pool.Schedule(ctx, task), scheduler.ErrRejected)
		assert.Equal(t, 5, vt.Pending())
		vt.Advance(time.Hour)
		assert.Equal(t, []float64{1, 1, 1, 1, 2}, ends)
	})
}

func TestAWaitThatCannotEndIsStuck(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, _ *virtualtime.Scheduler) {
		_, err := flux.Never[int]().Transform(operators.Timeout[int](math.MaxInt64)).Collect(ctx)
		require.ErrorIs(t, err, virtualtime.ErrStuck)
		assert.ErrorContains(t, err, "has had nothing to run")

		_, err = flux.Interval(time.Second).Collect(ctx)
		require.ErrorIs(t, err, virtualtime.ErrStuck)
		assert.ErrorContains(t, err, "pending: flux.Interval, due in 0s")
	}, virtualtime.TaskBudget(10))
}

func TestAdvanceHasABudgetForEachInstant(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		var timer *scheduler.Timer
		period := time.Second
		timer = scheduler.AfterFunc(ctx, period, func(context.Context) { timer.Reset(period) })
		defer timer.Stop()
		vt.Advance(time.Minute)
		period = 0
		assert.Panics(t, func() { vt.Advance(time.Minute) })
	}, virtualtime.TaskBudget(10))
}

func TestTimeDoesNotPassTheEndOfTheClockInSilence(t *testing.T) {
	const tooFar, want = 280 * 365 * day, "the clock ends in the year 2262"
	virtualtime.Run(t, func(_ context.Context, vt *virtualtime.Scheduler) {
		defer func() { assert.Contains(t, fmt.Sprint(recover()), want) }()
		vt.Advance(tooFar)
	})
	assert.Contains(t, failureInRun(t, func(tb testing.TB) { virtualtime.Verify(tb, flux.Never[int]()).ExpectNoEvent(tooFar).ThenCancel() }), want)
}

func TestATaskMayNotAdvanceTheClock(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		scheduler.AfterFunc(ctx, time.Second, func(context.Context) { vt.Advance(1) })
		assert.PanicsWithValue(t, "virtualtime: only the test's goroutine may move the clock; in any other, use scheduler.Sleep",
			func() { vt.Advance(time.Minute) })
	})
}

func TestABackgroundTimerFiresOnlyIfTheClockPassesIt(t *testing.T) {
	var (
		fired  []time.Duration
		timers env.Timers
		late   env.Timer
	)
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		timers = env.NewPipeline(ctx).Timers
		late = env.Timer{Background: true, Task: &env.Call{Func: func(context.Context) { fired = append(fired, vt.Elapsed()) }}}
		timers.Set(&late, time.Minute)
		assert.Zero(t, vt.Pending())
		time.Sleep(time.Hour)

		timers.Set(&late, 365*day)
		err := scheduler.Await(ctx, nil)
		assert.ErrorContains(t, err, "no timer or task is pending")
		assert.Equal(t, time.Hour+30*day, vt.Elapsed())
	})
	assert.Equal(t, []time.Duration{time.Minute}, fired)
	inRun(t, func() { assert.False(t, timers.Stop(&late)) })
}

func TestCancellingWakesAParkedTask(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		ctx, cancel := context.WithCancelCause(ctx)
		var err error
		require.NoError(t, vt.Schedule(ctx, func(ctx context.Context) { err = scheduler.Sleep(ctx, time.Hour) }))
		vt.Advance(time.Minute)
		cancel(errBoom)
		vt.Advance(0)
		assert.ErrorIs(t, err, errBoom)
	})
}

func TestRunFailsOnLeftoverWorkAndLetsItGo(t *testing.T) {
	var err error
	failure := failureOf(t, func(tb testing.TB) {
		virtualtime.Run(tb, func(ctx context.Context, vt *virtualtime.Scheduler) {
			scheduler.AfterFunc(ctx, time.Hour, func(context.Context) {})
			assert.NoError(t, vt.Schedule(context.WithoutCancel(ctx), func(ctx context.Context) { err = scheduler.Await(ctx, nil) }))
		})
	})
	assert.Regexp(t, `pending: virtualtime_test.Test\S+ \(scheduler_test.go:\d+\), due in 1h0m0s`, failure)
	assert.Regexp(t, `blocked: virtualtime_test.Test\S+ \(scheduler_test.go:\d+\)`, failure)
	assert.ErrorIs(t, err, virtualtime.ErrStuck)
}

func TestTheClockDoesNotMoveBeforeARetrysTimerExists(t *testing.T) {
	virtualtime.Explore(t, 100, func(ctx context.Context, vt *virtualtime.Scheduler) {
		calls := 0
		retried := flux.FromFuncOn(scheduler.NewBounded(4), func(context.Context) (int, error) {
			if calls++; calls == 1 {
				return 0, errBoom
			}
			return calls, nil
		}).Transform(operators.RetryWhen[int](operators.FixedDelay(1, time.Second)))
		virtualtime.Verify(t, retried, virtualtime.WithContext(ctx)).
			Then(func() {
				vt.Advance(time.Second)
				assert.Equal(t, 2, calls)
			}).
			ExpectNext(2).
			ExpectComplete()
	})
}

func TestParallelTestsHaveClocksOfTheirOwn(t *testing.T) {
	t.Parallel()
	pool := scheduler.NewBounded(1)
	for i := range 4 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			inRun(t, func() {
				virtualtime.Verify(t, flux.Interval(time.Second).Transform(operators.PublishOn[int](pool))).
					ExpectNextCount(3600).ExpectElapsed(time.Hour).ThenCancel()
			})
		})
	}
}

// BenchmarkSleepers shows whether the cost of one sleeper grows with their number.
func BenchmarkSleepers(b *testing.B) {
	for _, n := range []int{1000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			sleepers := flux.Pipe(flux.Range(1, n), operators.FlatMap(func(i int) flux.Flux[int] {
				return flux.Go(func(ctx context.Context) (int, error) { return i, scheduler.Sleep(ctx, time.Duration(i)*time.Second) })
			}, operators.Concurrency(n)))
			for b.Loop() {
				virtualtime.Run(b, func(ctx context.Context, _ *virtualtime.Scheduler) {
					_, err := sleepers.BlockLast(ctx)
					require.NoError(b, err)
				})
			}
		})
	}
}

func BenchmarkAnEmptyRun(b *testing.B) {
	for b.Loop() {
		inRun(b, func() {})
	}
}

// BenchmarkSynctestTimers is what BenchmarkTimers is compared with.
func BenchmarkSynctestTimers(b *testing.B) {
	const pending = 1000
	synctest.Test(new(testing.T), func(*testing.T) {
		for range pending {
			var timer *time.Timer
			timer = time.AfterFunc(pending, func() { timer.Reset(pending) })
			defer timer.Stop()
			time.Sleep(time.Nanosecond)
		}
		time.Sleep(time.Duration(b.N))
		synctest.Wait()
	})
}

// BenchmarkTimers fires a timer, with 1,000 others pending.
func BenchmarkTimers(b *testing.B) {
	const pending = 1000
	for name, start := range map[string]func(context.Context){
		"AfterFunc": func(ctx context.Context) {
			var timer *scheduler.Timer
			timer = scheduler.AfterFunc(ctx, pending, func(context.Context) { timer.Reset(pending) })
		},
		"Interval": func(ctx context.Context) {
			_ = scheduler.NewBounded(1).Schedule(ctx, func(ctx context.Context) {
				_ = flux.Interval(pending).ForEach(ctx, func(int) error { return nil })
			})
		},
		"Sleep": func(ctx context.Context) {
			_ = scheduler.NewBounded(1).Schedule(ctx, func(ctx context.Context) {
				for ctx.Err() == nil {
					_ = scheduler.Sleep(ctx, pending)
				}
			})
		},
	} {
		b.Run(name, func(b *testing.B) {
			virtualtime.Simulate(func(ctx context.Context, vt *virtualtime.Scheduler) {
				for range pending {
					start(ctx)
					vt.Advance(1)
				}
				vt.Advance(time.Duration(b.N))
			})
		})
	}
}
