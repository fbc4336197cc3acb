package virtualtime_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

// sleepers makes n calls side by side, each of which sleeps for a time of its own.
func sleepers(n int, woke func(error)) flux.Flux[int] {
	return flux.Pipe(flux.Range(1, n), operators.FlatMap(func(i int) flux.Flux[int] {
		return flux.Go(func(ctx context.Context) (int, error) {
			woke(scheduler.Sleep(ctx, time.Duration(i)*time.Second))
			return i, nil
		})
	}, operators.Concurrency(n)))
}

func TestATaskInSleepIsNotPolledAndACancelStillWakesIt(t *testing.T) {
	const n = 100
	for name, cancel := range map[string]func(*virtualtime.Steps[int], context.CancelFunc){
		"of the subscription": func(steps *virtualtime.Steps[int], _ context.CancelFunc) { steps.ThenCancel() },
		"of the user's context": func(steps *virtualtime.Steps[int], cancel context.CancelFunc) {
			steps.Then(cancel).ExpectError(context.Canceled)
		},
	} {
		t.Run(name, func(t *testing.T) {
			virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
				ctx, cancelContext := context.WithCancel(ctx)
				defer cancelContext()
				cancelled := 0
				steps := virtualtime.Verify(t, sleepers(n, func(err error) {
					if err != nil {
						cancelled++
					}
				}), virtualtime.WithContext(ctx)).ExpectNext(1, 2)
				assert.Equal(t, 1, vt.PolledChannels(), "only the user's context")

				cancel(steps, cancelContext)
				assert.Equal(t, n-2, cancelled)
				assert.Equal(t, 2*time.Second, vt.Elapsed())
				assert.Zero(t, vt.PolledChannels())
			})
		})
	}
}

// BenchmarkSleepers shows whether the cost of one sleeper grows with their number.
func BenchmarkSleepers(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				_, err := sleepers(n, func(error) {}).BlockLast(virtualtime.New().Context(b.Context()))
				require.NoError(b, err)
			}
		})
	}
}

func TestAwaitSeesTheEndOfAContextThatAnotherTaskSleepsOn(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		parent, cancel := context.WithCancel(ctx)
		defer cancel()
		tracked, release := env.WithCancel(parent)
		defer release(nil)
		_ = vt.Schedule(tracked, func(ctx context.Context) { _ = scheduler.Sleep(ctx, time.Hour) })
		woken := false
		_ = vt.Schedule(ctx, func(ctx context.Context) { woken = scheduler.Await(ctx, tracked.Done()) == nil })
		vt.Advance(time.Second)
		cancel()
		vt.Advance(0)
		assert.True(t, woken)
	})
}
