package queue

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestQueueBehavesAsASlice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var q Queue[int]
	var model []int
	for step := range 20_000 {
		growing := step/2000%2 == 0
		switch n := random.IntN(10); {
		case len(model) == 0, growing && n < 8, n < 2:
			q.Push(step)
			model = append(model, step)
		case n == 9:
			require.Equal(t, model[len(model)-1], q.PopNewest())
			model = model[:len(model)-1]
		default:
			require.Equal(t, model[0], q.Peek())
			require.Equal(t, model[0], q.Pop())
			model = model[1:]
		}
		require.Equal(t, len(model), q.Len())
		if step%500 == 0 && len(model) > 0 {
			require.Equal(t, model, q.Slice())
		}
	}
}

func TestALargeBacklogsMemoryIsGivenBack(t *testing.T) {
	var q Queue[int]
	for i := range 4 * keptRing {
		q.Push(i)
	}
	taken := q.Take()
	assert.Zero(t, q)
	for taken.Len() > 0 {
		taken.Pop()
	}
	assert.Zero(t, taken)
}
