package virtualtime_test

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

func TestFatalEndsTheTestsGoroutine(t *testing.T) {
	fatal := func(tb testing.TB) flux.Flux[int] {
		return flux.Delay(time.Second).Transform(operators.DoOnNext(func(int) { tb.Fatalf("wrong") }))
	}
	for name, test := range map[string]func(testing.TB){
		"in the test": func(tb testing.TB) { inRun(tb, func() { tb.Fatalf("wrong") }) },
		"in a task, during a terminal": func(tb testing.TB) {
			virtualtime.Run(tb, func(ctx context.Context, _ *virtualtime.Scheduler) {
				_, _ = fatal(tb).Collect(ctx)
				tb.Errorf("Collect returned")
			})
		},
		"in a task that has slept": func(tb testing.TB) {
			virtualtime.Run(tb, func(ctx context.Context, vt *virtualtime.Scheduler) {
				_ = vt.Schedule(ctx, func(ctx context.Context) {
					_ = scheduler.Sleep(ctx, time.Second)
					tb.Fatalf("wrong")
				})
				vt.Advance(time.Hour)
				tb.Errorf("Advance returned")
			})
		},
		"in the function of FromFuncOn": func(tb testing.TB) {
			inRun(tb, func() {
				virtualtime.Verify(tb, flux.FromFuncOn(scheduler.NewBounded(1), func(context.Context) (int, error) {
					tb.Fatalf("wrong")
					return 0, nil
				})).ExpectComplete()
			})
		},
		"in the function of Go": func(tb testing.TB) {
			virtualtime.Run(tb, func(ctx context.Context, _ *virtualtime.Scheduler) {
				_, _ = flux.Go(func(context.Context) (int, error) {
					tb.Fatalf("wrong")
					return 0, nil
				}).Collect(ctx)
				tb.Errorf("Collect returned")
			})
		},
		"in Handle": func(tb testing.TB) {
			virtualtime.Run(tb, func(ctx context.Context, vt *virtualtime.Scheduler) {
				timeOfHandle(ctx, vt, func(context.Context) { tb.Fatalf("wrong") })
				tb.Errorf("Shutdown returned")
			})
		},
		"in a task, during a step": func(tb testing.TB) { inRun(tb, func() { virtualtime.Verify(tb, fatal(tb)).ExpectComplete() }) },
		"in the function of a step": func(tb testing.TB) {
			inRun(tb, func() {
				virtualtime.Verify(tb, flux.Delay(time.Second)).ExpectNextMatches(func(int) bool {
					tb.Fatalf("wrong")
					return true
				})
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			inBothBubbles(t, func(t *testing.T) {
				assert.Equal(t, "wrong", failureOf(t, func(tb testing.TB) {
					test(tb)
					tb.Errorf("the test went on")
				}))
			})
		})
	}
}

func TestAPanicInATaskReachesTheTestsGoroutine(t *testing.T) {
	inBothBubbles(t, func(t *testing.T) {
		assert.PanicsWithValue(t, "wrong", func() {
			virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
				_ = vt.Schedule(ctx, func(context.Context) { panic("wrong") })
			})
		})
	})
}

func TestAGoroutineMayBeLockedToItsThread(t *testing.T) {
	inRun(t, func() {
		locked := flux.FromFuncOn(scheduler.NewBounded(1), func(ctx context.Context) (int, error) {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			return 1, scheduler.Sleep(ctx, time.Second)
		})
		steps := virtualtime.Verify(t, locked)
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		steps.ExpectNext(1).ExpectComplete()
	})
}
