package virtualtime

import (
	"fmt"
	"sync"
	"time"
)

// checksPerPatience spreads the patience over several looks, so that a process that
// was suspended, in a debugger say, uses up only one.
const checksPerPatience = 10

// A watchdog guards against what no count of tasks can see: one task that never
// returns, such as a Count of an endless source.
type watchdog struct {
	progress func() int
	abort    func(error) // cancels what it can, from another goroutine
}

// watch aborts if progress stays the same for patience of real time. If even that
// does not end the task, it panics, as a test that hangs would never print why.
func (w *watchdog) watch(patience time.Duration) (stop func()) {
	var (
		mu      sync.Mutex
		timer   *time.Timer
		stopped bool
		aborted bool
		idle    int
	)
	period, last := patience/checksPerPatience, w.progress()
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(period, func() {
		mu.Lock()
		defer mu.Unlock()
		if stopped {
			return
		}
		if now := w.progress(); now != last {
			last, idle = now, 0
		} else if idle++; idle == checksPerPatience {
			if aborted {
				panic(fmt.Errorf("virtualtime: cancelling did not end %w", stalled(patience)))
			}
			w.abort(stalled(patience))
			aborted, idle, period = true, 0, max(patience, defaultPatience)/checksPerPatience
		}
		timer.Reset(period)
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		stopped = true
		timer.Stop()
	}
}

func stalled(patience time.Duration) error {
	return fmt.Errorf("a task that ran for %v of real time without a signal; it is endless, needs a larger "+
		"TaskBudget, or blocks outside virtual time, as <-ctx.Done() does where scheduler.Sleep would not", patience)
}
