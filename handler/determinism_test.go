package handler_test

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

// deterministicLog plays one scenario with jitter, failures, sleeping calls and more
// partitions than workers. It returns the handler's log, with virtual times.
func deterministicLog(t *testing.T, opts ...virtualtime.Option) string {
	var log strings.Builder
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{
			ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
				if a.Key == slog.TimeKey {
					return slog.Duration(a.Key, vt.Elapsed())
				}
				return a
			},
		}))
		props := handler.DefaultProperties()
		props.WorkersPerCore = 1
		attempts := map[int]int{}
		h, err := handler.New(ctx, handler.Config[int]{
			PartitionKey: func(n int) string { return fmt.Sprint(n % 6) },
			DebounceKey:  func(n int) string { return fmt.Sprint(n % 4) },
			Properties:   props,
			Logger:       logger,
			Handle: func(ctx context.Context, n int) error {
				logger.Info("call", "event", n)
				if err := scheduler.Sleep(ctx, time.Duration(1+n%3)*time.Second); err != nil {
					return err
				}
				if attempts[n]++; attempts[n] <= n%5 {
					return errExplored
				}
				return nil
			},
			OnOutcome: func(_ context.Context, r handler.Result[int]) {
				logger.Info("outcome", "event", r.Event, "is", r.Outcome, "attempts", r.Attempts)
			},
		})
		require.NoError(t, err)
		for n := range 14 {
			require.NoError(t, h.Emit(ctx, n))
			vt.Advance(100 * time.Millisecond)
		}
		vt.Advance(5 * time.Second)
		require.ErrorIs(t, h.Shutdown(ctx), handler.ErrLost)
	}, opts...)
	return log.String()
}

func TestDeterministicLog(t *testing.T) {
	want := deterministicLog(t)
	for _, outcome := range []string{"is=handled attempts=3", "is=failed", "is=superseded"} {
		require.Contains(t, want, outcome)
	}
	require.NotEqual(t, want, deterministicLog(t, virtualtime.Seed(1)), "jitter should show in the log")

	const inParallel = 4
	cores := []int{1, 8}
	each := exploredRuns(t, 200) / len(cores) / inParallel
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, n := range cores {
		runtime.GOMAXPROCS(n)
		t.Run(fmt.Sprint("GOMAXPROCS ", n), func(t *testing.T) {
			for i := range inParallel {
				t.Run(fmt.Sprint(i), func(t *testing.T) {
					t.Parallel()
					for range each {
						require.Equal(t, want, deterministicLog(t))
					}
				})
			}
		})
	}
}

func TestDeterministicInsideSynctest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type reply struct {
			event string
			at    time.Duration
		}
		start, replies := time.Now(), make(chan reply)
		h, err := handler.New(t.Context(), handler.Config[string]{
			PartitionKey: func(e string) string { return e[:1] },
			Logger:       slog.New(slog.DiscardHandler),
			Handle: func(_ context.Context, e string) error {
				time.Sleep(time.Hour)
				replies <- reply{e, time.Since(start)}
				return nil
			},
		})
		require.NoError(t, err)
		for _, e := range []string{"a1", "a2", "b1"} {
			require.NoError(t, h.Emit(t.Context(), e))
			time.Sleep(time.Second)
		}
		time.Sleep(time.Minute)
		require.NoError(t, h.Emit(t.Context(), "a3"))

		assert.Equal(t, reply{"a2", time.Hour + 3*time.Second}, <-replies)
		assert.Equal(t, reply{"b1", time.Hour + 4*time.Second}, <-replies)
		assert.Equal(t, reply{"a3", 2*time.Hour + 3*time.Second}, <-replies, "it waits for its partition")
		require.NoError(t, h.Shutdown(t.Context()))
		assert.EqualValues(t, 1, h.Stats().Superseded)
	})
}
