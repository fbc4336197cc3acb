package virtualtime

import (
	"fmt"
	"runtime/debug"
	"sync"
	"testing"
	"time"
)

// checksPerPatience spreads the patience over several looks, so that a process that
// was suspended, in a debugger say, uses up only one.
const checksPerPatience = 10

// A watchdog guards against what no count of tasks can see: one task that never
// returns, such as a Count of an endless source.
type watchdog struct {
	t        testing.TB
	progress func() int
	fail     func(error)
	cancel   func() // runs the user's code, which the stuck task may block in turn
}

// watch fails and cancels if progress stays the same for the patience, in real time. If
// even that does not end the task, it panics, as a test that hangs would never print why.
//
// In a synctest bubble, without InBubble, its timer is on the bubble's clock. That says
// nothing about real time, so there it allows a task the horizon.
func (w *watchdog) watch(cfg *config) (stop func()) {
	var (
		mu        sync.Mutex
		timer     *time.Timer
		stopped   bool
		cancelled chan struct{} // nil until a stall, and closed once cancel has returned
		stalled   stopwatch
	)
	patience, afterCancel, why := cfg.patience, max(cfg.patience, defaultPatience), stalledInRealTime
	if !isRealTime(time.Now()) {
		patience, afterCancel, why = cfg.horizon, cfg.horizon, stalledInBubble
	}
	limit, last := patience, w.progress()
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(limit/checksPerPatience, func() {
		mu.Lock()
		defer mu.Unlock()
		if stopped {
			return
		}
		if now := w.progress(); now != last {
			last, stalled = now, stopwatch{}
		} else if stalled.read(limit/checksPerPatience) >= limit {
			if cancelled != nil {
				debug.SetTraceback("all") // The stack that matters is the task's.
				panic(fmt.Errorf("virtualtime: %s, seed %d: cancelling did not end %w", w.t.Name(), cfg.seed, why(patience)))
			}
			w.fail(why(patience))
			cancelled, stalled, limit = make(chan struct{}), stopwatch{}, afterCancel
			go func() {
				defer close(cancelled)
				w.cancel()
			}()
		}
		timer.Reset(limit / checksPerPatience)
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		if done := cancelled; done != nil { // The cancel must not outlive the test, nor hang unwatched.
			mu.Unlock()
			<-done
			mu.Lock()
		}
		stopped = true
		timer.Stop()
	}
}

func stalledInRealTime(patience time.Duration) error {
	return fmt.Errorf("a task that ran for %v of real time; it is endless, needs a larger TaskBudget, "+
		"or blocks outside virtual time, as <-ctx.Done() does unless the test uses InBubble", patience)
}

func stalledInBubble(horizon time.Duration) error {
	return fmt.Errorf("a task that ran for %v on the clock of a synctest bubble; "+
		"to make that the virtual clock, give the option virtualtime.InBubble", horizon)
}
