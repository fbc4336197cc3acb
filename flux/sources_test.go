package flux_test

import (
	"context"
	"math"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/contract"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

func TestRangeReachesTheLargestInt(t *testing.T) {
	got, err := flux.Range(math.MaxInt-1, 2).Collect(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []int{math.MaxInt - 1, math.MaxInt}, got)
}

func TestFromChanReceivesOnlyWhatIsRequested(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ch := make(chan int, 3)
		ch <- 1
		ch <- 2
		ch <- 3
		close(ch)
		r := contract.Record(t.Context(), flux.FromChan(ch), 2)
		synctest.Wait()
		assert.Equal(t, "1@0 2@0", r.Timeline())
		assert.Len(t, ch, 1)
		r.Request(2)
		synctest.Wait()
		assert.Equal(t, "1@0 2@0 3@0 |@0", r.Timeline())
	})
}

func TestFromChanStopsReceivingOnCancel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ch := make(chan int, 1)
		r := contract.Record(t.Context(), flux.FromChan(ch), flux.Unbounded)
		synctest.Wait()
		r.Cancel()
		synctest.Wait()
		ch <- 1
		synctest.Wait()
		assert.Len(t, ch, 1)
	})
}

func TestFromSeqAdvancesOnDemandAndCleansUp(t *testing.T) {
	made, cleaned := 0, false
	r := contract.Record(t.Context(), flux.FromSeq(func(yield func(int) bool) {
		defer func() { cleaned = true }()
		for made++; yield(made); made++ {
			continue
		}
	}), 0)
	assert.Zero(t, made)
	r.Request(2)
	assert.Equal(t, 2, made)
	assert.False(t, cleaned)
	r.Cancel()
	assert.True(t, cleaned)
	assert.Equal(t, []int{1, 2}, r.Values())
}

func TestCreate(t *testing.T) {
	var out *flux.Emitter[int]
	var registered func() bool
	source := flux.Create(func(ctx context.Context, e *flux.Emitter[int]) {
		out, registered = e, func() bool { return ctx.Err() == nil }
		out.Next(1)
		out.Next(2)
	})
	t.Run("the first ending follows the queued values", func(t *testing.T) {
		ctx, discarded := contract.Discards[int](t.Context())
		r := contract.Record(ctx, source, 1)
		out.Fail(errBroken)
		out.Complete()
		out.Next(3)
		require.NoError(t, r.Err())
		r.Request(5)
		assert.Equal(t, []int{1, 2}, r.Values())
		require.ErrorIs(t, r.Err(), errBroken)
		assert.Equal(t, []int{3}, discarded())
		assert.False(t, registered())
	})
	t.Run("a cancel unregisters and discards", func(t *testing.T) {
		ctx, discarded := contract.Discards[int](t.Context())
		r := contract.Record(ctx, source, 1)
		assert.True(t, registered())
		r.Cancel()
		out.Next(3)
		assert.False(t, registered())
		assert.Equal(t, []int{2, 3}, discarded())
	})
}

func TestFromFuncCallsOnceAtTheFirstRequest(t *testing.T) {
	calls := 0
	f := flux.FromFunc(func(context.Context) (int, error) { calls++; return calls, nil })
	contract.Record(t.Context(), f, 0).Cancel()
	r := contract.Record(t.Context(), f, 0)
	assert.Zero(t, calls)
	r.Request(1)
	r.Request(1)
	assert.Equal(t, []int{1}, r.Values())
	assert.True(t, r.Completed())
}

func TestFromFuncOnSkipsACallCancelledInTheQueue(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, _ *virtualtime.Scheduler) {
		contract.Record(ctx, flux.FromFuncOn(scheduler.NewBounded(1), func(context.Context) (int, error) {
			t.Error("called")
			return 0, nil
		}), 1).Cancel()
	})
}

func TestFromFuncOnReportsGoexit(t *testing.T) {
	_, err := flux.FromFuncOn(scheduler.NewBounded(1), func(context.Context) (int, error) {
		runtime.Goexit()
		return 0, nil
	}).Collect(t.Context())
	require.ErrorContains(t, err, "Goexit")
}

func TestTimeoutStopsABlockedCall(t *testing.T) {
	type wrap = flux.Operator[int, int]
	after := func(trigger flux.Flux[int]) wrap {
		return func(call flux.Flux[int]) flux.Flux[int] {
			return operators.ConcatMap(func(int) flux.Flux[int] { return call })(trigger)
		}
	}
	blockers := map[string]func(block func(context.Context)) flux.Flux[int]{
		"FromFunc": func(block func(context.Context)) flux.Flux[int] {
			return flux.FromFunc(func(ctx context.Context) (int, error) { block(ctx); return 7, nil })
		},
		"FromFuncOn": func(block func(context.Context)) flux.Flux[int] {
			return flux.FromFuncOn(scheduler.NewBounded(1), func(ctx context.Context) (int, error) { block(ctx); return 7, nil })
		},
		"Create": func(block func(context.Context)) flux.Flux[int] {
			return flux.Create(func(ctx context.Context, out *flux.Emitter[int]) { block(ctx); out.Next(7) })
		},
	}
	for subscriber, tc := range map[string]struct {
		wrap  wrap
		calls int
		ends  time.Duration
	}{
		"the caller":        {after(flux.Just(0)), 1, time.Second},
		"DelaySubscription": {operators.DelaySubscription[int](time.Minute), 1, 61 * time.Second},
		"a debounce":        {after(operators.SampleTimeout[int](time.Minute)(flux.Concat(flux.Just(0), flux.Never[int]()))), 1, 61 * time.Second},
		"a backoff":         {operators.RetryWhen[int](operators.FixedDelay(2, time.Minute)), 3, 123 * time.Second},
	} {
		for name, blocker := range blockers {
			t.Run(name+" subscribed by "+subscriber, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					ctx, discarded := contract.Discards[int](t.Context())
					start := time.Now()
					call := blocker(func(ctx context.Context) { <-ctx.Done() })
					_, err := call.Transform(operators.Timeout[int](time.Second), tc.wrap).Collect(ctx)
					require.ErrorIs(t, err, flux.ErrTimeout)
					assert.Equal(t, tc.ends, time.Since(start))
					synctest.Wait()
					assert.Len(t, discarded(), tc.calls, "each call returned, and its late value was reported")
				})
			})
		}
	}
}

func TestIntervalCatchesUpAfterALateTick(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slowFirst := operators.DoOnNext(func(v int) {
			if v == 0 {
				time.Sleep(150 * time.Millisecond)
			}
		})
		r := contract.Record(t.Context(), flux.Interval(100*time.Millisecond).Transform(slowFirst, operators.Take[int](3)), 3)
		time.Sleep(time.Second)
		assert.Equal(t, "0@250 1@250 2@300 |@300", r.Timeline())
	})
}
