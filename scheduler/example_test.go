package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

// Two tasks run, one waits, and there is no room for a fourth.
func ExampleNewBounded() {
	virtualtime.Simulate(func(ctx context.Context, vt *virtualtime.Scheduler) {
		printers := scheduler.NewBounded(2, scheduler.QueueCap(1))

		for _, document := range []string{"invoice", "report", "poster", "novel"} {
			err := printers.Schedule(ctx, func(ctx context.Context) {
				if scheduler.Sleep(ctx, time.Minute) == nil {
					fmt.Println(document, "printed at", vt.Elapsed())
				}
			})
			if errors.Is(err, scheduler.ErrRejected) {
				fmt.Println(document, "refused")
			}
		}
		vt.Advance(time.Hour)
	})
	// Output:
	// novel refused
	// invoice printed at 1m0s
	// report printed at 1m0s
	// poster printed at 2m0s
}

func ExampleNewParallel() {
	ctx := context.Background()
	done := make(chan struct{})

	err := scheduler.NewParallel().Schedule(ctx, func(context.Context) {
		defer close(done)
		fmt.Println("on a worker")
	})
	if err == nil {
		err = scheduler.Await(ctx, done)
	}
	fmt.Println(err)
	// Output:
	// on a worker
	// <nil>
}

func ExampleAfterFunc() {
	virtualtime.Simulate(func(ctx context.Context, vt *virtualtime.Scheduler) {
		lock := scheduler.AfterFunc(ctx, 5*time.Minute, func(context.Context) { fmt.Println("screen locked at", vt.Elapsed()) })

		vt.Advance(3 * time.Minute)
		lock.Reset(5 * time.Minute) // A key was pressed.
		vt.Advance(time.Hour)
	})
	// Output: screen locked at 8m0s
}

func ExampleSleep() {
	virtualtime.Simulate(func(ctx context.Context, _ *virtualtime.Scheduler) {
		start := scheduler.Now(ctx)

		err := scheduler.Sleep(ctx, 8*time.Hour)
		fmt.Println(scheduler.Since(ctx, start), err)
	})
	// Output: 8h0m0s <nil>
}

func ExampleWithClock() {
	mock := clock.NewMock()
	mock.Set(time.Date(2030, time.March, 1, 9, 0, 0, 0, time.UTC))
	ctx := scheduler.WithClock(context.Background(), mock)

	mock.Add(90 * time.Minute)
	fmt.Println(scheduler.Now(ctx).UTC().Format(time.DateTime))
	// Output: 2030-03-01 10:30:00
}
