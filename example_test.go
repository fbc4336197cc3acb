package sluice_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

type Edit struct{ Profile, Field string }

func reindex(_ context.Context, e Edit) error {
	fmt.Println("re-indexed", e.Profile, "after", e.Field)
	return nil
}

func Example_handler() {
	ctx := context.Background()

	props := handler.DefaultProperties()
	props.DebounceTime = 5 * time.Second

	h, err := handler.New(ctx, handler.Config[Edit]{
		Name:         "reindex",
		PartitionKey: func(e Edit) string { return e.Profile },
		Handle:       reindex,
		Properties:   props,
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, field := range []string{"skills", "location"} {
		if err := h.Emit(ctx, Edit{"profile-1", field}); err != nil {
			log.Fatal(err)
		}
	}
	if err := h.Shutdown(ctx); err != nil { // handles what is pending
		log.Fatal(err)
	}
	// Output: re-indexed profile-1 after location
}

func Example_polling() {
	virtualtime.Simulate(func(ctx context.Context, _ *virtualtime.Scheduler) {
		answers := []string{"queued", "", "running", "done"}
		fetchStatus := func(context.Context) (status string, err error) {
			if status, answers = answers[0], answers[1:]; status == "" {
				err = errors.New("connection reset")
			}
			return status, err
		}

		poll := flux.FromFunc(fetchStatus).Transform(
			operators.Timeout[string](2*time.Second),
			operators.RetryWhen[string](operators.Backoff(5, time.Second).MaxBackoff(time.Minute)),
		)
		statuses, err := flux.Pipe3(flux.Interval(10*time.Second),
			operators.OnBackpressureDrop[int](),
			operators.ConcatMap(func(int) flux.Flux[string] { return poll }),
			operators.TakeUntil(func(status string) bool { return status == "done" }),
		).Collect(ctx)

		fmt.Println(statuses, err)
	})
	// Output: [queued running done] <nil>
}

func Example_batching() {
	virtualtime.Simulate(func(ctx context.Context, _ *virtualtime.Scheduler) {
		database := scheduler.NewBounded(4)
		rows := flux.Pipe2(flux.Interval(30*time.Millisecond), operators.Take[int](6), operators.OnBackpressureBuffer[int](100))
		insert := func(ctx context.Context, batch []int) (int, error) { return len(batch), ctx.Err() }

		written := flux.Pipe2(rows,
			operators.BufferTimeout[int](500, 100*time.Millisecond),
			operators.ConcatMap(func(batch []int) flux.Flux[int] {
				return flux.FromFuncOn(database, func(ctx context.Context) (int, error) { return insert(ctx, batch) })
			}),
		)

		fmt.Println(written.Collect(ctx))
	})
	// Output: [4 2] <nil>
}

func Example_discard() {
	ctx := context.Background()

	ctx = flux.WithDiscard(ctx, func(n int) { fmt.Println("discarded", n) })
	last, err := flux.Just(1, 2).Transform(operators.SampleTimeout[int](time.Second)).BlockLast(ctx)

	fmt.Println(last, err)
	// Output:
	// discarded 1
	// 2 <nil>
}

// Heartbeat emits beat whenever its source has been quiet for d.
func Heartbeat[T any](d time.Duration, beat T) flux.Operator[T, T] {
	beats := flux.Pipe(flux.Interval(d), operators.Map(func(int) T { return beat }))
	return func(source flux.Flux[T]) flux.Flux[T] {
		return flux.Pipe(source, operators.SwitchMap(func(v T) flux.Flux[T] { return flux.Concat(flux.Just(v), beats) }))
	}
}

func Example_ownOperator() {
	virtualtime.Simulate(func(ctx context.Context, _ *virtualtime.Scheduler) {
		source := flux.Concat(flux.Just("a"), after(2500*time.Millisecond, "b"))
		fmt.Println(source.Transform(Heartbeat(time.Second, "."), operators.Take[string](4)).Collect(ctx))
	})
	// Output: [a . . b] <nil>
}
