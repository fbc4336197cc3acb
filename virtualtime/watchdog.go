package virtualtime

import (
	"fmt"
	goruntime "runtime"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// lookEvery spreads the patience over several looks, so that a process that was suspended,
	// in a debugger say, uses up only one.
	lookEvery = 250 * time.Millisecond
	// busyFactor lengthens the patience while a goroutine is running, as it may be honest
	// work on a crowded machine.
	busyFactor = 4
)

// clocks is the only state that tests share, and none of them can see another's part. It is
// how Verify, which is given no context, finds the Scheduler of the Run that it is called in.
// Go has no other place for a value that belongs to a bubble.
var clocks = watchdog{byBubble: map[string]*Scheduler{}}

// A watchdog knows the open Scheduler of each bubble, and abandons any that makes no progress
// in real time. It is a timer outside all bubbles, which runs only while there is one to watch.
type watchdog struct {
	mu       sync.Mutex
	byBubble map[string]*Scheduler
	running  bool
}

func (w *watchdog) find(bubble string) *Scheduler {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.byBubble[bubble]
}

// add is called inside the bubble of s.
func (w *watchdog) add(s *Scheduler) {
	w.mu.Lock()
	wasRunning := w.running
	w.byBubble[s.bubble], w.running = s, true
	w.mu.Unlock()
	if !wasRunning {
		// Every goroutine and timer that a bubble starts is inside it, but a cleanup runs outside.
		goruntime.AddCleanup(new(*int), (*watchdog).lookLater, w)
		goruntime.GC()
	}
}

func (w *watchdog) remove(s *Scheduler) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.byBubble, s.bubble)
}

func (w *watchdog) lookLater() {
	time.AfterFunc(lookEvery, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, s := range w.byBubble {
			s.checkProgress()
		}
		if w.running = len(w.byBubble) > 0; w.running {
			w.lookLater()
		}
	})
}

func (s *Scheduler) checkProgress() {
	if progress := s.progress.Load(); progress != s.watched {
		s.watched, s.quiet = progress, 0
	} else if s.quiet += lookEvery; s.quiet >= s.cfg.patience {
		all := goroutinesIn(s.bubble)
		if (!slices.ContainsFunc(all, goroutine.running) || s.quiet/busyFactor >= s.cfg.patience) && !s.stalled.Swap(true) {
			s.abandon(s.explainStall(all))
		}
	}
}

// explainStall names the goroutines that keep the clock from moving, and says what to change.
func (s *Scheduler) explainStall(all []goroutine) error {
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
		s.quiet, s.cfg.seed, describeGoroutines(culprits), strings.Join(advice, "\n"))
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
	case strings.Contains(g.state, "durable") || g.running():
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
