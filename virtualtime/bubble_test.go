package virtualtime_test

import (
	"context"
	"math"
	"regexp"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

func TestThereIsOneClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Hour)
		virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
			start := time.Now()
			var fired time.Duration
			scheduler.AfterFunc(ctx, time.Second, func(context.Context) { fired = time.Since(start) })
			time.Sleep(time.Minute)
			vt.Advance(0)
			assert.Equal(t, time.Second, fired)
			vt.Advance(365 * day)
			assert.Equal(t, 365*day+time.Minute, vt.Elapsed())
			assert.Equal(t, vt.Elapsed(), time.Since(start))
			assert.Equal(t, time.Now().UTC(), scheduler.Now(ctx))
		})
	})
}

func TestATaskThatWaitsIsNotTakenForTheTest(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		require.NoError(t, vt.Schedule(ctx, func(ctx context.Context) { assert.NoError(t, scheduler.Sleep(ctx, time.Hour)) }))
		time.Sleep(time.Minute)
		vt.Advance(day)
		assert.Equal(t, day+time.Minute, vt.Elapsed())
	})
}

func TestAdvanceWaitsForTheUsersGoroutines(t *testing.T) {
	virtualtime.Run(t, func(_ context.Context, vt *virtualtime.Scheduler) {
		var steps atomic.Int32
		go func() {
			steps.Add(1)
			time.Sleep(time.Second)
			steps.Add(1)
		}()
		vt.Advance(0)
		assert.EqualValues(t, 1, steps.Load())
		vt.Advance(time.Second)
		assert.EqualValues(t, 2, steps.Load())
	})
}

func TestATaskThatBlocksHoldsUpNoTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		late := flux.Delay(10*time.Millisecond).Transform(
			operators.DoOnNext(func(int) { time.Sleep(time.Second) }),
			operators.Timeout[int](200*time.Millisecond))
		virtualtime.Verify(t, late).
			ExpectNoEvent(200 * time.Millisecond).
			ExpectError(flux.ErrTimeout)
	})
}

func TestAScriptSeesASignalFromTheUsersGoroutineAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var source virtualtime.Publisher[int]
		time.AfterFunc(time.Minute, func() { source.Next(1) })
		time.AfterFunc(time.Hour, source.Complete)
		virtualtime.Verify(t, source.Flux()).ExpectNext(1).ExpectElapsed(time.Minute).ExpectComplete()
		assert.Equal(t, "01:00:00", time.Now().UTC().Format(time.TimeOnly))
	})
}

func TestAWaitIsStuckAtTheHorizon(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		_, err := flux.Concat(flux.Delay(365*day), flux.Never[int]()).Collect(ctx)
		assert.ErrorIs(t, err, virtualtime.ErrStuck)
		assert.ErrorContains(t, err, "raise the Horizon")
		assert.Equal(t, 395*day, vt.Elapsed())
	})
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		values, wait := flux.Never[int]().Transform(operators.Timeout[int](math.MaxInt64)).Chan(ctx)
		<-values
		assert.ErrorIs(t, wait(), virtualtime.ErrStuck)
		assert.Equal(t, time.Hour, vt.Elapsed())
	}, virtualtime.Horizon(time.Hour))
}

func TestOnlyTheTestsWaitIsStuck(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, _ *virtualtime.Scheduler) {
		hung := flux.FromFuncOn(scheduler.NewBounded(1), func(ctx context.Context) (int, error) { return 0, scheduler.Await(ctx, nil) })
		_, err := hung.Transform(operators.OnErrorReturn(7)).Collect(ctx)
		assert.ErrorIs(t, err, virtualtime.ErrStuck)
		assert.ErrorContains(t, err, "blocked: flux.FromFunc")
	})
}

func TestEndlessTasksDoNotHangATestThatIsBlockedOnAChannel(t *testing.T) {
	silent := flux.Interval(time.Second).Transform(operators.Filter(never))
	virtualtime.Run(t, func(ctx context.Context, _ *virtualtime.Scheduler) {
		values, wait := silent.Chan(ctx)
		<-values
		assert.ErrorContains(t, wait(), "raise the TaskBudget")
	}, virtualtime.TaskBudget(100))

	synctest.Test(t, func(t *testing.T) {
		assert.Contains(t, failureOf(t, func(tb testing.TB) {
			steps := virtualtime.Verify(tb, silent, virtualtime.TaskBudget(100))
			time.Sleep(time.Hour)
			steps.ThenCancel()
		}), "raise the TaskBudget")
	})
}

// A goroutine that was left would make synctest.Test panic.
func TestNoGoroutineIsLeftInTheBubble(t *testing.T) {
	sleeper := flux.FromFuncOn(scheduler.NewBounded(1), func(context.Context) (int, error) {
		time.Sleep(time.Hour)
		return 0, nil
	})
	synctest.Test(t, func(t *testing.T) { virtualtime.Verify(t, sleeper).ThenCancel() })
	synctest.Test(t, func(t *testing.T) {
		assert.Regexp(t, `work is left over at 0s(.*\n\tblocked: virtualtime_test.Test){2}`, failureOf(t, func(tb testing.TB) {
			virtualtime.Run(tb, func(ctx context.Context, vt *virtualtime.Scheduler) {
				assert.NoError(t, vt.Schedule(ctx, func(context.Context) { time.Sleep(time.Hour) }))
				assert.NoError(t, vt.Schedule(ctx, func(ctx context.Context) { _ = scheduler.Await(context.WithoutCancel(ctx), nil) }))
			})
		}))
	})
}

func TestATaskThatNeverReturnsIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		hung := flux.FromFuncOn(scheduler.NewBounded(1), func(context.Context) (struct{}, error) { return <-release, nil })
		assert.Contains(t, failureOf(t, func(tb testing.TB) { virtualtime.Verify(tb, hung).ThenCancel() }),
			"a task is still blocked\n\tblocked: flux.FromFunc")

		hung = flux.Go(func(context.Context) (struct{}, error) { return <-release, nil })
		assert.Contains(t, failureOf(t, func(tb testing.TB) { virtualtime.Verify(tb, hung).ThenCancel() }),
			"blocked: flux.Go")
	})
}

// lostUpdate has an order bug: a save that was queued later may reach the store first.
func lostUpdate(tb testing.TB) exploration {
	return func(ctx context.Context, vt *virtualtime.Scheduler) {
		edits, writes, stored := make(chan int), make(chan int, 3), make(chan int)
		go func() {
			defer close(edits)
			time.Sleep(time.Minute)
			for version := range 3 {
				edits <- version + 1
			}
		}()
		go func() {
			last := 0
			for last = range writes {
				time.Sleep(time.Second)
			}
			stored <- last
		}()
		pool := scheduler.NewBounded(3)
		_, err := flux.Pipe(flux.FromChan(edits), operators.FlatMap(func(version int) flux.Flux[int] {
			return flux.FromFuncOn(pool, func(context.Context) (int, error) {
				writes <- version
				return version, nil
			})
		})).Collect(ctx)
		close(writes)
		if last := <-stored; err != nil || last != 3 {
			tb.Fatalf("stored version %d at %v, error %v", last, vt.Elapsed(), err)
		}
	}
}

func TestExploreFindsAnOrderBugAmongChannels(t *testing.T) {
	explore := func() (failure string) {
		synctest.Test(t, func(t *testing.T) {
			failure = failureOf(t, func(tb testing.TB) { virtualtime.Explore(tb, 100, lostUpdate(tb)) })
		})
		return failure
	}
	synctest.Test(t, func(t *testing.T) { virtualtime.Run(t, lostUpdate(t)) })
	found := explore()
	assert.Regexp(t, `stored version [12] at 1m3s`, found)
	seed := regexp.MustCompile(`SLUICE_SEED=(\d+)`).FindStringSubmatch(found)
	require.NotNil(t, seed, found)

	t.Setenv("SLUICE_SEED", seed[1])
	for range 3 {
		assert.Equal(t, regexp.MustCompile(`run \d+ of 100`).ReplaceAllString(found, "run 1 of 1"), explore())
	}
}

func TestAnIteratorMaySleepForTheGoroutineThatAsked(t *testing.T) {
	inBothBubbles(t, func(t *testing.T) {
		virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
			slow := flux.FromSeq(func(yield func(int) bool) {
				for i := 0; scheduler.Sleep(ctx, time.Second) == nil; i++ {
					if !yield(i) {
						return
					}
				}
			})
			_, err := slow.BlockFirst(ctx)
			require.NoError(t, err)
			virtualtime.Verify(t, slow, virtualtime.WithContext(ctx), virtualtime.InitialDemand(1)).
				ExpectNext(0).ThenRequest(1).ExpectNext(1).ThenCancel()
			assert.Equal(t, 3*time.Second, vt.Elapsed())
		})
	})
}

func TestAReleaseThatBlocksEndsBeforeTheTestDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		released := false
		held := flux.Using(
			func(context.Context) (int, error) { return 1, nil },
			func(int) flux.Flux[int] { return flux.Never[int]() },
			func(context.Context, int) error {
				time.Sleep(time.Second)
				released = true
				return nil
			})
		virtualtime.Verify(t, held).ThenCancel()
		assert.True(t, released)
	})
}
