package virtualtime

import (
	"fmt"
	goruntime "runtime"
	"slices"
	"strings"
	"sync"
	"time"
)

// lookEvery spreads the patience over several looks, so that a process that was suspended,
// in a debugger say, uses up only one.
const lookEvery = 250 * time.Millisecond

// clocks is the only state that tests share, and none of them can see another's part. It is
// how Verify, which is given no context, finds the Scheduler of the Run that it is called in.
var clocks watchdog //nolint:gochecknoglobals // Go has no other place for a value that belongs to a bubble.

// A watchdog knows the open Scheduler of each bubble, and abandons any that makes no progress
// in real time. It is a timer outside all bubbles, which runs only while there is one to watch.
type watchdog struct {
	mu       sync.Mutex
	byBubble map[string]*watched
	running  bool
	used     bool // since the last look
}

type watched struct {
	*Scheduler
	seen      int64
	stalled   stopwatch
	abandoned bool
}

func (w *watchdog) find(bubble string) *Scheduler {
	w.mu.Lock()
	defer w.mu.Unlock()
	if found := w.byBubble[bubble]; found != nil {
		return found.Scheduler
	}
	return nil
}

// add is called inside the bubble of s.
func (w *watchdog) add(s *Scheduler) {
	w.mu.Lock()
	if w.byBubble == nil {
		w.byBubble = map[string]*watched{}
	}
	w.byBubble[s.bubble] = &watched{Scheduler: s}
	w.mu.Unlock()
	if w.needsStart() {
		// Every goroutine and timer that a bubble starts is inside it, but a cleanup runs outside.
		goruntime.AddCleanup(new(*int), (*watchdog).lookLater, w)
		goruntime.GC()
	}
}

// watchFromOutside is called outside any bubble, and spares add its garbage collection.
func (w *watchdog) watchFromOutside() {
	if w.needsStart() {
		w.lookLater()
	}
}

func (w *watchdog) needsStart() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	wasRunning := w.running
	w.running, w.used = true, true
	return !wasRunning
}

func (w *watchdog) remove(s *Scheduler) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.byBubble, s.bubble)
}

func (w *watchdog) lookLater() { time.AfterFunc(lookEvery, w.look) }

func (w *watchdog) look() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range w.byBubble {
		if progress := c.progress.Load(); progress != c.seen {
			c.seen, c.stalled = progress, stopwatch{}
		} else if !c.abandoned && c.stalled.read(2*lookEvery) >= c.cfg.patience {
			c.abandoned = true
			c.abandon(c.explainStall())
		}
	}
	if w.running, w.used = w.used || len(w.byBubble) > 0, false; w.running {
		w.lookLater()
	}
}

// explainStall names the goroutines that keep the clock from moving, and says what to change.
func (s *Scheduler) explainStall() error {
	all := goroutinesIn(s.bubble)
	culprits := slices.DeleteFunc(slices.Clone(all), func(g goroutine) bool { return strings.Contains(g.state, "durable") })
	if len(culprits) == 0 {
		culprits = all
	}
	var advice []string
	for _, g := range culprits {
		if text := g.advice(); !slices.Contains(advice, text) {
			advice = append(advice, text)
		}
	}
	err := fmt.Errorf("virtualtime: no progress for %v of real time, with seed %d%s\n%s",
		s.cfg.patience, s.cfg.seed, describeGoroutines(culprits), strings.Join(advice, "\n"))
	if slices.Contains(advice, adviceOnParallel) {
		panic(err) // Package testing is itself halfway through a call, so no test can end in good order.
	}
	return err
}

const adviceOnParallel = "Call t.Parallel and t.Run before virtualtime.Run, and not inside it."

func (g goroutine) advice() string {
	switch {
	case strings.Contains(g.stack, "testing.(*T).Parallel("):
		return adviceOnParallel
	case strings.Contains(g.state, "durable") || strings.HasPrefix(g.state, "run"):
		return "If the work is endless, end it. If it is only long, raise the TaskBudget of Run."
	case strings.Contains(g.state, "Mutex"):
		return "The clock cannot move while a goroutine waits for a mutex. " +
			"Unlock it before sleeping or waiting, or use a channel of capacity one as the lock."
	case strings.HasPrefix(g.state, "IO wait") || strings.HasPrefix(g.state, "syscall"):
		return "The clock cannot move while a goroutine waits for a socket or a file. Use net.Pipe, or call the http.Handler " +
			"directly. For an httptest.Server, start it before Run and turn off its client's keep-alives."
	}
	return "The clock cannot move while a goroutine waits for something from outside the bubble. " +
		"Make channels and WaitGroups inside Run, and use the context that Run gives in place of t.Context()."
}
