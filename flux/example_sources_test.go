package flux_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

func ExampleJust() {
	colours := flux.Just("red", "amber", "green")

	fmt.Println(colours.Collect(context.Background()))
	// Output: [red amber green] <nil>
}

func ExampleFromSlice() {
	words := flux.FromSlice(strings.Fields("mind the gap"))

	fmt.Println(words.Collect(context.Background()))
	// Output: [mind the gap] <nil>
}

func ExampleFromSeq() {
	fields := flux.FromSeq(strings.SplitSeq("id,name,email", ","))

	fmt.Println(fields.Collect(context.Background()))
	// Output: [id name email] <nil>
}

func ExampleRange() {
	years := flux.Range(2024, 3)

	fmt.Println(years.Collect(context.Background()))
	// Output: [2024 2025 2026] <nil>
}

func ExampleEmpty() {
	matches := flux.Empty[string]()

	fmt.Println(matches.Collect(context.Background()))
	// Output: [] <nil>
}

func ExampleError() {
	rows := flux.Error[string](errors.New("no such table"))

	fmt.Println(rows.Collect(context.Background()))
	// Output: [] no such table
}

func ExampleNever() {
	virtualtime.Simulate(func(ctx context.Context, _ *virtualtime.Scheduler) {
		silent := flux.Never[string]().Transform(operators.Timeout[string](time.Minute))

		_, err := silent.Collect(ctx)
		fmt.Println(errors.Is(err, flux.ErrTimeout))
	})
	// Output: true
}

func ExampleInterval() {
	virtualtime.Simulate(func(ctx context.Context, vt *virtualtime.Scheduler) {
		ticks := flux.Interval(time.Minute).Transform(operators.Take[int](3))

		err := ticks.ForEach(ctx, func(n int) error {
			fmt.Println("tick", n, "at", vt.Elapsed())
			return nil
		})
		fmt.Println(err)
	})
	// Output:
	// tick 0 at 1m0s
	// tick 1 at 2m0s
	// tick 2 at 3m0s
	// <nil>
}

func ExampleDelay() {
	virtualtime.Simulate(func(ctx context.Context, vt *virtualtime.Scheduler) {
		_, err := flux.Delay(time.Hour).BlockFirst(ctx)
		fmt.Println(vt.Elapsed(), err)
	})
	// Output: 1h0m0s <nil>
}

func ExampleFromChan() {
	jobs := make(chan string)
	go func() {
		defer close(jobs)
		jobs <- "resize"
		jobs <- "upload"
	}()

	fmt.Println(flux.FromChan(jobs).Collect(context.Background()))
	// Output: [resize upload] <nil>
}

// The function is called anew for each subscription.
func ExampleFromFunc() {
	issued := 0
	ticket := flux.FromFunc(func(context.Context) (int, error) {
		issued++
		return issued, nil
	})

	fmt.Println(ticket.BlockFirst(context.Background()))
	fmt.Println(ticket.BlockFirst(context.Background()))
	// Output:
	// 1 <nil>
	// 2 <nil>
}

// The pool has two workers, so the third query waits for one of them.
func ExampleFromFuncOn() {
	virtualtime.Simulate(func(ctx context.Context, vt *virtualtime.Scheduler) {
		connections := scheduler.NewBounded(2)
		query := flux.FromFuncOn(connections, func(ctx context.Context) (time.Duration, error) {
			err := scheduler.Sleep(ctx, time.Second)
			return vt.Elapsed(), err
		})

		fmt.Println(flux.Merge(query, query, query).Collect(ctx))
	})
	// Output: [1s 1s 2s] <nil>
}

func ExampleCreate() {
	download := func(onProgress func(percent int), onDone func()) { // An API of callbacks.
		onProgress(40)
		onProgress(100)
		onDone()
	}
	progress := flux.Create(func(_ context.Context, out *flux.Emitter[int]) {
		go download(out.Next, out.Complete)
	})

	fmt.Println(progress.Collect(context.Background()))
	// Output: [40 100] <nil>
}

func ExampleDefer() {
	numbered := flux.Defer(func(context.Context) flux.Flux[string] {
		n := 0 // Each subscription counts for itself.
		return flux.Just("wash", "dry").Transform(operators.Map(func(step string) string {
			n++
			return fmt.Sprint(n, ":", step)
		}))
	})

	fmt.Println(numbered.Collect(context.Background()))
	fmt.Println(numbered.Collect(context.Background()))
	// Output:
	// [1:wash 2:dry] <nil>
	// [1:wash 2:dry] <nil>
}

func ExampleConcat() {
	meal := flux.Concat(flux.Just("soup"), flux.Just("fish", "chips"), flux.Just("trifle"))

	fmt.Println(meal.Collect(context.Background()))
	// Output: [soup fish chips trifle] <nil>
}

func ExampleMerge() {
	virtualtime.Simulate(func(ctx context.Context, _ *virtualtime.Scheduler) {
		buses := flux.Just("bus", "bus").Transform(operators.DelayElements[string](10 * time.Minute))
		trams := flux.Just("tram", "tram").Transform(operators.DelayElements[string](7 * time.Minute))
		arrivals := flux.Merge(buses, trams)

		fmt.Println(arrivals.Collect(ctx))
	})
	// Output: [tram bus tram bus] <nil>
}

func ExampleZip() {
	places, medals := flux.Range(1, 100), flux.Just("gold", "silver", "bronze")
	podium := flux.Zip(places, medals, func(place int, medal string) string { return fmt.Sprint(place, ":", medal) })

	fmt.Println(podium.Collect(context.Background()))
	// Output: [1:gold 2:silver 3:bronze] <nil>
}

func ExampleCombineLatest() {
	virtualtime.Simulate(func(ctx context.Context, _ *virtualtime.Scheduler) {
		prices := flux.Just(100, 120).Transform(operators.DelayElements[int](2 * time.Second))
		quantities := flux.Just(1, 3).Transform(operators.DelayElements[int](3 * time.Second))
		totals := flux.CombineLatest(prices, quantities, func(price, quantity int) int { return price * quantity })

		fmt.Println(totals.Collect(ctx))
	})
	// Output: [100 120 360] <nil>
}
