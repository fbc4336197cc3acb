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

// hedged asks the first replica, and one more each time that patience runs out. The
// first answer wins, and the other calls are cancelled. It fails only if they all do.
func hedged[T any](patience time.Duration, replicas ...func(context.Context) (T, error)) flux.Flux[T] {
	calls := make([]flux.Flux[T], len(replicas))
	for i, replica := range replicas {
		calls[i] = flux.Go(replica).Transform(operators.DelaySubscription[T](time.Duration(i) * patience))
	}
	return flux.FirstWithValue(calls...)
}

func showHedge(ctx context.Context, out io.Writer) error {
	replica := func(name string, latency time.Duration) func(context.Context) (string, error) {
		return func(ctx context.Context) (string, error) {
			fmt.Fprintln(out, "asking", name)
			return name, scheduler.Sleep(ctx, latency)
		}
	}
	winner, err := hedged(100*time.Millisecond,
		replica("stuck", time.Hour), replica("healthy", 10*time.Millisecond), replica("spare", 0),
	).BlockLast(ctx)
	fmt.Fprintln(out, "answer from", winner)
	return err
}
