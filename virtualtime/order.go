package virtualtime

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/env"
)

// An order chooses among the tasks that are ready at one instant.
//
// Each gets a random priority, and the highest runs. An even seed draws them all again
// for each choice, which mixes short chains of tasks well. An odd seed lets a task keep
// its priority, so that an unlucky one waits out a long chain, as on a busy machine.
type order struct {
	seed       uint64
	random     *rand.Rand
	instant    time.Duration
	priorities map[*env.Timer]uint64
	departed   bool // from the usual order, which is that of arrival
}

func newOrder(seed uint64) *order {
	return &order{seed: seed, random: newRandom(seed, orderStream), priorities: map[*env.Timer]uint64{}}
}

// choose returns the index of the timer to run next.
func (o *order) choose(ready []*env.Timer, now time.Duration) (best int) {
	if now != o.instant || o.seed%2 == 0 {
		o.instant = now
		clear(o.priorities)
	}
	for i, t := range ready {
		if len(ready) > 1 && o.seed != 0 && o.priority(t) > o.priority(ready[best]) {
			best, o.departed = i, true
		}
	}
	delete(o.priorities, ready[best])
	return best
}

func (o *order) priority(t *env.Timer) uint64 {
	if _, drawn := o.priorities[t]; !drawn {
		o.priorities[t] = o.random.Uint64()
	}
	return o.priorities[t]
}

// runnable keeps what could be next in real time: the first timer of each pipeline,
// and all of lane 0, which is tasks that have a goroutine of their own.
func runnable(due []*env.Timer) []*env.Timer {
	sortTimers(due)
	taken := map[uint16]bool{}
	return slices.DeleteFunc(due, func(t *env.Timer) bool {
		behind := taken[t.Lane]
		taken[t.Lane] = t.Lane != 0
		return behind
	})
}
