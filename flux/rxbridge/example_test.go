package rxbridge_test

import (
	"context"
	"fmt"

	"github.com/reactivex/rxgo/v2"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/flux/rxbridge"
)

func ExampleFromObservable() {
	numbers := rxbridge.FromObservable[int](func() rxgo.Observable {
		return rxgo.Just(1, 2, "three")()
	})
	fmt.Println(numbers.Collect(context.Background()))
	// Output: [1 2] rxbridge.FromObservable: got an item of type string, want int
}

func ExampleToObservable() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel() // Take stops reading without saying so.

	fmt.Println(rxbridge.ToObservable(ctx, flux.Range(1, 100)).Take(3).ToSlice(0))
	// Output: [1 2 3] <nil>
}
