package flux_test

import (
	"context"
	"errors"
	"sync"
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
	"github.com/sluice/sluice/virtualtime"
)

// counting blocks for period before each value, and goes on until it is refused.
func (c testClock) counting(from int, period time.Duration) flux.Flux[int] {
	return flux.Generate(func(_ context.Context, emit func(int) error) error {
		for v := from; ; v++ {
			c.block(period)
			if err := emit(v); err != nil {
				return err
			}
		}
	})
}

func TestSourcesThatBlockInALoopRunSideBySide(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		a, b := c.counting(0, 30*milli), c.counting(100, 70*milli)
		merged, err := flux.Merge(a, b).Transform(ops.Take[int](5)).Collect(c)
		require.NoError(t, err)
		assert.Equal(t, []int{0, 1, 100, 2, 3}, merged)

		zipped, err := flux.Zip(a, b, func(a, b int) int { return a + b }).Transform(ops.Take[int](3)).Collect(c)
		require.NoError(t, err)
		assert.Equal(t, []int{100, 102, 104}, zipped)

		for v, err := range a.Transform(ops.SampleTimeout[int](10 * milli)).All(c) {
			require.NoError(t, err)
			assert.Zero(t, v)
			break
		}
	})
}

func TestEachSubscriberCanLeaveASharedGenerate(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		shared := c.counting(0, time.Second).Transform(ops.Share[int]())
		var stayer *contract.Recorder[int]
		first, err := shared.Transform(ops.DoOnNext(func(int) { stayer = contract.Record(c, shared, flux.Unbounded) })).BlockFirst(c)
		require.NoError(t, err)
		assert.Zero(t, first)
		assert.Equal(t, time.Second, c.elapsed(), "the subscriber that started it does not wait for it")
		c.block(2500 * milli)
		stayer.Cancel()
		assert.Equal(t, []int{1, 2}, stayer.Values())
	})
}

func TestEveryTerminalWaitsForEverySource(t *testing.T) {
	type terminal = func(context.Context, flux.Flux[int]) error
	terminals := map[string]terminal{
		"Collect":    func(ctx context.Context, f flux.Flux[int]) error { _, err := f.Collect(ctx); return err },
		"BlockFirst": func(ctx context.Context, f flux.Flux[int]) error { _, err := f.BlockFirst(ctx); return err },
		"All": func(ctx context.Context, f flux.Flux[int]) (err error) {
			for _, err = range f.All(ctx) {
				break
			}
			return err
		},
		"Listen": func(ctx context.Context, f flux.Flux[int]) (err error) {
			done := make(chan struct{})
			f.Listen(ctx, nil, func(ending error) { err = ending; close(done) })
			return errors.Join(scheduler.Await(ctx, done), err)
		},
	}
	for name, run := range terminals {
		t.Run(name, func(t *testing.T) {
			onBothClocks(t, func(t *testing.T, c testClock) {
				slow := func(context.Context) (int, error) { c.block(time.Minute); return 0, nil } //nolint:unparam // Go and Using need the error.
				for _, source := range []flux.Flux[int]{
					flux.Go(slow),
					flux.FromFuncOn(scheduler.NewBounded(1), slow),
					flux.Go(slow).Transform(ops.Share[int]()),
					flux.Go(slow).Transform(ops.Cache[int](time.Hour)),
					flux.Just(1).Transform(ops.MapConcurrent(2, func(ctx context.Context, _ int) (int, error) { return slow(ctx) })),
					c.counting(0, time.Minute),
					flux.FromSeq2(func(yield func(int, error) bool) { yield(slow(c)) }),
					flux.Using(slow, func(int) flux.Flux[int] { return flux.Never[int]() }, func(context.Context, int) error { return nil }),
				} {
					before := c.elapsed()
					require.ErrorIs(t, run(c, source.Transform(ops.Timeout[int](time.Second))), flux.ErrTimeout)
					assert.Equal(t, time.Minute, c.elapsed()-before)
				}
			})
		})
	}
}

func TestChanWaitsForGoAfterACancel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		returned := false
		_, wait := flux.Go(func(context.Context) (int, error) { time.Sleep(time.Minute); returned = true; return 0, nil }).Chan(ctx)
		require.ErrorIs(t, wait(), context.DeadlineExceeded)
		assert.True(t, returned)
	})
}

func TestEmitWaitsForDemand(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		var accepted atomic.Int32
		refusal := make(chan error, 1)
		r := contract.Record(c, flux.Generate(func(_ context.Context, emit func(int) error) error {
			for {
				if err := emit(0); err != nil {
					refusal <- err
					return err
				}
				accepted.Add(1)
			}
		}), 2)
		c.block(time.Second)
		assert.EqualValues(t, 2, accepted.Load())
		r.Request(3)
		c.block(time.Second)
		assert.EqualValues(t, 5, accepted.Load())
		r.Cancel()
		c.block(time.Second)
		require.ErrorIs(t, <-refusal, context.Canceled)
	})
}

func TestOneCallOfEmitIsWokenForEachRequest(t *testing.T) {
	const emitters = 100
	synctest.Test(t, func(t *testing.T) {
		var want []int
		r := contract.Record(t.Context(), flux.Generate(func(_ context.Context, emit func(int) error) error {
			var running sync.WaitGroup
			for v := range emitters {
				running.Go(func() { assert.NoError(t, emit(v)) })
				want = append(want, v)
				time.Sleep(milli)
			}
			running.Wait()
			return nil
		}), 1)
		time.Sleep(time.Second)
		for range emitters {
			r.Request(1)
			synctest.Wait()
		}
		assert.Equal(t, want, r.Values(), "if all were woken, they would race for each place")
	})
}

func TestEmitIsSafeFromSeveralGoroutinesUntilTheFunctionReturns(t *testing.T) {
	var kept func(int) error
	source := flux.Generate(func(_ context.Context, emit func(int) error) error {
		kept = emit
		var emitters sync.WaitGroup
		for range 8 {
			emitters.Go(func() {
				for range 500 {
					assert.NoError(t, emit(1))
				}
			})
		}
		emitters.Wait()
		return nil
	})
	for _, op := range []flux.Operator[int, int]{ops.Skip[int](0), ops.PublishOn[int](scheduler.NewParallel(), ops.Prefetch(2))} {
		values, err := op(source).Collect(t.Context())
		require.NoError(t, err)
		assert.Len(t, values, 8*500)
		require.Error(t, kept(1))
	}
}

func TestFromSeq2StopsAtTheFirstErrorAndDiscardsWhatItReadAhead(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		broken, stopped := errors.New("broken"), 0
		rows := flux.FromSeq2(func(yield func(int, error) bool) {
			if !yield(1, nil) || !yield(2, nil) || !yield(0, broken) {
				stopped++
			}
		})
		values, err := rows.Collect(ctx)
		assert.Equal(t, []int{1, 2}, values)
		assert.Equal(t, broken, err)

		ctx, discarded := contract.Discards[int](ctx)
		r := contract.Record(ctx, rows, 1)
		vt.Advance(0)
		r.Cancel()
		vt.Advance(0)
		assert.Equal(t, []int{2}, discarded())
		assert.Equal(t, 2, stopped)
	})
}

func TestAStuckWaitListsItsCheckpoints(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, _ *virtualtime.Scheduler) {
		_, err := flux.Concat(
			flux.Just(1).Transform(ops.Checkpoint[int]("over")),
			flux.Never[int]().Transform(ops.StartWith(2), ops.Checkpoint[int]("waiting"), ops.Take[int](5)),
		).Collect(ctx)
		require.ErrorIs(t, err, virtualtime.ErrStuck)
		assert.ErrorContains(t, err, `checkpoint "waiting": requested 5, received 1`)
		assert.NotContains(t, err.Error(), `"over"`)

		broken := errors.New("broken")
		_, err = flux.Error[int](broken).Transform(ops.Checkpoint[int]("orders")).Collect(ctx)
		require.ErrorIs(t, err, broken)
		assert.EqualError(t, err, `checkpoint "orders": broken`)
	})
}

func TestADeadlineIsUnchangedWithoutCheckpoints(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hung := flux.Go(func(ctx context.Context) (int, error) { <-ctx.Done(); return 0, ctx.Err() })
		for range 50 { // The call and the terminal race to notice the deadline.
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			_, err := hung.Transform(ops.Checkpoint[int]("call")).Collect(ctx)
			require.ErrorIs(t, err, context.DeadlineExceeded)
			require.ErrorContains(t, err, `checkpoint "call": requested without limit, received 0`)
			_, err = hung.Collect(ctx)
			assert.Equal(t, context.DeadlineExceeded, err)
			cancel()
		}
	})
}

func TestEmitIsNotKeptByASourceThatBlocksAboveItsFlatMap(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		r := contract.Record(c, c.thenWaits(2).Transform(
			ops.FlatMap(func(v int) flux.Flux[int] {
				return c.counting(0, time.Duration(10+v)*milli).Transform(ops.Take[int](1 + 9*v))
			}, ops.Concurrency(2)),
			c.slowly(5*milli),
		), flux.Unbounded)
		c.block(time.Minute)
		assert.Len(t, r.Values(), 11)
		r.Cancel()
	})
}
