package container

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAQueueKeepsItsOrderAndDoesNotGrowWhileItNeverEmpties(t *testing.T) {
	var q Queue[int]
	q.Push(0)
	for n := range 10_000 {
		q.Push(n + 1)
		require.Equal(t, n, q.Pop())
	}
	assert.Equal(t, 1, q.Len())
	assert.Less(t, cap(q.items), 4*shrinkAbove)
}

type number struct {
	Position
	value int
}

func (n *number) Before(other *number) bool { return n.value < other.value }

func TestAHeapFollowsItemsThatChangeOrLeave(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var h Heap[*number]
	numbers := make([]number, 1000)
	for range 2 {
		for i := range numbers {
			numbers[i].value = random.Int()
			h.Put(&numbers[i])
		}
	}
	require.Len(t, h, len(numbers))
	assert.True(t, h.Remove(&numbers[7]))
	assert.False(t, h.Remove(&numbers[7]))
	for last := 0; len(h) > 0; h.Remove(h[0]) {
		require.LessOrEqual(t, last, h[0].value)
		last = h[0].value
	}
	assert.Zero(t, cap(h))
}
