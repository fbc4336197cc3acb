package sink_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/virtualtime"
)

func ExampleNewMulticast() {
	virtualtime.Simulate(func(ctx context.Context, _ *virtualtime.Scheduler) {
		news := sink.NewMulticast[string](16)
		scheduler.AfterFunc(ctx, time.Second, func(context.Context) {
			if err := news.TryEmit("rain"); err != nil {
				news.Fail(err)
			}
			news.Complete()
		})
		reader := func(name string) flux.Flux[string] {
			return news.Flux().Transform(operators.Map(func(item string) string { return name + ":" + item }))
		}

		fmt.Println(flux.Merge(reader("ada"), reader("bob")).Collect(ctx))
	})
	// Output: [ada:rain bob:rain] <nil>
}

func ExampleNewUnicast() {
	jobs := sink.NewUnicast[string](16)
	fmt.Println(jobs.TryEmit("resize"), jobs.TryEmit("upload"))
	jobs.Complete()

	fmt.Println(jobs.Flux().Collect(context.Background()))
	fmt.Println(jobs.Flux().Collect(context.Background()))
	// Output:
	// <nil> <nil>
	// [resize upload] <nil>
	// [] sink: a unicast sink allows only one subscriber
}

// A subscriber that comes late gets the last two messages.
func ExampleNewReplay() {
	chat := sink.NewReplay[string](2, 16)
	for _, message := range []string{"hello", "lunch?", "yes"} {
		if err := chat.TryEmit(message); err != nil {
			fmt.Println(err)
		}
	}
	chat.Complete()

	fmt.Println(chat.Flux().Collect(context.Background()))
	// Output: [lunch? yes] <nil>
}

func ExampleSink_Emit() {
	ctx := context.Background()
	pages := sink.NewUnicast[int](2)
	go func() {
		defer pages.Complete()
		for page := range 5 {
			if err := pages.Emit(ctx, page); err != nil { // Waits whenever two are unread.
				return
			}
		}
	}()

	fmt.Println(pages.Flux().Collect(ctx))
	// Output: [0 1 2 3 4] <nil>
}

func ExampleSink_TryEmit() {
	alerts := sink.NewMulticast[string](1)

	fmt.Println(alerts.TryEmit("disk"))
	fmt.Println(alerts.TryEmit("memory"))
	alerts.Complete()
	fmt.Println(alerts.TryEmit("network"))
	// Output:
	// <nil>
	// sink: buffer is full
	// sink: closed
}

func ExampleSink_Fail() {
	readings := sink.NewMulticast[int](16)
	fmt.Println(readings.TryEmit(21))
	readings.Fail(errors.New("sensor unplugged"))

	fmt.Println(readings.Flux().Collect(context.Background()))
	// Output:
	// <nil>
	// [21] sensor unplugged
}

func ExampleNewBroadcast() {
	prices := sink.NewBroadcast[int](2, 16)
	for _, price := range []int{101, 102, 103} {
		_ = prices.TryEmit(price) // It fails only once the sink is closed.
	}

	// A newcomer begins with the last two.
	fmt.Println(prices.Flux().Transform(operators.Take[int](2)).Collect(context.Background()))
	// Output: [102 103] <nil>
}

func ExampleNewOne() {
	ready := sink.NewOne[string]()
	fmt.Println(ready.TryEmit("port 8080"))
	fmt.Println(ready.TryEmit("port 9090"))

	fmt.Println(ready.Flux().Collect(context.Background()))
	// Output:
	// <nil>
	// sink: closed
	// [port 8080] <nil>
}
