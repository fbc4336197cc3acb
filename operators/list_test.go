package operators_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	ops "github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/sink"
)

func panicOn(bad, v int) int {
	if v == bad {
		panic(v)
	}
	return v
}

func TestAPanicIsTheSameOverAListAndOverASink(t *testing.T) {
	values := []int{1, 2, 3, 4, 5, 6}
	filled := func() flux.Flux[int] {
		s := sink.NewUnicast[int](len(values))
		for _, v := range values {
			require.NoError(t, s.TryEmit(v))
		}
		s.Complete()
		return s.Flux()
	}
	stages := flux.Compose(
		ops.Map(func(v int) int { return panicOn(2, v) }),
		ops.Filter(func(v int) bool { return panicOn(3, v) != 1 }),
		ops.Reduce(0, func(sum, v int) int { return sum + panicOn(6, v) }),
	)
	for name, source := range map[string]func() flux.Flux[int]{
		"Range":     func() flux.Flux[int] { return flux.Range(1, len(values)) },
		"FromSlice": func() flux.Flux[int] { return flux.FromSlice(values) },
		"a sink":    filled,
	} {
		var skipped []any
		sum, err := source().Transform(stages, ops.OnErrorContinue[int](func(_ error, v any) { skipped = append(skipped, v) })).BlockLast(t.Context())
		require.NoError(t, err, name)
		assert.Equal(t, 4+5, sum, name)
		assert.Equal(t, []any{2, 3, 6}, skipped, name)

		_, err = source().Transform(stages).BlockLast(t.Context())
		var panicked *flux.PanicError
		require.ErrorAs(t, err, &panicked, name)
		assert.Equal(t, 2, panicked.Value, name)
		assert.Contains(t, string(panicked.Stack), "panicOn", name)
	}
}
