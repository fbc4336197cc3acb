package env

import (
	"context"
	"math/rand/v2"
	"runtime"
	"sync"
	"time"

	"github.com/benbjohnson/clock"
)

// system is the runtime of a context that names none. It has no state.
var system = Real(clock.New())

// Real returns the runtime that uses goroutines and tells the time by c.
func Real(c clock.Clock) Runtime { return realRuntime{c} }

type realRuntime struct{ clock.Clock }

func (r realRuntime) NewTimers() Timers {
	return &realTimers{clock: r.Clock, origin: r.Now(), alarmDue: Never}
}

func (realRuntime) Submit(p *Pool, task Task, refusable bool) bool { return p.submit(task, refusable) }

func (realRuntime) Await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
	case <-ctx.Done():
		if !Closed(done) {
			return context.Cause(ctx)
		}
	}
	return nil
}

func (realRuntime) Watch(ctx context.Context, fn func()) func() bool {
	return context.AfterFunc(ctx, fn)
}

func (realRuntime) Cores() int { return runtime.GOMAXPROCS(0) }

func (realRuntime) Random() float64 { return rand.Float64() } //nolint:gosec // Jitter is no secret.

// realTimers share one alarm on the clock. An alarm each would fire out of
// order, and start a goroutine for every timer in a burst.
type realTimers struct {
	clock  clock.Clock
	origin time.Time

	mu       sync.Mutex
	heap     Heap
	alarm    *clock.Timer
	alarmDue time.Duration
	firing   bool   // a goroutine is running the timers, and will set the alarm
	turn     uint64 // which one
}

func (r *realTimers) Origin() time.Time { return r.origin }

func (r *realTimers) Elapsed() time.Duration { return r.clock.Since(r.origin) }

func (r *realTimers) Set(t *Timer, due time.Duration) bool {
	r.mu.Lock()
	pending := r.heap.Set(t, due)
	if due < r.alarmDue && !r.firing {
		r.setAlarm()
	}
	r.mu.Unlock()
	return pending
}

func (r *realTimers) Stop(t *Timer) bool {
	r.mu.Lock()
	pending := r.heap.Remove(t)
	if r.heap.Len() == 0 && r.alarmDue != Never {
		r.setAlarm()
	}
	r.mu.Unlock()
	return pending
}

func (r *realTimers) Pending(t *Timer) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.heap.Has(t)
}

func (r *realTimers) HandOff() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.firing {
		r.firing = false
		r.turn++
		r.setAlarm()
	}
}

func (r *realTimers) fire() {
	r.mu.Lock()
	if r.firing {
		r.mu.Unlock()
		return
	}
	r.firing = true
	now := r.Elapsed()
	for turn := r.turn; turn == r.turn; {
		t := r.heap.First(now)
		if t == nil {
			now = r.Elapsed()
			t = r.heap.First(now)
		}
		if t == nil {
			r.firing = false
			r.setAlarm()
			break
		}
		r.heap.Remove(t)
		r.mu.Unlock()
		t.Task.Run()
		r.mu.Lock()
	}
	r.mu.Unlock()
}

func (r *realTimers) setAlarm() {
	r.alarmDue = r.heap.Earliest()
	_, mocked := r.clock.(*clock.Mock)
	for {
		now := r.Elapsed()
		if r.alarmDue == Never || r.alarmDue <= now {
			break
		}
		if r.alarm == nil {
			r.alarm = r.clock.AfterFunc(r.alarmDue-now, r.fire)
		} else {
			r.alarm.Reset(r.alarmDue - now)
		}
		// A mock that jumps between those two calls leaves the alarm late.
		if !mocked || r.Elapsed() == now {
			return
		}
	}
	if r.alarm != nil {
		r.alarm.Stop()
	}
	if r.alarmDue != Never {
		go r.fire() // A mock would keep an overdue alarm until it is next moved.
	}
}
