package virtualtime_test

import (
	"context"
	"os"
	"os/exec"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

// In these tests, the bubble's clock stands in for real time.

func TestRunEndsATaskThatBlocksOutsideVirtualTime(t *testing.T) {
	hung := flux.FromFuncOn(scheduler.NewBounded(1), func(ctx context.Context) (int, error) {
		<-ctx.Done()
		return 0, ctx.Err()
	}).Transform(operators.Timeout[int](time.Second))

	synctest.Test(t, func(t *testing.T) {
		assert.Contains(t, failureOf(t, func(tb testing.TB) {
			virtualtime.Run(tb, func(ctx context.Context, _ *virtualtime.Scheduler) {
				_, err := hung.Collect(ctx)
				assert.ErrorIs(t, err, context.Canceled)
			})
		}), "ran for 5s of real time")
	})
}

func TestRunDoesNotTimeTheTestItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assert.Empty(t, (&recorder{TB: t}).run(func(tb testing.TB) {
			virtualtime.Run(tb, func(_ context.Context, vt *virtualtime.Scheduler) {
				vt.Advance(time.Second)
				time.Sleep(time.Hour)
			})
		}))
	})
}

func TestATaskThatCannotBeCancelledPanics(t *testing.T) {
	const inChild = "SLUICE_TEST_HANG"
	if os.Getenv(inChild) != "" {
		synctest.Test(t, func(t *testing.T) {
			virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
				require.NoError(t, vt.Schedule(ctx, func(context.Context) { select {} }))
			})
		})
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), inChild+"=1")
	out, err := child.CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(out), "panic: virtualtime: cancelling did not end a task that ran for 5s")
}
