package operators_test

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/virtualtime"
)

func ExampleFilter() {
	statuses := flux.Just(200, 503, 404, 500)
	faults := statuses.Transform(operators.Filter(func(status int) bool { return status >= 500 }))

	fmt.Println(faults.Collect(context.Background()))
	// Output: [503 500] <nil>
}

func ExampleDistinct() {
	tags := flux.Just("go", "java", "go", "rust", "java").Transform(operators.Distinct[string]())

	fmt.Println(tags.Collect(context.Background()))
	// Output: [go java rust] <nil>
}

func ExampleDistinctBy() {
	tags := flux.Just("Go", "Java", "GO", "java").Transform(operators.DistinctBy(strings.ToLower))

	fmt.Println(tags.Collect(context.Background()))
	// Output: [Go Java] <nil>
}

func ExampleDistinctUntilChanged() {
	probes := flux.Just("up", "up", "down", "down", "up")
	changes := probes.Transform(operators.DistinctUntilChanged[string]())

	fmt.Println(changes.Collect(context.Background()))
	// Output: [up down up] <nil>
}

func ExampleDistinctUntilChangedBy() {
	temperatures := flux.Just(20.1, 20.3, 21.2, 20.9, 19.8)
	shown := temperatures.Transform(operators.DistinctUntilChangedBy(math.Round))

	fmt.Println(shown.Collect(context.Background()))
	// Output: [20.1 21.2 19.8] <nil>
}

func ExampleTake() {
	podium := flux.Range(1, 1_000_000).Transform(operators.Take[int](3))

	fmt.Println(podium.Collect(context.Background()))
	// Output: [1 2 3] <nil>
}

func ExampleTakeWhile() {
	lines := flux.Just("From:ada", "To:bob", "", "Hello")
	headers := lines.Transform(operators.TakeWhile(func(line string) bool { return line != "" }))

	fmt.Println(headers.Collect(context.Background()))
	// Output: [From:ada To:bob] <nil>
}

func ExampleTakeUntil() {
	polls := flux.Just("queued", "running", "done", "done")
	progress := polls.Transform(operators.TakeUntil(func(state string) bool { return state == "done" }))

	fmt.Println(progress.Collect(context.Background()))
	// Output: [queued running done] <nil>
}

func ExampleTakeUntilOther() {
	virtualtime.Simulate(func(ctx context.Context, _ *virtualtime.Scheduler) {
		closingTime := flux.Delay(3500 * time.Millisecond)
		ticks := flux.Interval(time.Second).Transform(operators.TakeUntilOther[int](closingTime))

		fmt.Println(ticks.Collect(ctx))
	})
	// Output: [0 1 2] <nil>
}

func ExampleSkip() {
	csv := flux.Just("item,count", "tea,2", "milk,1")
	rows := csv.Transform(operators.Skip[string](1))

	fmt.Println(rows.Collect(context.Background()))
	// Output: [tea,2 milk,1] <nil>
}

func ExampleSkipWhile() {
	readings := flux.Just(0, 0, 17, 0, 21)
	warmedUp := readings.Transform(operators.SkipWhile(func(v int) bool { return v == 0 }))

	fmt.Println(warmedUp.Collect(context.Background()))
	// Output: [17 0 21] <nil>
}
