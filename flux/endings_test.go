package flux_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/contract"
	ops "github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/sink"
)

type intOperator = flux.Operator[int, int]

// A gauge counts the calls that are running.
type gauge struct {
	mu               sync.Mutex
	now, most, total int
}

func (g *gauge) add(n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.now += n
	g.most, g.total = max(g.most, g.now), g.total+max(n, 0)
}

func (g *gauge) during(c testClock, d time.Duration) {
	g.add(1)
	defer g.add(-1)
	c.block(d)
}

// deaf is a call that takes d, whatever its context says.
func (c testClock) deaf(d time.Duration) flux.Flux[int] {
	return flux.Go(func(context.Context) (int, error) { c.block(d); return 1, nil })
}

// after is f, subscribed d late.
func after(d time.Duration, f flux.Flux[int]) flux.Flux[int] { return ops.DelaySubscription[int](d)(f) }

// deadline returns a context that ends with errDeadline after d, on either clock.
func (c testClock) deadline(d time.Duration) context.Context {
	ctx, cancel := context.WithCancelCause(c)
	scheduler.AfterFunc(c, d, func(context.Context) { cancel(errDeadline) })
	return ctx
}

var errDeadline = errors.New("the deadline")

// holding is f inside a Using that calls release.
func holding(f flux.Flux[int], release func() error) flux.Flux[int] {
	return flux.Using(ownContext, func(context.Context) flux.Flux[int] { return f }, func(_, _ context.Context) error { return release() })
}

func TestTakeWaitsForTheCallsThatItCancels(t *testing.T) {
	type work = func(context.Context, int) (int, error)
	onPool := func(call work) intOperator {
		pool := scheduler.NewBounded(3)
		return ops.FlatMap(func(v int) flux.Flux[int] {
			return flux.FromFuncOn(pool, func(ctx context.Context) (int, error) { return call(ctx, v) })
		})
	}
	for name, build := range map[string]func(work) intOperator{
		"MapConcurrent": func(call work) intOperator { return ops.MapConcurrent(3, call) },
		"FromFuncOn":    onPool,
		"Share":         func(call work) intOperator { return flux.Compose(onPool(call), ops.Share[int]()) },
	} {
		t.Run(name, func(t *testing.T) {
			onBothClocks(t, func(t *testing.T, c testClock) {
				var calls gauge
				values, err := flux.Just(1, 2, 3).Transform(build(func(_ context.Context, v int) (int, error) {
					calls.during(c, time.Duration(v)*time.Second)
					return v, nil
				}), ops.Take[int](1)).Collect(c)
				require.NoError(t, err)
				assert.Equal(t, []int{1}, values)
				assert.Zero(t, calls.now)
				assert.Equal(t, 3*time.Second, c.elapsed())
			})
		})
	}
}

func TestATerminalWaitsForAFailedSourceThatItSharesWithItself(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		for _, share := range []intOperator{ops.Share[int](), ops.Cache[int](time.Hour)} {
			start := c.elapsed()
			shared := c.deaf(10*time.Second).Transform(ops.Timeout[int](time.Second), share)
			_, err := flux.Merge(shared, shared).Collect(c)
			require.ErrorIs(t, err, flux.ErrTimeout)
			assert.Equal(t, 10*time.Second, c.elapsed()-start)
		}
	})
}

func TestACallThatIsQueuedAtACancelIsNeverMade(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		pool := scheduler.NewBounded(1)
		require.NoError(t, pool.Schedule(c, func(context.Context) { c.block(time.Hour) }))
		_, err := flux.FromFuncOn(pool, func(context.Context) (int, error) { t.Error("it was called"); return 0, nil }).
			Transform(ops.Timeout[int](time.Second)).Collect(c)
		require.ErrorIs(t, err, flux.ErrTimeout)
		assert.Equal(t, time.Second, c.elapsed())
	})
}

func TestHooksInsideUseRunBeforeRelease(t *testing.T) {
	for name, inside := range map[string]func(hook func()) flux.Flux[int]{
		"DoOnCancel": func(hook func()) flux.Flux[int] { return ops.DoOnCancel[int](hook)(flux.Never[int]()) },
		"DoFinally": func(hook func()) flux.Flux[int] {
			return ops.DoFinally[int](func(ops.Ending) { hook() })(flux.Empty[int]())
		},
		"SubscribeOn": func(hook func()) flux.Flux[int] {
			return flux.Never[int]().Transform(ops.DoOnSubscribe[int](hook), ops.SubscribeOn[int](scheduler.NewBounded(1)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			onBothClocks(t, func(t *testing.T, c testClock) {
				var order []string
				_, _ = holding(inside(func() { c.block(5 * time.Second); order = append(order, "hook") }),
					func() error { order = append(order, "release"); return nil }).Collect(c.deadline(time.Second))
				assert.Equal(t, []string{"hook", "release"}, order)
			})
		})
	}
}

func TestASubscriberThatLeavesASharedSourceWaitsForNoOther(t *testing.T) {
	const backlog = 200
	for name, share := range map[string]func(testClock) flux.Flux[int]{
		"Share": func(testClock) flux.Flux[int] {
			return after(milli, flux.Range(0, backlog)).Transform(ops.Share[int]())
		},
		"a multicast sink": func(c testClock) flux.Flux[int] {
			s := sink.NewMulticast[int](backlog)
			after(milli, flux.Range(0, backlog)).Listen(c, func(v int) { _ = s.TryEmit(v) }, func(error) { s.Complete() })
			return s.Flux()
		},
	} {
		t.Run(name, func(t *testing.T) {
			onBothClocks(t, func(t *testing.T, c testClock) {
				shared := share(c)
				slow := contract.Record(c, shared.Transform(c.slowly(7*time.Second)), flux.Unbounded)
				// The terminal's own goroutine makes the request that sets the backlog going.
				askingLate := ops.DoOnRequest[int](func(int64) { c.block(time.Second) })
				_, err := askingLate(shared).Collect(c.deadline(10 * time.Second))
				require.ErrorIs(t, err, errDeadline)
				assert.Equal(t, 10*time.Second, c.elapsed())
				c.block(time.Hour)
				assert.Len(t, slow.Values(), backlog)
			})
		})
	}
}

func TestAPlaceStaysTakenUntilItsCallHasReturned(t *testing.T) {
	const inputs, callTime = 6, 10 * time.Second
	type inner = flux.Flux[int]
	each := func(op func(func(int) inner) intOperator) func(inner) inner {
		return func(call inner) inner { return op(func(int) inner { return call })(flux.Range(0, inputs)) }
	}
	for name, test := range map[string]struct {
		places int
		build  func(inner) inner
	}{
		"FlatMap": {2, each(func(fn func(int) inner) intOperator { return ops.FlatMap(fn, ops.Concurrency(2)) })},
		"FlatMapSequential": {2, each(func(fn func(int) inner) intOperator {
			return ops.FlatMapSequential(fn, ops.Concurrency(2))
		})},
		"ConcatMap": {1, each(ops.ConcatMap[int, int])},
		"Concat":    {1, func(call inner) inner { return flux.Concat(call, call, call, call, call, call) }},
		"Repeat":    {1, ops.Repeat[int](inputs - 1)},
		"RepeatWhen": {1, ops.RepeatWhen[int](func(ends inner) inner {
			rounds := 0
			return ends.Transform(ops.TakeWhile(func(int) bool { rounds++; return rounds < inputs }))
		})},
	} {
		t.Run(name, func(t *testing.T) {
			onBothClocks(t, func(t *testing.T, c testClock) {
				var calls gauge
				call := flux.Go(func(context.Context) (int, error) { calls.during(c, callTime); return 0, nil })
				values, err := test.build(call.Transform(ops.TimeoutOr(time.Second, flux.Just(-1)))).Collect(c)
				require.NoError(t, err)
				assert.Len(t, values, inputs)
				assert.Equal(t, test.places, calls.most)
				assert.Equal(t, inputs*callTime/time.Duration(test.places), c.elapsed())
			})
		})
	}
}

func TestRetryWaitsForAFunctionThatALateRequestRuns(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		for _, timeout := range []intOperator{
			ops.Timeout[int](time.Second),
			ops.TimeoutWhen(flux.Delay(time.Second), func(int) flux.Flux[int] { return flux.Never[int]() }),
		} {
			var calls gauge
			slow := ops.TryMap(func(v int) (int, error) { calls.during(c, 10*time.Second); return v, nil })
			for _, err := range flux.Just(1).Transform(slow, timeout, ops.Retry[int](2)).All(c) { // It asks once it has subscribed.
				require.ErrorIs(t, err, flux.ErrTimeout)
			}
			assert.Equal(t, []int{1, 3}, []int{calls.most, calls.total})
		}
	})
}

func TestRetryHoldsOneResourceAtATime(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		var held gauge
		_, err := flux.Using(
			func(context.Context) (int, error) { held.add(1); return 0, nil },
			func(int) flux.Flux[int] { return c.deaf(10 * time.Second) },
			func(context.Context, int) error { c.block(time.Second); held.add(-1); return nil },
		).Transform(ops.Timeout[int](time.Second), ops.Retry[int](3)).Collect(c)
		require.ErrorIs(t, err, flux.ErrTimeout)
		assert.Equal(t, []int{0, 1, 4}, []int{held.now, held.most, held.total})
	})
}

func TestSignalsDoNotWaitForTheWorkThatTheyCancel(t *testing.T) {
	late := after(time.Second, flux.Just(7))
	for name, op := range map[string]intOperator{
		"TimeoutOr":      ops.TimeoutOr(time.Second, flux.Just(7)),
		"OnErrorResume":  flux.Compose(ops.MergeWith(after(time.Second, flux.Error[int](errBroken))), ops.OnErrorReturn(7)),
		"FirstWithValue": func(slow flux.Flux[int]) flux.Flux[int] { return flux.FirstWithValue(slow, late) },
		"SwitchMap": func(slow flux.Flux[int]) flux.Flux[int] {
			return ops.SwitchMap(func(v int) flux.Flux[int] {
				if v == 0 {
					return slow
				}
				return flux.Just(v)
			})(flux.Concat(flux.Just(0), late))
		},
	} {
		t.Run(name, func(t *testing.T) {
			onBothClocks(t, func(t *testing.T, c testClock) {
				var signalledAt []time.Duration
				note := func() { signalledAt = append(signalledAt, c.elapsed()) }
				v, err := op(c.deaf(10*time.Second)).Transform(ops.DoOnNext(func(int) { note() }), ops.DoOnComplete[int](note)).BlockLast(c)
				require.NoError(t, err)
				assert.Equal(t, 7, v)
				assert.Equal(t, []time.Duration{time.Second, time.Second}, signalledAt)
				assert.Equal(t, 10*time.Second, c.elapsed())
			})
		})
	}
}

func TestATimeoutDoesNotFailACallThatWasNeverAskedFor(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		chain := func(opts ...ops.TimeoutOption) flux.Flux[int] {
			return flux.Just(1, 2, 3).Transform(
				ops.ConcatMap(func(int) flux.Flux[int] { return c.deaf(10 * milli).Transform(ops.Timeout[int](time.Second, opts...)) }),
				ops.ConcatMap(func(int) flux.Flux[int] { return c.deaf(5 * time.Second) }))
		}
		values, err := chain().Collect(c)
		require.NoError(t, err)
		assert.Len(t, values, 3)
		_, err = chain(ops.EvenUnrequested()).Collect(c)
		require.ErrorIs(t, err, flux.ErrTimeout)
	})
}

func TestRetryStopsAtTheTerminalsDeadline(t *testing.T) {
	const runs = 100
	onBothClocks(t, func(t *testing.T, c testClock) {
		var calls atomic.Int32
		wait := func(ctx context.Context) error {
			calls.Add(1)
			<-ctx.Done()
			return fmt.Errorf("the call: %w", ctx.Err())
		}
		for _, source := range []flux.Flux[int]{
			flux.Go(func(ctx context.Context) (int, error) { return 0, wait(ctx) }),
			flux.Generate(func(ctx context.Context, _ func(int) error) error { return wait(ctx) }),
		} {
			calls.Store(0)
			for range runs {
				_, err := source.Transform(ops.Retry[int](1000)).Collect(c.deadline(time.Second))
				require.Same(t, errDeadline, err)
			}
			assert.EqualValues(t, runs, calls.Load())
		}
	})
}

func ignoresItsContext(c testClock) { c.block(10 * time.Minute) }

func TestALongWaitForAFunctionLogsOneWarning(t *testing.T) {
	log := contract.CaptureLog(t)
	const named, unnamed = "endings_test.go", "whichever other function"
	call := func(c testClock) flux.Flux[int] {
		return flux.Go(func(context.Context) (int, error) { ignoresItsContext(c); return 0, nil })
	}
	blockedMap := func(c testClock) flux.Flux[int] {
		return flux.Delay(0).Transform(ops.DoOnNext(func(int) { ignoresItsContext(c) }))
	}
	timeout := ops.Timeout[int](time.Second)
	for name, test := range map[string]struct {
		wait  func(testClock)
		names string
	}{
		"a terminal, for calls": {func(c testClock) { _, _ = flux.Merge(call(c), call(c)).Collect(c.deadline(time.Second)) }, named},
		"a terminal, for a Map": {func(c testClock) { _, _ = blockedMap(c).Collect(c.deadline(time.Second)) }, unnamed},
		"ForEach, for its own function": {func(c testClock) {
			_ = flux.Delay(0).ForEach(c.deadline(time.Second), func(int) error { ignoresItsContext(c); return nil })
		}, unnamed},
		"a loop that was left": {func(c testClock) {
			for range flux.Merge(blockedMap(c), flux.Delay(time.Second)).All(c) {
				break
			}
		}, unnamed},
		"a place, for a call": {func(c testClock) {
			_, _ = flux.Concat(call(c).Transform(timeout, ops.OnErrorComplete[int]()), flux.Just(1)).Collect(c)
		}, named},
		"a place, for a Map": {func(c testClock) {
			_, _ = flux.Concat(blockedMap(c).Transform(timeout, ops.OnErrorComplete[int]()), flux.Just(1)).Collect(c)
		}, unnamed},
		"a retry, for a Map": {func(c testClock) {
			attempts := 0
			_, _ = flux.Defer(func(context.Context) flux.Flux[int] {
				if attempts++; attempts > 1 {
					return flux.Just(1)
				}
				return blockedMap(c)
			}).Transform(timeout, ops.RetryWhen[int](ops.FixedDelay(1, milli))).Collect(c)
		}, unnamed},
		"a release": {func(c testClock) {
			_, _ = holding(after(time.Second, flux.Just(1)), func() error { ignoresItsContext(c); return nil }).Collect(c)
		}, named},
	} {
		t.Run(name, func(t *testing.T) {
			onBothClocks(t, func(t *testing.T, c testClock) {
				log.Take()
				var early, onTime []string
				var taken sync.WaitGroup
				taken.Add(1)
				scheduler.AfterFunc(c, 31*time.Second-milli, func(context.Context) {
					defer taken.Done()
					early = log.Take()
					c.block(10 * milli)
					onTime = log.Take()
				})
				test.wait(c)
				taken.Wait()
				assert.Empty(t, early)
				require.Len(t, onTime, 1)
				assert.Contains(t, onTime[0], "WARN")
				assert.Contains(t, onTime[0], test.names)
				assert.Empty(t, log.Take())
			})
		})
	}
}

func TestNothingIsLoggedOfASlowCallThatNothingHasCancelled(t *testing.T) {
	log := contract.CaptureLog(t)
	onBothClocks(t, func(t *testing.T, c testClock) {
		_, err := flux.Concat(c.deaf(time.Hour), c.deaf(30*time.Second).Transform(ops.Timeout[int](time.Second))).Collect(c)
		require.ErrorIs(t, err, flux.ErrTimeout)
		c.block(time.Hour)
		assert.Empty(t, log.Take())
	})
}

func TestATerminalWaitsForACancelHookOnASinksGoroutine(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		events := sink.NewUnicast[int](1)
		scheduler.AfterFunc(c, milli, func(context.Context) { _ = events.TryEmit(1) })
		_, err := events.Flux().Transform(
			ops.DoOnCancel[int](func() { c.block(time.Minute) }),
			ops.OnBackpressureDrop[int](), // It passes on only the first cancel.
			ops.Take[int](1),
			ops.Timeout[int](time.Second),
		).Collect(c)
		require.ErrorIs(t, err, flux.ErrTimeout)
		assert.Equal(t, time.Minute+milli, c.elapsed())
	})
}

func TestListsUseAFreePlaceWhileAnotherIsStillTaken(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		call := func(d time.Duration) flux.Flux[int] {
			return flux.Go(func(context.Context) (int, error) { c.block(d); return 0, nil })
		}
		var lastAt time.Duration
		err := flux.Range(0, 10).Transform(ops.FlatMap(func(v int) flux.Flux[int] {
			switch v {
			case 0:
				return call(time.Second).Transform(ops.TimeoutOr(20*milli, flux.Just(0)))
			case 1:
				return call(100 * milli)
			}
			return flux.Just(v)
		}, ops.Concurrency(2))).ForEach(c, func(int) error { lastAt = c.elapsed(); return nil })
		require.NoError(t, err)
		assert.Equal(t, 100*milli, lastAt)
	})
}

func TestATerminalWaitsForTheDiscardsThatAWaitingEmitterMakes(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		events := sink.NewUnicast[int](4)
		scheduler.AfterFunc(c, milli, func(context.Context) {
			for v := 0; events.Emit(c, v) == nil; v++ { //nolint:revive // It emits until the sink is closed.
			}
		})
		var discarded atomic.Int32
		ctx := flux.WithDiscard(c.deadline(time.Second), func(int) { c.block(50 * milli); discarded.Add(1) })
		_, err := events.Flux().Transform(ops.ConcatMap(func(int) flux.Flux[int] { return flux.Never[int]() })).Collect(ctx)
		require.EqualError(t, err, "the deadline")
		assert.EqualValues(t, 4, discarded.Load())
	})
}
