package virtualtime

import (
	"sync"
	"time"
)

// checksPerPatience spreads the patience over several looks, so that a process that
// was suspended, in a debugger say, uses up only one.
const checksPerPatience = 10

// watchProgress calls stalled, on another goroutine, if progress stays the same for
// patience of real time.
func watchProgress(patience time.Duration, progress func() int, stalled func()) (stop func()) {
	var (
		mu      sync.Mutex
		timer   *time.Timer
		stopped bool
		idle    int
	)
	period, last := patience/checksPerPatience, progress()
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(period, func() {
		mu.Lock()
		defer mu.Unlock()
		if now := progress(); now != last {
			last, idle = now, 0
		} else {
			idle++
		}
		switch {
		case stopped:
		case idle < checksPerPatience:
			timer.Reset(period)
		default:
			stalled()
		}
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		stopped = true
		timer.Stop()
	}
}
