package env

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHeapFiresByDueTimeAndThenArrival(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	timers := make([]Timer, 100)
	var h Heap
	var model []*Timer // in order of arrival
	withdraw := func(timer *Timer) bool {
		before := len(model)
		model = slices.DeleteFunc(model, func(other *Timer) bool { return other == timer })
		return len(model) < before
	}
	var now time.Duration
	for range 20_000 {
		switch timer := &timers[random.IntN(len(timers))]; random.IntN(8) {
		case 0:
			require.Equal(t, withdraw(timer), h.Remove(timer))
		case 1, 2:
			if len(model) == 0 {
				require.Nil(t, h.First(Never))
				continue
			}
			want := slices.MinFunc(model, func(a, b *Timer) int { return cmp.Compare(a.Due(), b.Due()) })
			now = want.Due()
			require.LessOrEqual(t, h.Earliest(), now)
			require.Contains(t, h.DueBy(now), want)
			require.Nil(t, h.First(now-1))
			require.Same(t, want, h.First(now))
			h.Remove(want)
			withdraw(want)
		default:
			delay := []time.Duration{20, 200, time.Duration(random.IntN(30))}[random.IntN(3)]
			require.Equal(t, withdraw(timer), h.Set(timer, now+delay))
			model = append(model, timer)
		}
		require.Equal(t, len(model), h.Len())
	}
}

func TestLaterSaturates(t *testing.T) {
	assert.Equal(t, time.Duration(5), Later(2, 3))
	assert.Equal(t, time.Duration(2), Later(2, -3))
	assert.Equal(t, Never, Later(2, Never-1))
}
