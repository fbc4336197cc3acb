package virtualtime

import (
	"cmp"
	"fmt"
	"hash/fnv"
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

// A swap is a departure from the usual order: one task is held back until another has started.
type swap struct{ held, until taskID }

func formatSwaps(swaps []swap) string {
	pairs := make([]string, len(swaps))
	for i, s := range swaps {
		pairs[i] = string(s.held + ":" + s.until)
	}
	return strings.Join(pairs, ",")
}

// A turn is the start of a task while several were ready.
type turn struct {
	ID     taskID
	Task   string
	At     time.Duration
	Waited int // for how many of the turns before this one it was held back
}

// A trace records the turns of one run. That is slow, so it is only for a run that has failed before.
type trace struct {
	holds map[taskID]taskID // the swaps to make; nil to leave the order to the seed
	turns []*turn

	cause   *tracedTask // the task that is running, or else the instant
	caused  map[taskID]int
	started map[taskID]bool
	tasks   map[*env.Timer]*tracedTask
}

type tracedTask struct {
	turn
	line string // of the user's, which arranged this task or the nearest of its causes
}

func newTrace() *trace {
	return &trace{cause: &tracedTask{}, caused: map[taskID]int{}, started: map[taskID]bool{}, tasks: map[*env.Timer]*tracedTask{}}
}

// follow takes the result of formatSwaps.
func (r *trace) follow(swaps string) {
	r.holds = map[taskID]taskID{}
	for pair := range strings.SplitSeq(swaps, ",") {
		held, until, _ := strings.Cut(pair, ":")
		r.holds[taskID(held)] = taskID(until)
	}
}

// add is called by the goroutine that arranges the task of t. On a nil trace it does
// nothing, as does settle.
func (r *trace) add(t *env.Timer) {
	if r != nil {
		r.caused[r.cause.ID]++
		r.tasks[t] = &tracedTask{turn{ID: newTaskID(r.cause.ID, r.caused[r.cause.ID])}, cmp.Or(usersLine(), r.cause.line)}
	}
}

// settle says that no task is ready.
func (r *trace) settle(now time.Duration) {
	if r != nil {
		r.cause = &tracedTask{turn: turn{ID: newTaskID(now)}}
	}
}

// choose returns the index of the timer to run next, given the one that the seed has drawn.
func (r *trace) choose(ready []*env.Timer, drawn int, now time.Duration) int {
	if r.holds != nil {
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
		r.turns = append(r.turns, &task.turn)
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

// swapsIn returns swaps that make exactly these turns.
func swapsIn(turns []*turn) (swaps []swap) {
	for i, t := range turns {
		if t.Waited > 0 {
			swaps = append(swaps, swap{t.ID, turns[i-1].ID})
		}
	}
	return swaps
}

// describeSwaps names both sides of each swap in turns.
func describeSwaps(turns []*turn) string {
	var lines []string
	for i, t := range turns {
		if t.Waited > 0 {
			lines = append(lines, fmt.Sprintf("at %v, %s\n\t\tran before %s", t.At, turns[i-1].Task, t.Task))
		}
	}
	switch len(lines) {
	case 0:
		return "It fails in the usual order too, so no swap of tasks is the cause."
	case 1:
		return "It fails with 1 swap of the usual order:\n\t" + lines[0]
	}
	return fmt.Sprintf("It fails with %d swaps of the usual order:\n\t%s", len(lines), strings.Join(lines, "\n\t"))
}
