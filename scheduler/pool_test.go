package scheduler_test

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/scheduler"
)

func doNothing(context.Context) {}

func TestTaskGetsItsContextEvenIfThatHasEnded(t *testing.T) {
	for _, s := range []scheduler.Scheduler{scheduler.Immediate(), scheduler.NewBounded(1)} {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		given := make(chan context.Context, 1)
		require.NoError(t, s.Schedule(ctx, func(ctx context.Context) { given <- ctx }))
		assert.Same(t, ctx, <-given)
	}
}

func TestImmediateRunsInPlace(t *testing.T) {
	ran := false
	require.NoError(t, scheduler.Immediate().Schedule(t.Context(), func(context.Context) { ran = true }))
	assert.True(t, ran)
}

func TestPoolUsesAllItsWorkersAndNoMore(t *testing.T) {
	cores := runtime.GOMAXPROCS(0)
	for name, tc := range map[string]struct {
		pool    *scheduler.Pool
		workers int
	}{
		"NewBounded":  {scheduler.NewBounded(7), 7},
		"NewParallel": {scheduler.NewParallel(), cores},
		"PerCore":     {scheduler.NewBounded(3, scheduler.PerCore()), 3 * cores},
	} {
		synctest.Test(t, func(t *testing.T) {
			var begun atomic.Int32
			for range 3 * tc.workers {
				require.NoError(t, tc.pool.Schedule(t.Context(), func(context.Context) {
					begun.Add(1)
					time.Sleep(time.Second)
				}))
			}
			for wave := 1; wave <= 3; wave++ {
				synctest.Wait()
				assert.EqualValues(t, wave*tc.workers, begun.Load(), name)
				time.Sleep(time.Second)
			}
		})
	}
}

func TestNoTaskWaitsBehindABusyWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, blocked := scheduler.NewBounded(2), make(chan struct{})
		defer close(blocked)
		require.NoError(t, pool.Schedule(t.Context(), func(context.Context) { <-blocked }))
		var order, want []int // Unguarded: one worker is left, so its tasks are serial.
		for i := range 500 {
			want = append(want, i)
			require.NoError(t, pool.Schedule(t.Context(), func(context.Context) { order = append(order, i) }))
			if i%7 == 0 {
				synctest.Wait()
			}
		}
		synctest.Wait()
		assert.Equal(t, want, order)
	})
}

func TestQueueCap(t *testing.T) {
	for _, queueCap := range []int{0, 3} {
		synctest.Test(t, func(t *testing.T) {
			pool := scheduler.NewBounded(2, scheduler.QueueCap(queueCap))
			for range 2 { // There is room again once the tasks are done.
				for range 2 + queueCap {
					require.NoError(t, pool.Schedule(t.Context(), func(context.Context) { time.Sleep(time.Second) }))
				}
				err := pool.Schedule(t.Context(), func(context.Context) { t.Error("a refused task ran") })
				require.ErrorIs(t, err, scheduler.ErrRejected)
				time.Sleep(time.Minute)
			}
		})
	}
}

func TestPoolRunsEveryTaskAndThenHoldsNoGoroutine(t *testing.T) {
	before := goleak.IgnoreCurrent()
	pool := scheduler.NewBounded(3)
	var tasks sync.WaitGroup
	for range 4 {
		tasks.Go(func() {
			for range 2000 {
				tasks.Add(1)
				assert.NoError(t, pool.Schedule(t.Context(), func(ctx context.Context) {
					assert.NoError(t, pool.Schedule(ctx, func(context.Context) { tasks.Done() }))
				}))
			}
		})
	}
	tasks.Wait()
	goleak.VerifyNone(t, before)
}

func TestPoolOutlivesATaskThatEndsItsGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, ran := scheduler.NewBounded(1), false
		require.NoError(t, pool.Schedule(t.Context(), func(context.Context) { runtime.Goexit() }))
		require.NoError(t, pool.Schedule(t.Context(), func(context.Context) { ran = true }))
		synctest.Wait()
		assert.True(t, ran)
	})
}

func TestZeroPoolRefuses(t *testing.T) {
	require.ErrorIs(t, new(scheduler.Pool).Schedule(t.Context(), doNothing), scheduler.ErrRejected)
}

func TestBadArgumentsPanic(t *testing.T) {
	for want, build := range map[string]func(){
		"scheduler.NewBounded: workers must be positive, got 0": func() { scheduler.NewBounded(0) },
		"scheduler.QueueCap: n must not be negative, got -1":    func() { scheduler.QueueCap(-1) },
		"scheduler.Pool.Schedule: task must not be nil":         func() { _ = scheduler.NewParallel().Schedule(t.Context(), nil) },
		"scheduler.WithClock: clock must not be nil":            func() { scheduler.WithClock(t.Context(), nil) },
		"scheduler.AfterFunc: fn must not be nil":               func() { scheduler.AfterFunc(t.Context(), 0, nil) },
	} {
		assert.PanicsWithValue(t, want, build)
	}
}

func TestAPoolTellsItsSize(t *testing.T) {
	workers, queueCap := scheduler.NewBounded(3, scheduler.PerCore(), scheduler.QueueCap(7)).Size(t.Context())
	assert.Equal(t, []int{3 * runtime.GOMAXPROCS(0), 7}, []int{workers, queueCap})
}
