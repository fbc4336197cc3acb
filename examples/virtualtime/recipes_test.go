package virtualtime_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestSteps(t *testing.T) {
	virtualtime.Run(t, func(context.Context, *virtualtime.Scheduler) {
		hourly := flux.Interval(time.Hour).Transform(operators.Take[int](3))

		virtualtime.Verify(t, hourly).
			ExpectNoEvent(time.Hour).
			ExpectNext(0, 1, 2).
			ExpectElapsed(3 * time.Hour).
			ExpectComplete()
	})
}

func TestDemand(t *testing.T) {
	virtualtime.Run(t, func(context.Context, *virtualtime.Scheduler) {
		var prices virtualtime.Publisher[int]
		latest := prices.Flux().Transform(operators.OnBackpressureLatest[int]())

		virtualtime.Verify(t, latest, virtualtime.InitialDemand(0)).
			Then(func() { prices.Next(10, 11, 12) }).
			ThenRequest(1).
			ExpectNext(12).
			ThenCancel()
		assert.True(t, prices.Cancelled())
	})
}

func TestMarbles(t *testing.T) {
	virtualtime.Run(t, func(context.Context, *virtualtime.Scheduler) {
		m := virtualtime.Marbles[string]{Tick: 100 * time.Millisecond}
		keys := m.Cold(t, "-a-b-----c-----d-|")
		searches := keys.Flux().Transform(
			operators.SampleTimeout[string](300*time.Millisecond),
			operators.Take[string](2),
		)

		m.Expect(t, searches, "------b-----(c|)")
		keys.ExpectSubscriptions(t, "^-----------!")
	})
}

func TestHandler(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		h, err := handler.New(ctx, handler.Config[string]{
			PartitionKey: func(user string) string { return user },
			Handle: func(context.Context, string) error {
				time.Sleep(time.Minute)
				if vt.Elapsed() < 2*time.Minute {
					return errors.New("service is down")
				}
				return nil
			},
			Logger: slog.New(slog.DiscardHandler),
		})
		require.NoError(t, err)

		require.NoError(t, h.Emit(ctx, "user-1"))
		vt.Advance(time.Hour)
		assert.EqualValues(t, 1, h.Stats().Retries)
		assert.EqualValues(t, 1, h.Stats().Handled)
		require.NoError(t, h.Shutdown(ctx))
	})
}

func TestEveryOrder(t *testing.T) {
	virtualtime.Explore(t, 200, func(ctx context.Context, _ *virtualtime.Scheduler) {
		pool, stored := scheduler.NewBounded(4), 0
		save := func(version int) flux.Flux[int] {
			return flux.FromFuncOn(pool, func(context.Context) (int, error) {
				stored = version
				return version, nil
			})
		}

		// With FlatMap here, the default order passes and Explore does not.
		_, err := flux.Pipe(flux.Range(1, 3), operators.ConcatMap(save)).Collect(ctx)
		require.NoError(t, err)
		assert.Equal(t, 3, stored)
	})
}

func TestChannels(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		in := make(chan string)
		out, wait := flux.FromChan(in).Transform(operators.SampleTimeout[string](time.Minute)).Chan(ctx)

		in <- "a"
		time.Sleep(time.Second)
		in <- "b"
		assert.Equal(t, "b", <-out)
		assert.Equal(t, 61*time.Second, vt.Elapsed())
		close(in)
		require.NoError(t, wait())
	})
}

func TestDeadline(t *testing.T) {
	virtualtime.Run(t, func(context.Context, *virtualtime.Scheduler) {
		hung := flux.Go(func(ctx context.Context) (string, error) {
			ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
			defer cancel()
			<-ctx.Done()
			return "", ctx.Err()
		})

		virtualtime.Verify(t, hung).
			ExpectNoEvent(30 * time.Second).
			ExpectError(context.DeadlineExceeded)
	})
}

func TestMockClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mock := clock.NewMock()
		out, wait := flux.Delay(time.Hour).Chan(scheduler.WithClock(t.Context(), mock))

		synctest.Wait() // The timer must exist before the mock moves.
		mock.Add(time.Hour)
		assert.Equal(t, 0, <-out)
		require.NoError(t, wait())
	})
}
