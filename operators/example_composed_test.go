package operators_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/virtualtime"
)

func ExampleExpand() {
	children := map[string][]string{"/": {"/bin", "/usr"}, "/bin": {"/bin/sh"}, "/usr": {"/usr/lib"}}
	tree := flux.Just("/").Transform(operators.Expand(func(dir string) flux.Flux[string] { return flux.FromSlice(children[dir]) }))

	fmt.Println(tree.Collect(context.Background()))
	// Output: [/ /bin /usr /bin/sh /usr/lib] <nil>
}

func ExampleCache() {
	virtualtime.Simulate(func(ctx context.Context, vt *virtualtime.Scheduler) {
		issued := 0
		token := flux.FromFunc(func(context.Context) (string, error) {
			issued++
			return fmt.Sprint("token-", issued), nil
		}).Transform(operators.Cache[string](time.Hour))

		for range 3 {
			fmt.Println(token.BlockLast(ctx))
			vt.Advance(40 * time.Minute)
		}
	})
	// Output:
	// token-1 <nil>
	// token-1 <nil>
	// token-2 <nil>
}

func ExampleSingle() {
	for _, rows := range [][]string{{"ada"}, {}, {"ada", "bob"}} {
		fmt.Println(flux.FromSlice(rows).Transform(operators.Single[string]()).Collect(context.Background()))
	}
	// Output:
	// [ada] <nil>
	// [] operators.Single: flux: completed without a value
	// [] operators.Single: the source emitted more than one value
}

func ExampleBufferUntil() {
	sentences := flux.Pipe(flux.Just("It", "rains.", "We", "stay", "in."),
		operators.BufferUntil(func(word string) bool { return strings.HasSuffix(word, ".") }))

	fmt.Println(sentences.Collect(context.Background()))
	// Output: [[It rains.] [We stay in.]] <nil>
}

func ExampleBufferWeighted() {
	lines := flux.Merge(arriving(0, "abc"), arriving(100, "defg"), arriving(200, "hijkl"), arriving(5000, "m"))
	printTimeline(flux.Pipe(lines, operators.BufferWeighted(10, time.Second, func(line string) int { return len(line) })))
	// Output:
	// 200ms [abc defg]
	// 1.2s [hijkl]
	// 5s [m]
}

func ExampleWithLatestFrom() {
	clicks := flux.Merge(arriving(100, "save"), arriving(300, "print"))
	documents := flux.Merge(arriving(0, "draft"), arriving(200, "final"))
	printTimeline(flux.Pipe(clicks, operators.WithLatestFrom(documents, func(click, document string) string { return click + " " + document })))
	// Output:
	// 100ms save draft
	// 300ms print final
}

func ExampleContextWrite() {
	type tenant struct{}
	query := flux.FromFunc(func(ctx context.Context) (string, error) { return fmt.Sprint("rows of ", ctx.Value(tenant{})), nil })
	scoped := query.Transform(operators.ContextWrite[string](func(ctx context.Context) context.Context {
		return context.WithValue(ctx, tenant{}, "acme")
	}))

	fmt.Println(scoped.BlockLast(context.Background()))
	// Output: rows of acme <nil>
}

func ExampleDelayUntil() {
	audit := func(order string) flux.Flux[string] { return arriving(100, "recorded "+order) }
	printTimeline(flux.Just("tea", "cake").Transform(operators.DelayUntil(audit)))
	// Output:
	// 100ms tea
	// 200ms cake
}

func ExampleFilterWhen() {
	inStock := func(item string) flux.Flux[bool] {
		return flux.Just(item != "cake").Transform(operators.DelaySubscription[bool](time.Second))
	}
	printTimeline(flux.Just("tea", "cake", "jam").Transform(operators.FilterWhen(inStock)))
	// Output:
	// 1s tea
	// 3s jam
}

func ExampleRateLimit() {
	printTimeline(flux.Range(1, 5).Transform(operators.RateLimit[int](2, time.Second)))
	// Output:
	// 0s 1
	// 0s 2
	// 1s 3
	// 1s 4
	// 2s 5
}

func ExampleRepeatWhen() {
	everyMinute := operators.RepeatWhen[string](operators.DelayElements[int](time.Minute))
	printTimeline(arriving(1000, "healthy").Transform(everyMinute, operators.Take[string](3)))
	// Output:
	// 1s healthy
	// 1m2s healthy
	// 2m3s healthy
}

func ExampleRepeatWhenEmpty() {
	polls := 0
	result := flux.Defer(func(context.Context) flux.Flux[string] {
		if polls++; polls < 4 {
			return flux.Empty[string]()
		}
		return flux.Just("ready")
	})
	doubling := operators.DelayUntil(func(round int) flux.Flux[int] { return flux.Delay(time.Second << round) })
	printTimeline(result.Transform(operators.RepeatWhenEmpty[string](doubling)))
	// Output: 7s ready
}

func ExampleRetryFunc() {
	errBusy := errors.New("busy")
	whileBusy := operators.RetryFunc(func(_ context.Context, signal operators.RetrySignal) flux.Flux[struct{}] {
		if signal.TotalRetries == 2 || !errors.Is(signal.Failure, errBusy) {
			return flux.Error[struct{}](signal.Failure)
		}
		return flux.Just(struct{}{}).Transform(operators.DelaySubscription[struct{}](time.Minute))
	})
	printTimeline(flux.Error[string](errBusy).Transform(operators.RetryWhen[string](whileBusy)))
	// Output: 2m0s busy
}

func ExampleLogAt() {
	logger := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{
		Level: slog.LevelDebug,
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey {
				return slog.Attr{}
			}
			return a
		},
	}))
	orders := flux.Concat(flux.Just("tea"), flux.Error[string](errors.New("closed")))
	_, _ = orders.Transform(operators.LogAt[string](logger, slog.LevelDebug, "orders")).Collect(context.Background())
	// Output:
	// level=DEBUG msg=subscribe flux=orders
	// level=DEBUG msg=request flux=orders n=9223372036854775807
	// level=DEBUG msg=next flux=orders value=tea
	// level=DEBUG msg=failed flux=orders error=closed
}
