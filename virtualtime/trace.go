package virtualtime

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/env"
)

// A taskID is made from the ID of the task that caused this one, and so it stays the same
// when unrelated tasks change places.
type taskID string

func newTaskID(from ...any) taskID {
	hash := fnv.New32a()
	fmt.Fprintln(hash, from...)
	return taskID(fmt.Sprintf("%08x", hash.Sum32()))
}

// A turn is the start of a task.
type turn struct {
	ID     taskID
	Task   string
	At     time.Duration
	Waited int    // for how many of the turns before this one it was held back
	line   string // of the user's, which arranged this task or the nearest of its causes
}

// A swap is a departure from the usual order: one task is held back until another has started.
type swap struct{ held, until turn }

// swapsIn returns swaps that make exactly these turns.
func swapsIn(turns []*turn) (swaps []swap) {
	for i, t := range turns {
		if t.Waited > 0 {
			swaps = append(swaps, swap{*t, *turns[i-1]})
		}
	}
	return swaps
}

// swapsSetting is the environment variable that makes a run have these swaps.
func swapsSetting(swaps []swap) string {
	pairs := make([]string, len(swaps))
	for i, s := range swaps {
		pairs[i] = string(s.held.ID + ":" + s.until.ID)
	}
	return swapsVariable + "=" + strings.Join(pairs, ",")
}

// describeSwaps names both sides of each.
func describeSwaps(swaps []swap) string {
	text := fmt.Sprintf("It fails with %d swaps of the usual order:", len(swaps))
	switch len(swaps) {
	case 0:
		text = "It fails in the usual order too, so no swap of tasks is the cause."
	case 1:
		text = "It fails with 1 swap of the usual order:"
	}
	for _, s := range swaps {
		text += fmt.Sprintf("\n\tat %v, %s\n\t\tran before %s", s.held.At, s.until.Task, s.held.Task)
	}
	return text
}

// A trace records the turns of one run. That is slow, so it is only for a run that has failed before.
type trace struct {
	holds map[taskID]taskID // the swaps to make; empty to leave the order to the seed
	turns []*turn           // only those that had a rival

	cause   *turn // the task that is running, or else the instant
	caused  map[taskID]int
	started map[taskID]bool
	tasks   map[*env.Timer]*turn
}

// newTrace returns nil unless the environment asks for a trace.
func newTrace() *trace {
	swaps, follow := os.LookupEnv(swapsVariable)
	if !follow && os.Getenv(tryVariable) == "" {
		return nil
	}
	r := &trace{
		holds: map[taskID]taskID{}, cause: &turn{},
		caused: map[taskID]int{}, started: map[taskID]bool{}, tasks: map[*env.Timer]*turn{},
	}
	// A setting with no swaps gives one entry that matches no task, and so the usual order.
	for pair := range strings.SplitSeq(swaps, ",") {
		if held, until, _ := strings.Cut(pair, ":"); follow {
			r.holds[taskID(held)] = taskID(until)
		}
	}
	return r
}

// add is called by the goroutine that arranges the task of t. On a nil trace it does
// nothing, as does settle.
func (r *trace) add(t *env.Timer) {
	if r != nil {
		r.caused[r.cause.ID]++
		r.tasks[t] = &turn{ID: newTaskID(r.cause.ID, r.caused[r.cause.ID]), line: cmp.Or(usersLine(), r.cause.line)}
	}
}

// settle says that no task is ready.
func (r *trace) settle(now time.Duration) {
	if r != nil {
		r.cause = &turn{ID: newTaskID(now)}
	}
}

// choose returns the index of the timer to run next, given the one that the seed has drawn.
func (r *trace) choose(ready []*env.Timer, drawn int, now time.Duration) int {
	if len(r.holds) > 0 {
		drawn = max(0, slices.IndexFunc(ready, func(t *env.Timer) bool {
			until, held := r.holds[r.tasks[t].ID]
			return !held || r.started[until]
		}))
	}
	task := r.tasks[ready[drawn]]
	for i, t := range ready {
		if other := r.tasks[t]; i < drawn || i > drawn && other.Waited > 0 {
			other.Waited++
		}
	}
	task.Task, task.At = describe(ready[drawn].Task), now
	if task.line != "" && !strings.Contains(task.Task, ".go:") {
		task.Task += " (from " + task.line + ")"
	}
	if len(ready) > 1 || task.Waited > 0 {
		r.turns = append(r.turns, task)
	}
	r.cause, r.started[task.ID] = task, true
	return drawn
}

func (r runtime) Calling(fn env.Func) {
	if r.trace != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.trace.cause.Task = "a call (" + shortPosition(startOf(fn)) + ")"
	}
}
