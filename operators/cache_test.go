package operators_test

import (
	"context"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/contract"
	ops "github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

// inVirtualAndRealTime runs test in virtual time, and on the real schedulers in a bubble.
// wait lets time pass, and returns once everything that was due has happened.
func inVirtualAndRealTime(t *testing.T, test func(t *testing.T, ctx context.Context, wait func(time.Duration))) {
	t.Run("virtual", func(t *testing.T) {
		virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
			test(t, ctx, func(d time.Duration) { vt.Advance(d) })
		})
	})
	t.Run("real", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			test(t, t.Context(), func(d time.Duration) {
				time.Sleep(d)
				synctest.Wait()
			})
		})
	})
}

// A watchedSource counts the runs of a source, and their cancels.
type watchedSource struct{ runs, cancels atomic.Int32 }

func (w *watchedSource) cached(timeline string, ttl time.Duration) flux.Flux[string] {
	return scripted(timeline).Transform(
		ops.DoOnSubscribe[string](func() { w.runs.Add(1) }),
		ops.DoOnCancel[string](func() { w.cancels.Add(1) }),
		ops.Cache[string](ttl))
}

func TestCacheSharesARunAndKeepsItForTTLAfterCompletion(t *testing.T) {
	inVirtualAndRealTime(t, func(t *testing.T, ctx context.Context, wait func(time.Duration)) {
		var source watchedSource
		cached := source.cached("a@10 b@30 |@50", 100*milli)
		first, stalled := contract.Record(ctx, cached, flux.Unbounded), contract.Record(ctx, cached, 0)
		wait(20 * milli)
		joiner := contract.Record(ctx, cached, flux.Unbounded)
		wait(129 * milli)
		assert.Equal(t, "a@10 b@30 |@50", first.Timeline())
		assert.Equal(t, "a@0 b@10 |@30", joiner.Timeline())
		assert.Equal(t, "a@0 b@0 |@0", contract.Record(ctx, cached, flux.Unbounded).Timeline())
		assert.EqualValues(t, 1, source.runs.Load())

		wait(milli)
		late := contract.Record(ctx, cached, flux.Unbounded)
		stalled.Request(flux.Unbounded)
		wait(time.Second)
		assert.Equal(t, "a@10 b@30 |@50", late.Timeline())
		assert.Equal(t, "a@150 b@150 |@150", stalled.Timeline(), "a subscriber keeps its run after it has expired")
	})
}

func TestCacheKeepsNoError(t *testing.T) {
	var source watchedSource
	retried := source.cached("a@10 #@20", math.MaxInt64).Transform(ops.Retry[string](1))
	assert.Equal(t, "a@10 a@30 #@40", timelineOf(t, retried))
}

func TestCacheCancelsARunOnlyWhenEveryoneHasLeft(t *testing.T) {
	inVirtualAndRealTime(t, func(t *testing.T, ctx context.Context, wait func(time.Duration)) {
		var source watchedSource
		cached := source.cached("a@100 |@100", time.Hour)
		starter, leave := context.WithCancel(ctx)
		contract.Record(starter, cached, 1)
		other := contract.Record(ctx, cached, 1)
		leave()
		wait(10 * milli)
		assert.Zero(t, source.cancels.Load())
		other.Cancel()
		assert.EqualValues(t, 1, source.cancels.Load())

		next := contract.Record(ctx, cached, 1)
		wait(time.Second)
		assert.Equal(t, []string{"a"}, next.Values())
		assert.EqualValues(t, 2, source.runs.Load())
	})
}

func TestCacheKeepsAValueThatWasReadWithBlockFirst(t *testing.T) {
	inVirtualAndRealTime(t, func(t *testing.T, ctx context.Context, wait func(time.Duration)) {
		var source watchedSource
		cached := source.cached("a@10 |@11", time.Hour)
		for range 3 {
			v, err := cached.BlockFirst(ctx)
			require.NoError(t, err)
			assert.Equal(t, "a", v)
			wait(time.Second)
		}
		assert.EqualValues(t, 1, source.runs.Load())
	})
}

func TestCacheCancelsASourceThatDoesNotCompleteAfterItsFirstValue(t *testing.T) {
	for timeline, after := range map[string]time.Duration{"a@10": time.Hour, "a@10 b@13": 3 * milli} {
		inVirtualAndRealTime(t, func(t *testing.T, ctx context.Context, wait func(time.Duration)) {
			var source watchedSource
			_, err := source.cached(timeline, time.Hour).BlockFirst(ctx)
			require.NoError(t, err)
			wait(after - 1)
			assert.Zero(t, source.cancels.Load())
			wait(1)
			assert.EqualValues(t, 1, source.cancels.Load())
		})
	}
}

func TestCacheFreesItsValuesOnceTheyHaveExpired(t *testing.T) {
	inVirtualAndRealTime(t, func(t *testing.T, ctx context.Context, wait func(time.Duration)) {
		var value weak.Pointer[[64]byte]
		cached := flux.Go(func(context.Context) (*[64]byte, error) {
			v := new([64]byte)
			value = weak.Make(v)
			return v, nil
		}).Transform(ops.Cache[*[64]byte](time.Hour))
		require.NoError(t, cached.ForEach(ctx, func(*[64]byte) error { return nil }))
		wait(time.Hour - 1)
		runtime.GC()
		assert.NotNil(t, value.Value())
		wait(1)
		runtime.GC()
		assert.Nil(t, value.Value())
		runtime.KeepAlive(cached)
	})
}

func TestCacheReadersShareOneHistory(t *testing.T) {
	const values = 100_000
	cached := flux.Range(0, values).Transform(ops.Cache[int](math.MaxInt64))
	_, err := cached.BlockLast(t.Context())
	require.NoError(t, err)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range 20 {
		defer contract.Record(t.Context(), cached, 1).Cancel()
	}
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(8*values), "twenty readers cost less than one copy")
}

// Each Run also checks that the timer which frees the values is not left-over work.
func TestWhatWasCachedOnAnotherClockHasExpired(t *testing.T) {
	var source watchedSource
	cached := source.cached("a@10 |@20", time.Hour)
	for runs := range 2 {
		virtualtime.Run(t, func(ctx context.Context, _ *virtualtime.Scheduler) {
			for range 2 {
				_, err := cached.BlockLast(ctx)
				require.NoError(t, err)
			}
			assert.EqualValues(t, runs+1, source.runs.Load())
		})
	}
}

func TestCacheSubscribersThatBlockDoNotHoldUpEachOther(t *testing.T) {
	inVirtualAndRealTime(t, func(t *testing.T, ctx context.Context, wait func(time.Duration)) {
		slow := new(watchedSource).cached("a@10 |@10", time.Hour).Transform(
			ops.TryMap(func(v string) (string, error) { return v, scheduler.Sleep(ctx, time.Second) }))
		one, two := contract.Record(ctx, slow, 1), contract.Record(ctx, slow, 1)
		wait(time.Minute)
		assert.Equal(t, "a@1010 |@1010", one.Timeline())
		assert.Equal(t, "a@1010 |@1010", two.Timeline())
	})
}

func TestCacheGivesWholeRunsWhileSubscribersComeAndGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cached := flux.Range(0, 3).Transform(ops.PublishOn[int](scheduler.NewBounded(2)), ops.Cache[int](0))
		var all sync.WaitGroup
		for range 4 {
			all.Go(func() {
				for range 200 {
					values, err := cached.Collect(t.Context())
					assert.NoError(t, err)
					assert.Equal(t, []int{0, 1, 2}, values)
					contract.Record(t.Context(), cached, 1).Cancel()
				}
			})
		}
		all.Wait()
	})
}

func TestCacheForgetsARunThatEndedItsGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runs atomic.Int32
		cached := flux.Delay(milli).Transform(ops.DoOnComplete[int](func() {
			if runs.Add(1) == 1 {
				runtime.Goexit()
			}
		}), ops.Cache[int](time.Hour))
		other := contract.Record(t.Context(), cached, flux.Unbounded)
		_, err := cached.Collect(t.Context())
		assert.ErrorContains(t, err, "Goexit")
		_, err = cached.Collect(t.Context())
		assert.NoError(t, err)
		assert.ErrorContains(t, other.Err(), "Goexit")
	})
}
