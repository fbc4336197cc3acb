package virtualtime_test

import (
	"context"
	"math"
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

// Most of these tests run in a bubble without InBubble. There the watchdog takes the same
// steps as in real time, but by the horizon, so they need not wait.
const stalledInBubble = "ran for 720h0m0s on the clock of a synctest bubble; to make that the virtual clock, give the option virtualtime.InBubble"

func TestATaskThatBlocksIsEndedInRealTime(t *testing.T) {
	assert.Regexp(t, "ran for 20ms of real time.*InBubble", failureOf(t, func(tb testing.TB) {
		virtualtime.Run(tb, func(ctx context.Context, vt *virtualtime.Scheduler) {
			assert.NoError(t, vt.Schedule(ctx, func(ctx context.Context) { <-ctx.Done() }))
		}, virtualtime.Patience(20*time.Millisecond))
	}))
}

func TestTimeOnAFakeClockIsNotRealTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := flux.Just(1).Transform(operators.DoOnNext(func(int) { time.Sleep(time.Hour) }))
		virtualtime.Verify(t, slow).ExpectNext(1).ExpectComplete()
	})
}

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
		}), stalledInBubble)
	})
}

func TestRunDoesNotTimeTheTestItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assert.Empty(t, (&recorder{TB: t}).run(func(tb testing.TB) {
			virtualtime.Run(tb, func(_ context.Context, vt *virtualtime.Scheduler) {
				vt.Advance(time.Second)
				time.Sleep(365 * day)
			})
		}))
	})
}

func TestRunCancelsThePipelineOfABusyTask(t *testing.T) {
	endless := flux.Range(0, math.MaxInt).Transform(
		operators.DoOnNext(func(int) { time.Sleep(time.Hour) }),
		operators.SubscribeOn[int](scheduler.NewBounded(1)))

	synctest.Test(t, func(t *testing.T) {
		assert.Contains(t, failureOf(t, func(tb testing.TB) {
			virtualtime.Run(tb, func(ctx context.Context, _ *virtualtime.Scheduler) {
				_, err := flux.Pipe(endless, operators.Count[int]()).Collect(ctx)
				assert.ErrorIs(t, err, context.Canceled)
			})
		}), stalledInBubble)
	})
}

func TestAScriptInRunCancelsTheContextOfRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assert.Contains(t, failureOf(t, func(tb testing.TB) {
			virtualtime.Run(tb, func(ctx context.Context, vt *virtualtime.Scheduler) {
				assert.NoError(t, vt.Schedule(ctx, func(ctx context.Context) { <-ctx.Done() }))
				virtualtime.Verify(tb, flux.Just(1), virtualtime.WithContext(ctx)).ExpectNext(1).ExpectComplete()
			})
		}), stalledInBubble)
	})
}

func TestThenCancelDoesNotHideAStall(t *testing.T) {
	stall := func(context.Context) { time.Sleep(40 * day) }
	for name, script := range map[string]func(context.Context, testing.TB, *virtualtime.Scheduler){
		"before the cancel": func(ctx context.Context, tb testing.TB, vt *virtualtime.Scheduler) {
			steps := virtualtime.Verify(tb, flux.Never[int](), virtualtime.WithContext(ctx))
			assert.NoError(tb, vt.Schedule(ctx, stall))
			steps.ThenCancel()
		},
		"in the cancel": func(ctx context.Context, tb testing.TB, _ *virtualtime.Scheduler) {
			slow := flux.Never[int]().Transform(operators.DoOnCancel[int](func() { stall(ctx) }))
			virtualtime.Verify(tb, slow, virtualtime.WithContext(ctx)).ThenCancel()
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				vt := virtualtime.New()
				assert.Contains(t, failureOf(t, func(tb testing.TB) { script(vt.Context(t.Context()), tb, vt) }),
					stalledInBubble)
			})
		})
	}
}

func TestATaskThatCannotBeCancelledPanics(t *testing.T) {
	const inChild = "SLUICE_TEST_HANG"
	hang := func() { select {} }
	asTask := func(fn func(context.Context)) flux.Flux[int] {
		return flux.FromFuncOn(scheduler.NewBounded(1), func(ctx context.Context) (int, error) {
			fn(ctx)
			return 0, nil
		})
	}
	seed := virtualtime.Seed(7)
	for name, test := range map[string]func(*testing.T){
		"Run": func(t *testing.T) {
			virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
				require.NoError(t, vt.Schedule(ctx, func(context.Context) { hang() }))
			}, seed)
		},
		"TheCancelBlocksToo": func(t *testing.T) {
			hung := asTask(func(context.Context) { hang() }).Transform(operators.DoOnCancel[int](hang))
			virtualtime.Verify(t, hung, seed).ExpectComplete()
		},
		"AScriptClosesItsScheduler": func(t *testing.T) {
			virtualtime.Verify(t, asTask(func(ctx context.Context) {
				_ = scheduler.Sleep(context.WithoutCancel(ctx), time.Hour) // Only the close ends this.
				hang()
			}), seed).ThenCancel()
		},
	} {
		t.Run(name, func(t *testing.T) {
			if os.Getenv(inChild) != "" {
				synctest.Test(t, test)
				return
			}
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
			child.Env = append(os.Environ(), inChild+"=1")
			out, err := child.CombinedOutput()
			require.Error(t, err)
			assert.Contains(t, string(out), "panic: virtualtime: "+t.Name()+", seed 7: cancelling did not end a task that ran for 720h")
			assert.Contains(t, string(out), "watchdog_test.go", "the stack of the task")
		})
	}
}
