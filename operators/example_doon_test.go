package operators_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
)

func ExampleDoOnNext() {
	orders := flux.Just("tea", "cake").Transform(operators.DoOnNext(func(item string) { fmt.Println("ordered", item) }))

	fmt.Println(orders.Collect(context.Background()))
	// Output:
	// ordered tea
	// ordered cake
	// [tea cake] <nil>
}

func ExampleDoOnSubscribe() {
	polls := flux.Just("pending").Transform(
		operators.DoOnSubscribe[string](func() { fmt.Println("polling") }),
		operators.Repeat[string](1),
	)

	fmt.Println(polls.Collect(context.Background()))
	// Output:
	// polling
	// polling
	// [pending pending] <nil>
}

func ExampleDoOnRequest() {
	page := flux.Range(1, 1000).Transform(
		operators.DoOnRequest[int](func(n int64) { fmt.Println("asked for", n) }),
		operators.Take[int](3),
	)

	fmt.Println(page.Collect(context.Background()))
	// Output:
	// asked for 3
	// [1 2 3] <nil>
}

func ExampleDoOnError() {
	avatar := flux.Error[string](errors.New("no such image")).Transform(
		operators.DoOnError[string](func(err error) { fmt.Println("warning:", err) }),
		operators.OnErrorReturn("blank.png"),
	)

	fmt.Println(avatar.Collect(context.Background()))
	// Output:
	// warning: no such image
	// [blank.png] <nil>
}

func ExampleDoOnComplete() {
	rows := flux.Range(1, 3).Transform(operators.DoOnComplete[int](func() { fmt.Println("commit") }))

	fmt.Println(rows.Collect(context.Background()))
	// Output:
	// commit
	// [1 2 3] <nil>
}

func ExampleDoOnTerminate() {
	page := flux.Error[string](errors.New("offline")).Transform(
		operators.DoOnTerminate[string](func() { fmt.Println("hide the spinner") }),
	)

	fmt.Println(page.Collect(context.Background()))
	// Output:
	// hide the spinner
	// [] offline
}

func ExampleDoOnCancel() {
	rows := flux.Range(1, 1000).Transform(operators.DoOnCancel[int](func() { fmt.Println("query abandoned") }))

	fmt.Println(rows.BlockFirst(context.Background()))
	// Output:
	// query abandoned
	// 1 <nil>
}

func ExampleDoFinally() {
	rows := flux.Range(1, 3).Transform(
		operators.DoFinally[int](func(how operators.Ending) { fmt.Println("cursor closed:", how) }),
	)

	fmt.Println(rows.Collect(context.Background()))
	fmt.Println(rows.BlockFirst(context.Background()))
	// Output:
	// cursor closed: completed
	// [1 2 3] <nil>
	// cursor closed: cancelled
	// 1 <nil>
}

func ExampleLog() {
	withoutTime := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}
	logger := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: withoutTime}))
	orders := flux.Just("tea", "cake").Transform(operators.Log[string](logger, "orders"), operators.Take[string](1))

	fmt.Println(orders.Collect(context.Background()))
	// Output:
	// level=INFO msg=subscribe flux=orders
	// level=INFO msg=request flux=orders n=1
	// level=INFO msg=next flux=orders value=tea
	// level=INFO msg=cancelled flux=orders
	// [tea] <nil>
}
