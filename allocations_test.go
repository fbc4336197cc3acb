package sluice_test

import (
	"context"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

func TestAllocationsPerElement(t *testing.T) {
	const elements = 50_000
	sum := operators.Reduce(0, func(a, b int) int { return a + b })
	for name, c := range map[string]struct {
		op   flux.Operator[int, int]
		want float64
	}{
		"Map and Filter": {flux.Compose(
			operators.Map(func(n int) int { return 3 * n }), operators.Filter(func(n int) bool { return n%2 == 0 })), 0},
		"FlatMap": {operators.FlatMap(func(n int) flux.Flux[int] { return flux.Just(n, n+1) }), 1},
		"GroupBy": {func(source flux.Flux[int]) flux.Flux[int] {
			return flux.Pipe2(source, operators.GroupBy(func(n int) int { return n % 10 }),
				operators.FlatMap(operators.Grouped[int, int].Flux))
		}, 0},
		"PublishOn":     {operators.PublishOn[int](scheduler.NewBounded(1)), 0},
		"SampleTimeout": {operators.SampleTimeout[int](1000 * ms), 0},
	} {
		allocations := testing.AllocsPerRun(1, func() {
			_, err := flux.Range(0, elements).Transform(c.op, sum).BlockLast(t.Context())
			require.NoError(t, err)
		})
		assert.InDelta(t, c.want, allocations/elements, 0.02, name)
	}
}

func TestASupersededEventAllocatesNothing(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		h, err := handler.New(ctx, handler.Config[event]{
			PartitionKey: func(e event) string { return e.partition },
			DebounceKey:  func(e event) string { return e.key },
			Handle:       func(context.Context, event) error { return nil },
			Logger:       slog.New(slog.DiscardHandler),
		})
		require.NoError(t, err)
		require.NoError(t, h.Emit(ctx, e1))
		vt.Advance(0)
		// The average is rounded down, which allows for the race detector making sync.Pool forget a quarter.
		assert.Zero(t, testing.AllocsPerRun(1000, func() { err = h.Emit(ctx, e1) }))
		require.NoError(t, err)
		require.NoError(t, h.Shutdown(ctx))
	})
}
