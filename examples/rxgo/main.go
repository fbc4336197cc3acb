// Rxgo moves the middle stage of an RxGo pipeline to Sluice, and leaves the stages
// on either side as they were.
//
//	go run ./examples/rxgo
package main

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/reactivex/rxgo/v2"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/flux/rxbridge"
	"github.com/sluice/sluice/operators"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel() // It releases the Flux if RxGo stops reading early.

	batches := flux.Pipe2(rxbridge.FromObservable[string](orders),
		operators.Map(strings.ToUpper),
		operators.Buffer[string](2),
	)

	for item := range rxbridge.ToObservable(ctx, batches).Map(describe).Observe() {
		if item.Error() {
			return item.E
		}
		fmt.Println(item.V)
	}
	return nil
}

// orders is the RxGo stage before ours.
func orders() rxgo.Observable {
	return rxgo.Just("tea", "", "milk", "bread", "", "jam", "eggs")().
		Filter(func(order any) bool { return order != "" })
}

// describe is the RxGo stage after ours.
func describe(_ context.Context, batch any) (any, error) {
	return fmt.Sprint("ship ", batch), nil
}
