package flux_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/contract"
	ops "github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/virtualtime"
)

const milli = time.Millisecond

// A testClock is virtual time, or the real schedulers in a bubble.
type testClock struct {
	context.Context
	start time.Time
	// block waits as ordinary code does: in real time, Sluice is not told.
	block func(time.Duration)
}

func (c testClock) elapsed() time.Duration { return scheduler.Since(c, c.start) }

func onBothClocks(t *testing.T, test func(t *testing.T, c testClock)) {
	t.Run("virtual", func(t *testing.T) {
		virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
			test(t, testClock{ctx, scheduler.Now(ctx), func(d time.Duration) { _ = scheduler.Sleep(ctx, d) }})
			vt.Advance(24 * time.Hour)
		})
	})
	t.Run("real", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			test(t, testClock{t.Context(), time.Now(), time.Sleep})
			time.Sleep(24 * time.Hour)
		})
	})
}

func (c testClock) slowly(d time.Duration) flux.Operator[int, int] {
	return ops.DoOnNext(func(int) { c.block(d) })
}

func (c testClock) noteError(at *time.Duration) flux.Operator[int, int] {
	return ops.DoOnError[int](func(error) { *at = c.elapsed() })
}

// thenWaits gives n values, and then blocks for an hour.
func (c testClock) thenWaits(n int) flux.Flux[int] {
	return flux.FromSeq(func(yield func(int) bool) {
		for i := range n {
			if !yield(i) {
				return
			}
		}
		c.block(time.Hour)
	})
}

func TestATimeoutIsRaisedWhileAFunctionBlocksBelowATimer(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		var raisedAt time.Duration
		_, err := flux.Delay(10*milli).Transform(c.slowly(time.Second), ops.Timeout[int](200*milli), c.noteError(&raisedAt)).BlockLast(c)
		require.ErrorIs(t, err, flux.ErrTimeout)
		assert.Equal(t, 200*milli, raisedAt)
		assert.Equal(t, 1010*milli, c.elapsed())
	})
}

func TestARetryThatBlocksIsTimedOut(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		var attempts atomic.Int32
		var raisedAt time.Duration
		_, err := flux.Just(1).Transform(
			ops.TryMap(func(v int) (int, error) {
				if attempts.Add(1) == 1 {
					return 0, errors.New("first")
				}
				c.block(500 * milli)
				return v, nil
			}),
			ops.Timeout[int](50*milli),
			ops.RetryWhen[int](ops.FixedDelay(1, 10*milli)),
			c.noteError(&raisedAt),
		).BlockLast(c)
		require.ErrorIs(t, err, flux.ErrTimeout)
		assert.Equal(t, 60*milli, raisedAt)
	})
}

func TestCallsAfterABurstOfTimersStartTogether(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		call := flux.FromFunc(func(context.Context) (int, error) { c.block(time.Second); return 0, nil })
		_, err := flux.Range(0, 200).Transform(ops.FlatMap(func(int) flux.Flux[int] {
			return call.Transform(ops.DelaySubscription[int](time.Second))
		})).Collect(c)
		require.NoError(t, err)
		assert.InDelta(t, 2*time.Second, c.elapsed(), float64(2*milli), "two takeovers, and not one for each call")
	})
}

func TestASourceThatBlocksStrandsNoValueThatIsPastIt(t *testing.T) {
	type op = flux.Operator[int, int]
	same := func(f flux.Flux[int]) flux.Flux[int] { return f }
	for name, test := range map[string]struct {
		values int
		build  func(testClock) op
	}{
		"MapConcurrent": {3, func(c testClock) op {
			return ops.MapConcurrent(3, func(_ context.Context, v int) (int, error) {
				c.block(time.Duration(30-10*v) * milli)
				return v, nil
			})
		}},
		"FlatMap on one worker": {3, func(c testClock) op {
			worker := scheduler.NewBounded(1)
			return ops.FlatMap(func(v int) flux.Flux[int] {
				return flux.FromFuncOn(worker, func(context.Context) (int, error) { c.block(10 * milli); return v, nil })
			}, ops.Concurrency(2))
		}},
		"FlatMapSequential": {3, func(testClock) op {
			return ops.FlatMapSequential(func(v int) flux.Flux[int] {
				return flux.Just(v).Transform(ops.DelaySubscription[int](time.Duration(30-10*v) * milli))
			}, ops.Concurrency(3))
		}},
		"PublishOn": {300, func(c testClock) op {
			return flux.Compose(ops.PublishOn[int](scheduler.NewBounded(1)), c.slowly(milli))
		}},
		"Merge": {40, func(testClock) op {
			return flux.Compose(ops.MergeWith(flux.Never[int]()), ops.DelayElements[int](10*milli))
		}},
		"Zip": {40, func(testClock) op {
			return func(f flux.Flux[int]) flux.Flux[int] {
				return flux.Zip(f, flux.Range(0, 100), func(a, _ int) int { return a }).Transform(ops.DelayElements[int](10 * milli))
			}
		}},
		"Parallel": {300, func(testClock) op {
			return func(f flux.Flux[int]) flux.Flux[int] {
				return flux.Pipe3(f, ops.Parallel[int](1), ops.Rails(same), ops.Sequential)
			}
		}},
		"BufferTimeout": {7, func(testClock) op {
			return func(f flux.Flux[int]) flux.Flux[int] {
				return flux.Pipe2(f, ops.BufferTimeout[int](4, 10*milli), ops.ConcatMap(flux.FromSlice[int]))
			}
		}},
		"GroupBy": {6, func(testClock) op {
			return func(f flux.Flux[int]) flux.Flux[int] {
				return flux.Pipe2(f, ops.GroupBy(func(int) int { return 0 }, ops.Prefetch(4)),
					ops.FlatMap(func(g ops.Grouped[int, int]) flux.Flux[int] {
						return g.Flux().Transform(ops.DelaySubscription[int](10 * milli))
					}))
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			onBothClocks(t, func(t *testing.T, c testClock) {
				source := c.thenWaits(test.values).Transform(test.build(c), ops.SubscribeOn[int](scheduler.NewBounded(2)))
				r := contract.Record(c, source, flux.Unbounded)
				c.block(time.Minute)
				assert.Len(t, r.Values(), test.values)
				r.Cancel()
			})
		})
	}
}

func TestMapConcurrentKeepsCallsRunningForASlowSubscriber(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		_, err := flux.Range(0, 40).Transform(
			ops.MapConcurrent(4, func(_ context.Context, v int) (int, error) { c.block(30 * milli); return v, nil }),
			c.slowly(10*milli),
		).Collect(c)
		require.NoError(t, err)
		assert.Equal(t, (30+40*10)*milli, c.elapsed())
	})
}

func TestFromSeqWorksAcrossLockedThreads(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	want := []int{1, 2, 3, 4, 5, 6, 7, 8, 9}
	got, err := flux.FromSeq(slices.Values(want)).Transform(
		ops.MapConcurrent(2, func(_ context.Context, v int) (int, error) { return v, nil }),
	).Collect(t.Context())
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestACallThatIsCutShortLearnsWhy(t *testing.T) {
	sibling := errors.New("the sibling failed")
	failing := flux.Error[int](sibling).Transform(ops.DelaySubscription[int](time.Second))
	type op = flux.Operator[int, int]
	for name, test := range map[string]struct {
		op   op
		want error
	}{
		"Timeout":     {ops.Timeout[int](time.Second), flux.ErrTimeout},
		"TimeoutOr":   {ops.TimeoutOr(time.Second, flux.Just(1)), flux.ErrTimeout},
		"TimeoutWhen": {ops.TimeoutWhen(flux.Delay(time.Second), func(int) flux.Flux[int] { return flux.Never[int]() }), flux.ErrTimeout},
		"Merge":       {flux.Compose(ops.Timeout[int](time.Minute), ops.MergeWith(failing)), sibling},
		"Zip":         {func(f flux.Flux[int]) flux.Flux[int] { return flux.Zip(f, failing, func(a, _ int) int { return a }) }, sibling},
		"a cancel":    {ops.TakeUntilOther[int](flux.Delay(time.Second)), context.Canceled},
		"a cancel of a fallback": {func(f flux.Flux[int]) flux.Flux[int] {
			return flux.Never[int]().Transform(ops.TimeoutOr(milli, f), ops.TakeUntilOther[int](flux.Delay(time.Second)))
		}, context.Canceled},
	} {
		t.Run(name, func(t *testing.T) {
			onBothClocks(t, func(t *testing.T, c testClock) {
				var cause, plain error
				_, _ = test.op(flux.Go(func(ctx context.Context) (int, error) {
					cause, plain = scheduler.Sleep(ctx, time.Hour), ctx.Err()
					return 0, plain
				})).Collect(c)
				require.ErrorIs(t, cause, test.want)
				assert.Equal(t, context.Canceled, plain)
			})
		})
	}
}

func TestAnAfterFuncThatBlocksDelaysNoOther(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		second, err := flux.Create(func(ctx context.Context, out *flux.Emitter[time.Duration]) {
			scheduler.AfterFunc(ctx, time.Second, func(context.Context) { c.block(time.Hour) })
			scheduler.AfterFunc(ctx, 2*time.Second, func(context.Context) { out.Next(c.elapsed()) })
		}).BlockFirst(c)
		require.NoError(t, err)
		assert.Equal(t, 2*time.Second, second)
	})
}

// PublishOn asks a sink for more on its own worker, but only if that can run nothing else.
func TestPublishOnDeliversWhatItHoldsWhileASinksOtherWorkBlocks(t *testing.T) {
	for name, build := range map[string]func(c testClock, block flux.Operator[int, int]) (*sink.Sink[int], flux.Flux[int]){
		"a stage in between": func(_ testClock, block flux.Operator[int, int]) (*sink.Sink[int], flux.Flux[int]) {
			s := sink.NewUnicast[int](8)
			return s, block(s.Flux())
		},
		"another subscriber": func(c testClock, block flux.Operator[int, int]) (*sink.Sink[int], flux.Flux[int]) {
			s := sink.NewMulticast[int](8)
			block(s.Flux()).Listen(c, func(int) {}, func(error) {})
			return s, s.Flux()
		},
	} {
		t.Run(name, func(t *testing.T) {
			onBothClocks(t, func(t *testing.T, c testClock) {
				s, source := build(c, ops.DoOnNext(func(v int) {
					if v == 4 {
						c.block(time.Hour)
					}
				}))
				var delivered atomic.Int32
				source.Transform(ops.PublishOn[int](scheduler.NewBounded(1), ops.Prefetch(4)), c.slowly(milli)).
					Listen(c, func(int) { delivered.Add(1) }, func(error) {})
				for v := range 8 {
					require.NoError(t, s.TryEmit(v))
				}
				s.Complete()

				c.block(time.Minute)
				assert.EqualValues(t, 4, delivered.Load())
				c.block(time.Hour)
				assert.EqualValues(t, 8, delivered.Load())
			})
		})
	}
}

func TestGoexitOnOneOfOurGoroutinesFailsTheSubscription(t *testing.T) {
	exit := ops.DoOnNext(func(int) { runtime.Goexit() })
	for name, source := range map[string]func() flux.Flux[int]{
		"a timer": func() flux.Flux[int] { return flux.Delay(milli) },
		"a pool":  func() flux.Flux[int] { return flux.Just(1).Transform(ops.PublishOn[int](scheduler.NewParallel())) },
		"Go":      func() flux.Flux[int] { return flux.Go(func(context.Context) (int, error) { return 1, nil }) },
		"FromChan": func() flux.Flux[int] {
			ch := make(chan int, 1)
			ch <- 1
			return flux.FromChan(ch)
		},
		"an iterator's": func() flux.Flux[int] {
			return flux.FromSeq(slices.Values([]int{1, 2})).Transform(ops.Take[int](1), ops.DelaySubscription[int](milli))
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				err := source().ForEach(t.Context(), func(int) error { runtime.Goexit(); return nil })
				require.ErrorContains(t, err, "Goexit")

				_, err = source().Transform(exit, ops.OnErrorReturn(0)).Collect(t.Context())
				require.ErrorContains(t, err, "Goexit", "no operator can catch it")
			})
		})
	}
}

func TestGoexitFailsThoseThatShareItsSource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := flux.Interval(time.Second).Transform(ops.Share[int]())
		bystander := contract.Record(t.Context(), shared, flux.Unbounded)
		require.ErrorContains(t, shared.ForEach(t.Context(), func(int) error { runtime.Goexit(); return nil }), "Goexit")
		synctest.Wait()
		require.ErrorContains(t, bystander.Err(), "Goexit")

		first, err := shared.BlockFirst(t.Context())
		require.NoError(t, err, "the next subscriber starts it anew")
		assert.Zero(t, first)
	})
}

func TestGoexitInGoIsAnOrdinaryError(t *testing.T) {
	v, err := flux.Go(func(context.Context) (int, error) { runtime.Goexit(); return 0, nil }).
		Transform(ops.OnErrorReturn(7)).BlockLast(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 7, v)
}

func TestAnInnerFluxThatEndsAtOnceFreesItsPlaceAtOnce(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		values, err := flux.Concat(flux.Go(func(context.Context) (int, error) { return 0, nil }), flux.Range(1, 4999)).Transform(
			ops.OnBackpressureDrop[int](),
			ops.FlatMap(func(v int) flux.Flux[int] { return flux.Range(v, 1) }, ops.Concurrency(16)),
		).Collect(c)
		require.NoError(t, err)
		assert.Len(t, values, 5000)
	})
}

func TestABusyMergeStarvesNoInput(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		const tick = -1
		ticks := flux.Interval(100 * milli).Transform(ops.Map(func(int) int { return tick }))
		count, err := flux.Range(0, 100_000).Transform(
			ops.FlatMap(func(v int) flux.Flux[int] {
				if v == 0 {
					return ticks
				}
				return flux.Go(func(context.Context) (int, error) { c.block(milli); return v, nil })
			}, ops.Concurrency(8)),
			c.slowly(10*milli),
			ops.Filter(func(v int) bool { return v == tick }),
			ops.Take[int](100),
			ops.Count[int](),
		).BlockLast(c)
		require.NoError(t, err)
		assert.Equal(t, 100, count)
	})
}

func TestATimeoutIsOnTimeBesideManyTimersThatBlock(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		var raisedAt time.Duration
		_, err := flux.Range(0, 256).Transform(
			ops.FlatMap(func(int) flux.Flux[int] { return flux.Delay(49 * milli).Transform(c.slowly(time.Second)) }),
			ops.Timeout[int](50*milli), c.noteError(&raisedAt),
		).Collect(c)
		require.ErrorIs(t, err, flux.ErrTimeout)
		assert.InDelta(t, 50*milli, raisedAt, float64(2*milli))
	})
}

func TestBothInputsOfAMergeFlowWhenBothAreBusy(t *testing.T) {
	type input = func(c testClock, v int) flux.Flux[int]
	endless := func(c testClock, v int) flux.Flux[int] {
		return flux.FromSeq(func(yield func(int) bool) {
			for c.block(milli); yield(v); {
				c.block(milli)
			}
		})
	}
	for name, build := range map[string]input{
		"SubscribeOn": func(c testClock, v int) flux.Flux[int] {
			return endless(c, v).Transform(ops.SubscribeOn[int](scheduler.NewBounded(1)))
		},
		"a timer": func(c testClock, v int) flux.Flux[int] { return after(milli, endless(c, v)) },
		"Repeat": func(c testClock, v int) flux.Flux[int] {
			return flux.Go(func(context.Context) (int, error) { c.block(milli); return v, nil }).Transform(ops.Repeat[int](1000))
		},
	} {
		t.Run(name, func(t *testing.T) {
			onBothClocks(t, func(t *testing.T, c testClock) {
				for _, subscriberTime := range []time.Duration{milli / 10, 3 * milli} {
					ones, err := flux.Merge(build(c, 0), build(c, 1)).Transform(
						c.slowly(subscriberTime), ops.Take[int](600), ops.Reduce(0, func(sum, v int) int { return sum + v }),
					).BlockLast(c)
					require.NoError(t, err)
					assert.InDelta(t, 300, ones, 100, "with a subscriber that takes %v", subscriberTime)
				}
			})
		})
	}
}

func TestNoCallIsStrandedWhenTheSourceOfAFlatMapGoesQuiet(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		for _, workers := range []int{1, 2} {
			pool := scheduler.NewBounded(workers)
			r := contract.Record(c, c.thenWaits(5).Transform(
				ops.FlatMap(func(v int) flux.Flux[int] {
					return flux.FromFunc(func(context.Context) (int, error) { c.block(10 * milli); return v, nil }).
						Transform(ops.SubscribeOn[int](pool))
				}, ops.Concurrency(2)),
				ops.SubscribeOn[int](scheduler.NewBounded(1)),
			), flux.Unbounded)
			c.block(time.Minute)
			assert.Len(t, r.Values(), 5, "with %d workers", workers)
			r.Cancel()
		}
	})
}

func TestFromFuncOnIsRefusedByAFullPool(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		call := flux.FromFuncOn(scheduler.NewBounded(1, scheduler.QueueCap(1)), func(context.Context) (int, error) {
			c.block(time.Second)
			return 1, nil
		})
		values, err := flux.MergeDelayError(call, call, call).Collect(c)
		require.ErrorIs(t, err, scheduler.ErrRejected)
		assert.Len(t, values, 2)
	})
}

func TestTheValuesOfADroppedWindowAreDiscarded(t *testing.T) {
	type window = flux.Flux[int]
	for name, drop := range map[string]flux.Operator[window, window]{
		"Filter": ops.Filter(func(window) bool { return false }),
		"Skip":   ops.Skip[window](10),
		"a cancel": flux.Compose(ops.OnBackpressureBuffer[window](10), ops.ConcatMap(func(w window) flux.Flux[window] {
			return ops.DelayElements[window](time.Hour)(flux.Just(w))
		}), ops.TakeUntilOther[window](flux.Delay(time.Minute))),
	} {
		t.Run(name, func(t *testing.T) {
			onBothClocks(t, func(t *testing.T, c testClock) {
				ctx, discarded := contract.Discards[int](c)
				windows, err := flux.Pipe3(flux.Range(0, 5), c.slowly(milli), ops.Window[int](2), drop).Collect(ctx)
				require.NoError(t, err)
				assert.Empty(t, windows)
				assert.ElementsMatch(t, []int{0, 1, 2, 3, 4}, discarded())
			})
		})
	}
}
