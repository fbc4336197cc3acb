package flux_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	ops "github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/sink"
)

// A lease notes what became of one resource.
type lease struct {
	clock      testClock
	releaseErr error

	releases   int
	releasedAt time.Duration
	cause      error
}

func (l *lease) use(t *testing.T, f flux.Flux[int]) flux.Flux[int] {
	return flux.Using(ownContext, func(context.Context) flux.Flux[int] { return f },
		func(ctx, acquiredWith context.Context) error { return l.finish(t)(ctx, acquiredWith, nil) })
}

func (l *lease) transact(t *testing.T, f flux.Flux[int]) flux.Flux[int] {
	return flux.Transaction(ownContext, func(context.Context) flux.Flux[int] { return f }, l.finish(t))
}

func ownContext(ctx context.Context) (context.Context, error) { return ctx, nil }

func (l *lease) finish(t *testing.T) func(ctx, acquiredWith context.Context, cause error) error {
	return func(ctx, acquiredWith context.Context, cause error) error {
		l.releases, l.releasedAt, l.cause = l.releases+1, l.clock.elapsed(), cause
		l.clock.block(time.Second)
		assert.NoError(t, ctx.Err())
		assert.NoError(t, acquiredWith.Err())
		return l.releaseErr
	}
}

func TestUsingAPoolOfOneTwiceInARow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := make(chan int, 1)
		pool <- 7
		query := flux.Using(
			func(context.Context) (int, error) { return <-pool, nil },
			func(conn int) flux.Flux[int] { return flux.Just(conn, conn) },
			func(_ context.Context, conn int) error { pool <- conn; return nil })
		rows, err := flux.Concat(query, query.Transform(ops.Take[int](1)), query).Collect(t.Context())
		require.NoError(t, err)
		assert.Len(t, rows, 5)
		assert.Len(t, pool, 1)
	})
}

func TestFinishIsToldTheCauseAndItsErrorIsKept(t *testing.T) {
	failed, refused, unreleased := errors.New("failed"), errors.New("refused"), errors.New("unreleased")
	collect := func(ctx context.Context, f flux.Flux[int]) error { _, err := f.Collect(ctx); return err }
	refuse := func(int) flux.Flux[int] { return flux.Error[int](refused) }
	below := func(op flux.Operator[int, int]) func(context.Context, flux.Flux[int]) error {
		return func(ctx context.Context, f flux.Flux[int]) error {
			return collect(ctx, op(flux.Merge(f, flux.Delay(time.Second))))
		}
	}
	for name, test := range map[string]struct {
		inside        flux.Flux[int]
		terminal      func(context.Context, flux.Flux[int]) error
		cause, ending error
	}{
		"completion": {flux.Just(1), collect, nil, nil},
		"an error":   {flux.Error[int](failed), collect, failed, failed},
		"a timeout": {flux.Never[int](), func(ctx context.Context, f flux.Flux[int]) error {
			return collect(ctx, f.Transform(ops.Timeout[int](time.Second)))
		}, flux.ErrTimeout, flux.ErrTimeout},
		"BlockFirst": {flux.Just(1), func(ctx context.Context, f flux.Flux[int]) error {
			_, err := f.BlockFirst(ctx)
			return err
		}, nil, nil},
		"Take": {flux.Never[int](), func(ctx context.Context, f flux.Flux[int]) error {
			return collect(ctx, flux.Merge(f, flux.Delay(time.Second)).Transform(ops.Take[int](1)))
		}, context.Canceled, nil},
		"TryMap":            {flux.Never[int](), below(ops.TryMap(func(int) (int, error) { return 0, refused })), refused, refused},
		"ConcatMap":         {flux.Never[int](), below(ops.ConcatMap(refuse)), refused, refused},
		"SwitchMap":         {flux.Never[int](), below(ops.SwitchMap(refuse)), refused, refused},
		"FlatMap":           {flux.Never[int](), below(ops.FlatMap(refuse)), refused, refused},
		"Reduce":            {flux.Never[int](), below(ops.Reduce(0, func(int, int) int { panic(refused) })), refused, refused},
		"SampleTimeoutWhen": {flux.Never[int](), below(ops.SampleTimeoutWhen(refuse)), refused, refused},
		"TakeUntilOther":    {flux.Never[int](), below(ops.TakeUntilOther[int](ops.ConcatMap(refuse)(flux.Delay(time.Second)))), refused, refused},
		"ForEach": {flux.Never[int](), func(ctx context.Context, f flux.Flux[int]) error {
			return flux.Merge(f, flux.Delay(time.Second)).ForEach(ctx, func(int) error { return refused })
		}, refused, refused},
		"the context": {flux.Never[int](), func(ctx context.Context, f flux.Flux[int]) error {
			ctx, cancel := context.WithCancelCause(ctx)
			scheduler.AfterFunc(ctx, time.Second, func(context.Context) { cancel(refused) })
			return collect(ctx, f)
		}, refused, refused},
	} {
		t.Run(name, func(t *testing.T) {
			onBothClocks(t, func(t *testing.T, c testClock) {
				for _, releaseErr := range []error{nil, unreleased} {
					l := &lease{clock: c, releaseErr: releaseErr}
					err := test.terminal(c, l.transact(t, test.inside))
					assert.Equal(t, 1, l.releases)
					assert.Equal(t, l.releasedAt+time.Second, c.elapsed())
					assert.ErrorIs(t, l.cause, test.cause)
					assert.Equal(t, releaseErr != nil, errors.Is(err, unreleased))
					if test.ending != nil || releaseErr == nil {
						assert.ErrorIs(t, err, test.ending)
					}
				}
			})
		})
	}
}

func TestReleaseWaitsForEveryCallInsideUse(t *testing.T) {
	for name, inside := range map[string]func(testClock) flux.Flux[int]{
		"Go": func(c testClock) flux.Flux[int] {
			return flux.Go(func(context.Context) (int, error) { c.block(time.Minute); return 0, nil })
		},
		"Generate": func(c testClock) flux.Flux[int] { return c.counting(0, time.Minute) },
		"FromSeq": func(c testClock) flux.Flux[int] {
			return flux.FromSeq(func(func(int) bool) { c.block(time.Minute) }).Transform(ops.SubscribeOn[int](scheduler.NewBounded(1)))
		},
		"MapConcurrent": func(c testClock) flux.Flux[int] {
			return flux.Just(1, 2).Transform(ops.MapConcurrent(2, func(_ context.Context, v int) (int, error) {
				c.block(time.Duration(v) * time.Minute / 2)
				return v, nil
			}))
		},
		"a Map below a timer": func(c testClock) flux.Flux[int] { return flux.Delay(0).Transform(c.slowly(time.Minute)) },
		"a Map below a sink": func(c testClock) flux.Flux[int] {
			events := sink.NewUnicast[int](1)
			scheduler.AfterFunc(c, milli, func(context.Context) { _ = events.TryEmit(1) })
			return events.Flux().Transform(c.slowly(time.Minute - milli))
		},
		"another Using": func(c testClock) flux.Flux[int] {
			return flux.Using(func(context.Context) (int, error) { return 0, nil }, func(int) flux.Flux[int] { return flux.Never[int]() },
				func(context.Context, int) error { c.block(time.Minute - time.Second); return nil })
		},
	} {
		t.Run(name, func(t *testing.T) {
			onBothClocks(t, func(t *testing.T, c testClock) {
				l := &lease{clock: c}
				_, err := l.use(t, inside(c).Transform(ops.Timeout[int](time.Second))).Collect(c)
				require.ErrorIs(t, err, flux.ErrTimeout)
				assert.Equal(t, time.Minute, l.releasedAt)
			})
		})
	}
}

func TestACancelDuringAcquire(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		for _, heedsItsContext := range []bool{true, false} {
			var releases atomic.Int32
			_, err := flux.Using(
				func(ctx context.Context) (int, error) {
					err := scheduler.Sleep(ctx, time.Hour)
					assert.ErrorIs(t, err, flux.ErrTimeout)
					if !heedsItsContext {
						err = nil
					}
					return 0, err
				},
				func(int) flux.Flux[int] { t.Error("use was called"); return flux.Empty[int]() },
				func(context.Context, int) error { releases.Add(1); return nil },
			).Transform(ops.Timeout[int](time.Second)).Collect(c)
			require.ErrorIs(t, err, flux.ErrTimeout)
			assert.Equal(t, heedsItsContext, releases.Load() == 0, "only what was acquired is released")
		}
	})
}

func TestKeysExpireInsideUsing(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		counts := flux.Pipe2(flux.Never[int]().Transform(ops.StartWith(1, 1)),
			ops.GroupBy(func(v int) int { return v }),
			ops.FlatMap(func(g ops.Grouped[int, int]) flux.Flux[int] {
				return g.Flux().Transform(ops.TimeoutOr(time.Second, flux.Empty[int](), ops.WhileIdle()), ops.Count[int]())
			}))
		count, err := (&lease{clock: c}).use(t, counts).BlockFirst(c)
		require.NoError(t, err)
		assert.Equal(t, 2, count)
	})
}

func TestARetryWaitsForTheRelease(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		var acquiredAt []time.Duration
		acquire := func(context.Context) (int, error) { acquiredAt = append(acquiredAt, c.elapsed()); return 0, nil }
		release := func(context.Context, int) error { c.block(time.Minute); return nil }
		query := func(int) flux.Flux[int] { return flux.Never[int]() }

		timeout := ops.Timeout[int](time.Second)

		for _, attempt := range []flux.Flux[int]{
			timeout(flux.Using(acquire, query, release)),
			flux.Using(acquire, func(conn int) flux.Flux[int] { return timeout(query(conn)) }, release),
		} {
			start := c.elapsed()
			acquiredAt = nil
			_, err := attempt.Transform(ops.Retry[int](1)).BlockLast(c)
			require.ErrorIs(t, err, flux.ErrTimeout)
			assert.Equal(t, []time.Duration{start, start + time.Second + time.Minute}, acquiredAt)
		}
	})
}

func TestAResourceIsNotKeptWhileItsMergeServesOthers(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		var longest atomic.Int64
		_, err := flux.Range(0, 200).Transform(ops.FlatMap(func(v int) flux.Flux[int] {
			return flux.Using(
				func(context.Context) (time.Duration, error) { return c.elapsed(), nil },
				func(time.Duration) flux.Flux[int] {
					return flux.Go(func(context.Context) (int, error) { c.block(milli); return v, nil })
				},
				func(_ context.Context, since time.Duration) error {
					if held := c.elapsed() - since; held > 100*milli {
						longest.Store(int64(held))
					}
					return nil
				})
		}, ops.Concurrency(4)), c.slowly(10*milli)).Collect(c)
		require.NoError(t, err)
		assert.Zero(t, time.Duration(longest.Load()))
	})
}

func TestReleaseWaitsForAFunctionThatARequestRuns(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		l := &lease{clock: c}
		zipped := flux.Zip(flux.Range(0, 3), flux.Range(0, 3), func(a, _ int) int { c.block(time.Duration(a) * time.Minute); return a })
		_, err := l.use(t, zipped).Transform(ops.DelayElements[int](time.Second), ops.Timeout[int](2*time.Second)).Collect(c)
		require.ErrorIs(t, err, flux.ErrTimeout)
		assert.Equal(t, time.Second+time.Minute, l.releasedAt)
	})
}

func TestAResourceIsKeptForAWindowThatIsStillOpen(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		var releasedAt time.Duration
		windows := flux.Using(
			func(context.Context) (int, error) { return 0, nil },
			func(int) flux.Flux[flux.Flux[int]] { return ops.Window[int](3)(flux.Interval(time.Second)) },
			func(context.Context, int) error { releasedAt = c.elapsed(); return nil })
		values, err := flux.Pipe2(windows, ops.Take[flux.Flux[int]](1), ops.FlatMap(func(w flux.Flux[int]) flux.Flux[int] { return w })).Collect(c)
		require.NoError(t, err)
		assert.Equal(t, []int{0, 1, 2}, values)
		assert.Equal(t, 3*time.Second, releasedAt)
	})
}
