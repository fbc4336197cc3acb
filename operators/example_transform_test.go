package operators_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
)

func ExampleMap() {
	loud := flux.Pipe(flux.Just("ready", "steady", "go"), operators.Map(strings.ToUpper))

	fmt.Println(loud.Collect(context.Background()))
	// Output: [READY STEADY GO] <nil>
}

func ExampleTryMap() {
	ports := flux.Pipe(flux.Just("80", "443", "http", "22"), operators.TryMap(strconv.Atoi))

	fmt.Println(ports.Collect(context.Background()))
	// Output: [80 443] strconv.Atoi: parsing "http": invalid syntax
}

func ExampleHandle() {
	lines := flux.Just("user=ada", "# a comment", "shell=zsh", "END", "home=/")
	keys := flux.Pipe(lines, operators.Handle(func(line string, out *operators.SynchronousSink[string]) {
		if key, _, ok := strings.Cut(line, "="); ok {
			out.Next(key)
		} else if line == "END" {
			out.Complete()
		}
	}))

	fmt.Println(keys.Collect(context.Background()))
	// Output: [user shell] <nil>
}

func ExampleReduce() {
	prices := flux.Just(250, 1200, 99)
	total := flux.Pipe(prices, operators.Reduce(0, func(sum, price int) int { return sum + price }))

	fmt.Println(total.Collect(context.Background()))
	// Output: [1549] <nil>
}

func ExampleScan() {
	payments := flux.Just(-30, 50, -45)
	balances := flux.Pipe(payments, operators.Scan(100, func(balance, amount int) int { return balance + amount }))

	fmt.Println(balances.Collect(context.Background()))
	// Output: [100 70 120 75] <nil>
}

func ExampleCount() {
	count := flux.Pipe(flux.Just("to", "be", "or", "not"), operators.Count[string]())

	fmt.Println(count.BlockLast(context.Background()))
	// Output: 4 <nil>
}

func ExampleCollectList() {
	sentence := flux.Pipe2(flux.Just("to", "be", "or", "not"),
		operators.CollectList[string](),
		operators.Map(func(words []string) string { return strings.Join(words, "-") }),
	)

	fmt.Println(sentence.Collect(context.Background()))
	// Output: [to-be-or-not] <nil>
}

func ExampleBuffer() {
	batches := flux.Pipe(flux.Range(1, 7), operators.Buffer[int](3))

	fmt.Println(batches.Collect(context.Background()))
	// Output: [[1 2 3] [4 5 6] [7]] <nil>
}

func ExampleWindow() {
	readings := flux.Just(3, 9, 4, 7, 1, 2, 8)
	peaks := flux.Pipe2(readings,
		operators.Window[int](3),
		operators.ConcatMap(operators.Reduce(0, func(peak, v int) int { return max(peak, v) })),
	)

	fmt.Println(peaks.Collect(context.Background()))
	// Output: [9 7 8] <nil>
}

func ExampleStartWith() {
	rows := flux.Just("tea,2", "milk,1")
	csv := rows.Transform(operators.StartWith("item,count"))

	fmt.Println(csv.Collect(context.Background()))
	// Output: [item,count tea,2 milk,1] <nil>
}

func ExampleConcatWith() {
	archived, recent := flux.Just("2023", "2024"), flux.Just("2025")
	years := archived.Transform(operators.ConcatWith(recent))

	fmt.Println(years.Collect(context.Background()))
	// Output: [2023 2024 2025] <nil>
}

func ExampleSwitchIfEmpty() {
	cache, database := flux.Empty[string](), flux.Just("from the database")
	found := cache.Transform(operators.SwitchIfEmpty(database))

	fmt.Println(found.Collect(context.Background()))
	// Output: [from the database] <nil>
}

func ExampleDefaultIfEmpty() {
	preferred := flux.Empty[string]()
	languages := preferred.Transform(operators.DefaultIfEmpty("en-GB"))

	fmt.Println(languages.Collect(context.Background()))
	// Output: [en-GB] <nil>
}

func ExampleRepeat() {
	rota := flux.Just("day", "night").Transform(operators.Repeat[string](2))

	fmt.Println(rota.Collect(context.Background()))
	// Output: [day night day night day night] <nil>
}

func ExampleThen() {
	migrations := flux.Just("create users", "add index").Transform(
		operators.DoOnNext(func(step string) { fmt.Println("applied:", step) }),
	)
	status := flux.Pipe(migrations, operators.Then[string](flux.Just("ready")))

	fmt.Println(status.Collect(context.Background()))
	// Output:
	// applied: create users
	// applied: add index
	// [ready] <nil>
}
