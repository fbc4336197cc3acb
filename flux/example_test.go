package flux_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
)

func ExamplePipe() {
	labels := flux.Pipe(flux.Range(1, 3), operators.Map(func(n int) string { return "#" + strconv.Itoa(n) }))

	fmt.Println(labels.Collect(context.Background()))
	// Output: [#1 #2 #3] <nil>
}

func ExamplePipe3() {
	batches := flux.Pipe3(flux.Just("4", "-1", "15", "8"),
		operators.TryMap(strconv.Atoi),
		operators.Filter(func(n int) bool { return n > 0 }),
		operators.Buffer[int](2),
	)

	fmt.Println(batches.Collect(context.Background()))
	// Output: [[4 15] [8]] <nil>
}

func ExampleFlux_Transform() {
	tags := flux.Just(" Go", "rust ", "GO").Transform(
		operators.Map(strings.TrimSpace),
		operators.Map(strings.ToLower),
		operators.Distinct[string](),
	)

	fmt.Println(tags.Collect(context.Background()))
	// Output: [go rust] <nil>
}

func ExampleFlux_Collect() {
	rows := flux.Concat(flux.Just(1, 2), flux.Error[int](errors.New("connection lost")))

	values, err := rows.Collect(context.Background())
	fmt.Println(values, err)
	// Output: [1 2] connection lost
}

func ExampleFlux_ForEach() {
	err := flux.Range(1, 100).ForEach(context.Background(), func(page int) error {
		if page > 2 {
			return errors.New("out of paper")
		}
		fmt.Println("printed page", page)
		return nil
	})
	fmt.Println(err)
	// Output:
	// printed page 1
	// printed page 2
	// out of paper
}

func ExampleFlux_All() {
	ports := flux.Pipe(flux.Just("80", "443", "http"), operators.TryMap(strconv.Atoi))

	for port, err := range ports.All(context.Background()) {
		if err != nil {
			fmt.Println(err)
			break
		}
		fmt.Println("listening on", port)
	}
	// Output:
	// listening on 80
	// listening on 443
	// strconv.Atoi: parsing "http": invalid syntax
}

func ExampleFlux_Chan() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()

	jobs, wait := flux.Just("resize", "upload").Chan(ctx)
	for job := range jobs {
		fmt.Println(job)
	}
	fmt.Println(wait())
	// Output:
	// resize
	// upload
	// <nil>
}

func ExampleFlux_BlockFirst() {
	fmt.Println(flux.Range(1, 1000).BlockFirst(context.Background()))
	fmt.Println(flux.Empty[int]().BlockFirst(context.Background()))
	// Output:
	// 1 <nil>
	// 0 flux: completed without a value
}

func ExampleFlux_BlockLast() {
	states := flux.Just("queued", "running", "done")

	fmt.Println(states.BlockLast(context.Background()))
	// Output: done <nil>
}

// pager is a Subscriber that takes only as many values as it is told to.
type pager struct{ flux.Subscription }

func (p *pager) OnSubscribe(s flux.Subscription) { p.Subscription = s }
func (p *pager) OnNext(row int)                  { fmt.Println("row", row) }
func (p *pager) OnError(err error)               { fmt.Println("failed:", err) }
func (p *pager) OnComplete()                     { fmt.Println("the end") }

func ExampleFlux_Subscribe() {
	var p pager
	flux.Range(1, 3).Subscribe(context.Background(), &p)

	p.Request(2)
	fmt.Println("-- more --")
	p.Request(2)
	// Output:
	// row 1
	// row 2
	// -- more --
	// row 3
	// the end
}

// footer is a stage that passes everything on, and says how many values there were.
type footer[T any] struct {
	flux.Subscriber[T]
	count int
}

func (f *footer[T]) OnNext(v T) {
	f.count++
	f.Subscriber.OnNext(v)
}

func (f *footer[T]) OnComplete() {
	fmt.Println(f.count, "rows")
	f.Subscriber.OnComplete()
}

// An operator of your own puts a stage between its source and each subscriber.
func ExampleNew() {
	withFooter := func(source flux.Flux[int]) flux.Flux[int] {
		return flux.New(func(ctx context.Context, down flux.Subscriber[int]) {
			source.Attach(ctx, &footer[int]{Subscriber: down})
		})
	}
	rows := flux.Range(1, 3).Transform(withFooter)

	fmt.Println(rows.Collect(context.Background()))
	// Output:
	// 3 rows
	// [1 2 3] <nil>
}

func ExampleWithDiscard() {
	ctx := flux.WithDiscard(context.Background(), func(id string) { fmt.Println("acknowledged unread:", id) })
	messages := flux.Just("m1", "m2", "m1").Transform(operators.Distinct[string]())

	fmt.Println(messages.Collect(ctx))
	// Output:
	// acknowledged unread: m1
	// [m1 m2] <nil>
}

func ExamplePanicError() {
	shares := flux.Pipe(flux.Just(4, 0), operators.Map(func(people int) int { return 100 / people }))

	values, err := shares.Collect(context.Background())
	if panicked, ok := errors.AsType[*flux.PanicError](err); ok {
		fmt.Println(values, panicked.Value)
	}
	// Output: [25] runtime error: integer divide by zero
}
