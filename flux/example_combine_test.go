package flux_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/virtualtime"
)

// mirror answers with its name after d.
func mirror(name string, d time.Duration) flux.Flux[string] {
	return flux.Just(name).Transform(operators.DelaySubscription[string](d))
}

func ExampleFirstWithValue() {
	virtualtime.Simulate(func(ctx context.Context, _ *virtualtime.Scheduler) {
		down := flux.Error[string](errors.New("connection refused"))

		fmt.Println(flux.FirstWithValue(down, mirror("far", time.Minute), mirror("near", time.Second)).BlockLast(ctx))
	})
	// Output: near <nil>
}

func ExampleFirstWithSignal() {
	virtualtime.Simulate(func(ctx context.Context, _ *virtualtime.Scheduler) {
		down := flux.Error[string](errors.New("connection refused"))

		fmt.Println(flux.FirstWithSignal(mirror("near", time.Second), down).Collect(ctx))
	})
	// Output: [] connection refused
}

func ExampleConcatDelayError() {
	steps := flux.ConcatDelayError(flux.Just("stop the server"), flux.Error[string](errors.New("flush failed")), flux.Just("close the file"))

	fmt.Println(steps.Collect(context.Background()))
	// Output: [stop the server close the file] flush failed
}

func ExampleMergeDelayError() {
	virtualtime.Simulate(func(ctx context.Context, _ *virtualtime.Scheduler) {
		down := flux.Error[string](errors.New("connection refused"))

		fmt.Println(flux.MergeDelayError(down, mirror("far", time.Minute), mirror("near", time.Second)).Collect(ctx))
	})
	// Output: [near far] connection refused
}

func ExampleZip3() {
	lines := flux.Zip3(flux.Range(1, 9), flux.Just("tea", "cake"), flux.Just(2.5, 4.0),
		func(n int, item string, price float64) string { return fmt.Sprintf("%d:%s=%.2f", n, item, price) })

	fmt.Println(lines.Collect(context.Background()))
	// Output: [1:tea=2.50 2:cake=4.00] <nil>
}

func ExampleZipSlice() {
	virtualtime.Simulate(func(ctx context.Context, _ *virtualtime.Scheduler) {
		calls := []flux.Flux[string]{mirror("a", time.Minute), mirror("b", time.Second), mirror("c", time.Hour)}

		fmt.Println(flux.ZipSlice(calls).BlockLast(ctx))
	})
	// Output: [a b c] <nil>
}

func ExampleIntervalAfter() {
	virtualtime.Simulate(func(ctx context.Context, vt *virtualtime.Scheduler) {
		ticks := flux.IntervalAfter(0, time.Minute).Transform(operators.Take[int](3))

		_ = ticks.ForEach(ctx, func(tick int) error {
			fmt.Println(vt.Elapsed(), tick)
			return nil
		})
	})
	// Output:
	// 0s 0
	// 1m0s 1
	// 2m0s 2
}
