package virtualtime

import (
	"fmt"
	"os"
	goruntime "runtime"
	"runtime/debug"
	"time"

	"github.com/sluice/sluice/internal/env"
)

// A goal says how long the test's goroutine waits for tasks to run. Even once it is
// met, the current instant is finished, so that the test finds a settled state.
type goal struct {
	until time.Duration
	met   func() bool // nil when only the time matters
	limits

	since     time.Duration // when the wait began
	instant   time.Duration // when the last task was due
	spent     int
	reached   bool // met has reported true, and is not asked again
	exhausted bool
}

// drive waits until g is finished. If a task panics or calls runtime.Goexit, so does drive.
func (s *Scheduler) drive(g *goal) {
	g.limits, g.since = g.or(s.cfg.limits), s.Elapsed()
	if s.whyHalted() != nil {
		return
	}
	if !s.goal.CompareAndSwap(nil, g) {
		panic("virtualtime: only the test's goroutine may move the clock; in any other, use scheduler.Sleep")
	}
	s.notify() // This is not progress, or else a test could poll for ever.
	select {
	case <-s.finished:
	case <-s.stopped:
	}
	if exit := s.exit.Swap(nil); exit != nil {
		exit.repeat()
	}
}

// cutShort reports whether g was finished although there was more to run, or more time to pass.
func (s *Scheduler) cutShort(g *goal) bool {
	return g.exhausted || s.driver.end < g.until && g.until < env.Never
}

// An exit is a panic or a runtime.Goexit, on its way from another goroutine to the test's.
// That is where t.Fatal must end up, and where a panic can be told apart by test and by seed.
type exit struct{ panicked any }

// catchExit calls fn. If fn panics or ends the goroutine, it calls exited.
func catchExit(fn func(), exited func(*exit)) {
	returned := false
	defer func() {
		if !returned {
			e := &exit{recover()}
			if e.panicked != nil { // Repeating it loses this stack.
				fmt.Fprintf(os.Stderr, "virtualtime: passing on %q from %s\n", fmt.Sprint(e.panicked), debug.Stack())
			}
			exited(e)
		}
	}()
	fn()
	returned = true
}

func (e *exit) repeat() {
	if e.panicked != nil {
		panic(e.panicked)
	}
	goruntime.Goexit()
}
