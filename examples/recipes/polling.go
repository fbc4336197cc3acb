package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
)

// whenReady polls until the status is "ready", and fails with flux.ErrTimeout if that
// takes longer than limit. The pause between polls doubles, from 10 ms up to 640 ms.
func whenReady(status func(context.Context) (string, error), limit time.Duration) flux.Flux[string] {
	backOff := operators.DelayUntil(func(round int) flux.Flux[int] {
		return flux.Delay(10 * time.Millisecond << min(round, 6))
	})
	return flux.Go(status).Transform(
		operators.Filter(func(status string) bool { return status == "ready" }),
		operators.RepeatWhenEmpty[string](backOff),
		operators.Timeout[string](limit),
	)
}

func showPolling(ctx context.Context, out io.Writer) error {
	statuses := []string{"queued", "starting", "starting", "ready"}
	return whenReady(func(context.Context) (status string, _ error) {
		status, statuses = statuses[0], statuses[1:]
		fmt.Fprintln(out, status)
		return status, nil
	}, time.Minute).ForEach(ctx, func(string) error { return nil })
}
