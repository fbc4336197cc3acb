package operators_test

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
)

func ExampleCheckpoint() {
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()

	_, err := flux.Range(1, 10).Transform(
		operators.Checkpoint[int]("orders"),
		operators.ConcatMap(func(int) flux.Flux[int] { return flux.Never[int]() }),
		operators.Checkpoint[int]("shipped"),
	).Collect(ctx)
	fmt.Println(err)
	// Output:
	// context deadline exceeded
	// 	checkpoint "shipped": requested without limit, received 0
	// 	checkpoint "orders": requested 1, received 1
}
