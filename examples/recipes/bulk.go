package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
)

// writeInBulk writes the lines in order, in batches of at most maxBytes. A batch that is
// not full goes after a second. A write that fails is tried three more times.
func writeInBulk(ctx context.Context, lines flux.Flux[string], maxBytes int, write func(context.Context, []string) error) error {
	return flux.Pipe2(lines,
		operators.BufferWeighted(maxBytes, time.Second, func(line string) int { return len(line) }),
		operators.ConcatMap(func(batch []string) flux.Flux[int] {
			written := flux.Go(func(ctx context.Context) (int, error) { return len(batch), write(ctx, batch) })
			return written.Transform(operators.RetryWhen[int](operators.Backoff(3, 100*time.Millisecond)))
		}),
	).ForEach(ctx, func(int) error { return nil })
}

func showBulk(ctx context.Context, out io.Writer) error {
	lines := flux.Just("one", "two", "three", "far too long for a batch", "four", "five")
	return writeInBulk(ctx, lines, 10, func(_ context.Context, batch []string) error {
		_, err := fmt.Fprintf(out, "%q\n", batch)
		return err
	})
}
