package gate

import (
	"sync"
	"sync/atomic"
)

// A turn makes publishers go through the stages one after another. Without it, those
// that come together queue their events for another goroutine to deliver, which takes
// twice the time.
//
// It is the one lock that is held across stages, and it guards nothing: the gate is
// correct without it. So anyone may end the current turn, and whoever is about to call
// the user's logger does, as that may block, or call Emit.
type turn struct {
	mu    sync.Mutex
	taken atomic.Bool
}

func (t *turn) take() {
	t.mu.Lock()
	t.taken.Store(true)
}

func (t *turn) end() {
	if t.taken.Load() && t.taken.CompareAndSwap(true, false) {
		t.mu.Unlock()
	}
}
