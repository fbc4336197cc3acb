package virtualtime

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/queue"
)

// shownChoices is how many of its last choices a failed run lists.
const shownChoices = 40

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

	made   int
	recent queue.Queue[choice]
}

type choice struct {
	at           time.Duration
	task         env.Task
	place, among int // in order of arrival
}

func newOrder(seed uint64) *order {
	return &order{seed: seed, random: newRandom(seed, orderStream), priorities: map[*env.Timer]uint64{}}
}

// choose returns the timer to run next, out of all those that are due at now.
func (o *order) choose(due []*env.Timer, now time.Duration) *env.Timer {
	ready := runnable(due)
	if now != o.instant || o.seed%2 == 0 {
		o.instant = now
		clear(o.priorities)
	}
	best := 0
	if len(ready) > 1 {
		for i, t := range ready {
			if o.seed != 0 && o.priority(t) > o.priority(ready[best]) {
				best = i
			}
		}
		if o.made++; o.recent.Len() == shownChoices {
			o.recent.Pop()
		}
		o.recent.Push(choice{now, unwrap(ready[best].Task), best + 1, len(ready)})
	}
	delete(o.priorities, ready[best])
	return ready[best]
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

// report lists the last choices, and uses them up.
func (o *order) report() string {
	if o.made == 0 {
		return "No two tasks were ready at once, so their order is not the cause."
	}
	var text strings.Builder
	text.WriteString("The order, wherever several tasks were ready (1 of n is the one that came first):")
	if earlier := o.made - o.recent.Len(); earlier > 0 {
		fmt.Fprintf(&text, "\n\t(%d earlier choices)", earlier)
	}
	for o.recent.Len() > 0 {
		c := o.recent.Pop()
		fmt.Fprintf(&text, "\n\tat %v, %d of %d: %s", c.at, c.place, c.among, describe(c.task))
	}
	return text.String()
}
