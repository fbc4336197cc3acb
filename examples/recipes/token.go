package main

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
)

// cachedToken logs in once for all the callers that are waiting, and gives that token
// to later ones until ttl has passed. A failure is not kept, so the next caller tries again.
func cachedToken(login func(context.Context) (string, error), ttl time.Duration) flux.Flux[string] {
	return flux.Go(login).Transform(
		operators.Timeout[string](5*time.Second),
		operators.Cache[string](ttl),
	)
}

func showToken(ctx context.Context, out io.Writer) error {
	var logins atomic.Int32
	token := cachedToken(func(ctx context.Context) (string, error) {
		return fmt.Sprint("token-", logins.Add(1)), scheduler.Sleep(ctx, 20*time.Millisecond)
	}, 100*time.Millisecond)

	afterExpiry := token.Transform(operators.DelaySubscription[string](200 * time.Millisecond))
	tokens, err := flux.Merge(token, token, token, afterExpiry).Collect(ctx)
	fmt.Fprintln(out, tokens)
	return err
}
