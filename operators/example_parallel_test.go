package operators_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

func ExampleGroupBy() {
	files := flux.Just("main.go", "README.md", "flux.go", "doc.go")
	totals := flux.Pipe2(files,
		operators.GroupBy(path.Ext),
		operators.FlatMap(func(g operators.Grouped[string, string]) flux.Flux[string] {
			return flux.Pipe2(g.Flux(),
				operators.Count[string](),
				operators.Map(func(n int) string { return fmt.Sprint(g.Key(), ":", n) }),
			)
		}),
	)

	fmt.Println(totals.Collect(context.Background()))
	// Output: [.md:1 .go:3] <nil>
}

// There are three keys and room for two, so the third group is never subscribed.
func ExampleStallLimit() {
	virtualtime.Simulate(func(ctx context.Context, _ *virtualtime.Scheduler) {
		ticks := flux.Pipe2(flux.Interval(time.Second),
			operators.GroupBy(func(n int) int { return n % 3 }, operators.StallLimit(2500*time.Millisecond)),
			operators.FlatMap(operators.Grouped[int, int].Flux, operators.Concurrency(2)),
		)

		values, err := ticks.Collect(ctx)
		fmt.Println(values, errors.Is(err, flux.ErrOverflow))
	})
	// Output: [0 1 3 4] true
}

func ExampleParallel() {
	squares := flux.Pipe4(flux.Range(1, 6),
		operators.Parallel[int](3),
		operators.RunOn[int](scheduler.NewParallel()),
		operators.Rails(operators.Map(func(n int) int { return n * n })),
		operators.Sequential,
	)

	values, err := squares.Collect(context.Background())
	slices.Sort(values) // The rails finish in any order.
	fmt.Println(values, err)
	// Output: [1 4 9 16 25 36] <nil>
}

// Each upload blocks for a second, and four run at once.
func ExampleRunOn() {
	virtualtime.Simulate(func(ctx context.Context, vt *virtualtime.Scheduler) {
		uploads := flux.Pipe4(flux.Range(1, 8),
			operators.Parallel[int](4),
			operators.RunOn[int](scheduler.NewBounded(4), operators.Prefetch(1)),
			operators.Rails(operators.TryMap(func(part int) (int, error) { return part, scheduler.Sleep(ctx, time.Second) })),
			operators.Sequential,
		)

		parts, err := uploads.Collect(ctx)
		fmt.Println(len(parts), "parts in", vt.Elapsed(), err)
	})
	// Output: 8 parts in 2s <nil>
}

func ExampleRails() {
	hands := flux.Pipe3(flux.Just("A", "K", "Q", "J", "10", "9"),
		operators.Parallel[string](2),
		operators.Rails(operators.CollectList[string]()),
		operators.Sequential,
	)

	fmt.Println(hands.Collect(context.Background()))
	// Output: [[A Q 10] [K J 9]] <nil>
}

// Each rail adds up its share, and the subtotals are added once the rails have
// joined.
func ExampleSequential() {
	add := operators.Reduce(0, func(sum, n int) int { return sum + n })
	subtotals := flux.Pipe3(flux.Range(1, 1000),
		operators.Parallel[int](0),
		operators.RunOn[int](scheduler.NewParallel()),
		operators.Rails(add),
	)
	total := operators.Sequential(subtotals).Transform(add)

	fmt.Println(total.BlockLast(context.Background()))
	// Output: 500500 <nil>
}

func ExamplePublishOn() {
	disk := scheduler.NewBounded(1)
	saved := flux.Just("a.txt", "b.txt").Transform(
		operators.PublishOn[string](disk, operators.Prefetch(16)),
		operators.DoOnNext(func(name string) { fmt.Println("writing", name) }), // On a worker of disk.
	)

	fmt.Println(saved.Collect(context.Background()))
	// Output:
	// writing a.txt
	// writing b.txt
	// [a.txt b.txt] <nil>
}

func ExampleSubscribeOn() {
	disk := scheduler.NewBounded(4)
	read := flux.FromFunc(func(context.Context) ([]byte, error) {
		return io.ReadAll(strings.NewReader("a slow file")) // On a worker of disk.
	})
	sizes := flux.Pipe2(read,
		operators.SubscribeOn[[]byte](disk),
		operators.Map(func(content []byte) int { return len(content) }),
	)

	fmt.Println(sizes.Collect(context.Background()))
	// Output: [11] <nil>
}
