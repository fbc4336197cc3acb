package scheduler_test

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/contract"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/scheduler"
)

var errGaveUp = errors.New("gave up")

func TestTimersOfAPipelineFireInOrderOfDueTimeThenArrival(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type firing struct {
			at time.Duration
			id int
		}
		ctx, start, random := env.NewPipeline(t.Context()), time.Now(), rand.New(rand.NewPCG(1, 2))
		var want, got []firing // Unguarded: the timers fire one at a time.
		for id := range 1000 {
			pick := func() time.Duration { return time.Duration(1+random.IntN(20)) * time.Second }
			due := pick()
			timer := scheduler.AfterFunc(ctx, due, func(context.Context) { got = append(got, firing{time.Since(start), id}) })
			switch id % 3 {
			case 0:
				require.True(t, timer.Stop())
				continue
			case 1:
				due = pick()
				require.True(t, timer.Reset(due))
			}
			want = append(want, firing{due, id})
		}
		time.Sleep(time.Minute)
		synctest.Wait()
		slices.SortStableFunc(want, func(a, b firing) int { return cmp.Compare(a.at, b.at) })
		assert.Equal(t, want, got)
	})
}

func TestTimerCanBeReusedAndOutlivesItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		start, fired := time.Now(), make(chan time.Duration, 1)
		timer := scheduler.AfterFunc(ctx, -time.Second, func(context.Context) { fired <- time.Since(start) })
		assert.Zero(t, <-fired)
		assert.False(t, timer.Stop())
		cancel()
		assert.False(t, timer.Reset(time.Second))
		assert.Equal(t, time.Second, <-fired)
		timer.Reset(math.MaxInt64)
		time.Sleep(time.Hour)
		assert.True(t, timer.Stop())
		assert.Empty(t, fired)
	})
}

func TestWaitingInATimerDoesNotHoldUpTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, start := env.NewPipeline(t.Context()), time.Now()
		second, waited := make(chan struct{}), make(chan time.Duration)
		scheduler.AfterFunc(ctx, time.Second, func(ctx context.Context) {
			assert.NoError(t, scheduler.Await(ctx, second))
			waited <- time.Since(start)
		})
		scheduler.AfterFunc(ctx, 2*time.Second, func(ctx context.Context) {
			assert.NoError(t, scheduler.Sleep(ctx, time.Minute))
			waited <- time.Since(start)
		})
		scheduler.AfterFunc(ctx, 3*time.Second, func(context.Context) { close(second) })
		assert.Equal(t, 3*time.Second, <-waited)
		assert.Equal(t, 62*time.Second, <-waited)
	})
}

func TestSleep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Minute, errGaveUp)
		defer cancel()
		start := scheduler.Now(ctx)
		for _, d := range []time.Duration{-time.Hour, 0, time.Second} {
			require.NoError(t, scheduler.Sleep(ctx, d))
		}
		assert.Equal(t, time.Second, scheduler.Since(ctx, start))
		assert.Same(t, errGaveUp, scheduler.Sleep(ctx, math.MaxInt64))
		assert.Equal(t, time.Minute, time.Since(start))
		assert.Same(t, errGaveUp, scheduler.Sleep(ctx, 0))
	})
}

func TestAwaitPrefersDoneToAnEndedContext(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(errGaveUp)
	done := make(chan struct{})
	assert.Same(t, errGaveUp, scheduler.Await(ctx, done))
	close(done)
	for range 100 {
		require.NoError(t, scheduler.Await(ctx, done))
	}
}

func TestMockClockDrivesTimersSleepAndPipelines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mock := clock.NewMock()
		ctx := scheduler.WithClock(t.Context(), mock)
		start, slept := mock.Now(), make(chan error, 1)
		ticks := contract.Record(ctx, flux.Interval(time.Second), flux.Unbounded)
		defer ticks.Cancel()
		go func() { slept <- scheduler.Sleep(ctx, 3*time.Second) }()

		time.Sleep(time.Hour)
		assert.Equal(t, start, scheduler.Now(ctx))
		assert.Empty(t, ticks.Values())

		mock.Add(2500 * time.Millisecond)
		synctest.Wait()
		assert.Equal(t, 2500*time.Millisecond, scheduler.Since(ctx, start))
		assert.Equal(t, []int{0, 1}, ticks.Values())
		assert.Empty(t, slept)

		mock.Add(500 * time.Millisecond)
		synctest.Wait()
		require.NoError(t, <-slept)
		assert.Equal(t, []int{0, 1, 2}, ticks.Values())
	})
}

func TestOverdueTimerFiresWithoutMovingAMock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		require.NoError(t, scheduler.Sleep(scheduler.WithClock(t.Context(), clock.NewMock()), 0))
	})
}
