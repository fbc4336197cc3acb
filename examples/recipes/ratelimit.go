package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
)

// callLimited calls get for each id, with at most four calls running and at most n begun
// in any period. The results keep the order of the ids.
func callLimited[T any](ids flux.Flux[int], n int, period time.Duration, get func(context.Context, int) (T, error)) flux.Flux[T] {
	return flux.Pipe2(ids,
		operators.RateLimit[int](n, period),
		operators.FlatMapSequential(func(id int) flux.Flux[T] {
			return flux.Go(func(ctx context.Context) (T, error) { return get(ctx, id) })
		}, operators.Concurrency(4)),
	)
}

func showRateLimit(ctx context.Context, out io.Writer) error {
	const period = 100 * time.Millisecond
	start := scheduler.Now(ctx)
	return callLimited(flux.Range(1, 5), 2, period, func(ctx context.Context, id int) (string, error) {
		return fmt.Sprint("call ", id, " at ", scheduler.Since(ctx, start).Truncate(period)), nil
	}).ForEach(ctx, func(line string) error {
		_, err := fmt.Fprintln(out, line)
		return err
	})
}
