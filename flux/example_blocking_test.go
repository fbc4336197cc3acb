package flux_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
)

func ExampleGo() {
	hung := flux.Go(func(ctx context.Context) (string, error) {
		<-ctx.Done()
		fmt.Println("stopped by a timeout:", errors.Is(context.Cause(ctx), flux.ErrTimeout))
		return "", ctx.Err()
	})

	_, err := hung.Transform(operators.Timeout[string](100 * time.Millisecond)).BlockLast(context.Background())
	fmt.Println(err)
	// Output:
	// stopped by a timeout: true
	// operators.Timeout: timeout: no value within 100ms
}

func ExampleGenerate() {
	pages := flux.Generate(func(_ context.Context, emit func(string) error) error {
		for page := 1; ; page++ {
			if err := emit(fmt.Sprint("page ", page)); err != nil {
				return err // The subscription has ended.
			}
		}
	})

	firstTwo, err := pages.Transform(operators.Take[string](2)).Collect(context.Background())
	fmt.Println(firstTwo, err)
	// Output: [page 1 page 2] <nil>
}

func ExampleFromSeq2() {
	rows := func(yield func(string, error) bool) {
		_ = yield("first row", nil) && yield("", errors.New("connection lost"))
	}

	fmt.Println(flux.FromSeq2(rows).Collect(context.Background()))
	// Output: [first row] connection lost
}

func ExampleUsing() {
	open := func(context.Context) (string, error) { return "orders.csv", nil }
	read := func(file string) flux.Flux[string] { return flux.Just("line 1 of "+file, "line 2 of "+file) }
	closeFile := func(_ context.Context, file string) error {
		fmt.Println("closed", file)
		return nil
	}

	fmt.Println(flux.Using(open, read, closeFile).BlockFirst(context.Background()))
	// Output:
	// closed orders.csv
	// line 1 of orders.csv <nil>
}

func ExampleTransaction() {
	begin := func(context.Context) (string, error) { return "tx", nil }
	insert := func(tx string) flux.Flux[string] { return flux.Just("inserted in " + tx) }
	finish := func(_ context.Context, _ string, cause error) error {
		if cause != nil {
			fmt.Println("rollback:", cause)
		} else {
			fmt.Println("commit")
		}
		return nil
	}

	fmt.Println(flux.Transaction(begin, insert, finish).BlockFirst(context.Background()))
	// Output:
	// commit
	// inserted in tx <nil>
}

func ExampleFlux_Listen() {
	ended := make(chan error)
	flux.Go(func(context.Context) (string, error) { return "pong", nil }).Listen(context.Background(),
		func(reply string) { fmt.Println(reply) },
		func(err error) { ended <- err },
	)
	fmt.Println(<-ended)
	// Output:
	// pong
	// <nil>
}

func ExampleWithoutDiscard() {
	type internal struct{ int }
	ctx := flux.WithDiscard(context.Background(), func(v any) { fmt.Println("discarded", v) })
	ctx = flux.WithoutDiscard[internal](ctx)

	flux.Discard(ctx, internal{1})
	flux.Discard(ctx, 2)
	// Output: discarded 2
}
