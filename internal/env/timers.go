package env

import (
	"runtime"
	"sync"
	"time"

	"github.com/benbjohnson/clock"
)

const (
	// takeoverAfter is how long one timer's task may keep the others waiting.
	takeoverAfter = time.Millisecond
	// After two takeovers in one burst of timers, many are likely to block. Each then gets
	// only as long as it takes another goroutine to yield this many times.
	patientTakeovers, hurriedYields = 2, 16
)

// realTimers share one alarm on the clock, and one goroutine, the runner, runs all
// that are due. An alarm each would fire out of order, and start a goroutine for
// every timer in a burst. If a task blocks, a new runner takes over.
type realTimers struct {
	clock    clock.Clock
	pipeline *Pipeline
	origin   time.Time

	mu       sync.Mutex
	heap     Heap
	alarm    *clock.Timer
	alarmDue time.Duration

	firing  bool   // there is a runner, which will set the alarm when it is done
	runner  uint64 // counts the takeovers, so that a runner can tell it was replaced
	started uint64 // counts the tasks
	orderly bool   // the latest task has promised not to block
	blocked int    // how many tasks have been taken over since no timer was due

	// The watch looks in on the runner. It is on real time even under a mock clock,
	// because that is the time in which a function blocks.
	watch    *time.Timer
	watching bool
	watched  uint64 // what started was when the watch was set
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

func (r *realTimers) fire() { r.pipeline.Run(r.runDue) }

func (r *realTimers) runDue() {
	r.mu.Lock()
	if r.firing {
		r.mu.Unlock()
		return
	}
	r.firing = true
	runner, now, returned := r.runner, r.Elapsed(), false
	defer func() {
		if !returned { // A task called runtime.Goexit.
			r.mu.Lock()
		}
		if r.runner == runner {
			r.dismissRunner()
		}
		r.mu.Unlock()
	}()
	for r.runner == runner {
		t := r.heap.First(now)
		if t == nil {
			now = r.Elapsed()
			t = r.heap.First(now)
		}
		if t == nil {
			break
		}
		r.start(t)
		r.mu.Unlock()
		t.Task.Run()
		r.mu.Lock()
	}
	returned = true
}

// start needs the lock, as do the methods below it.
func (r *realTimers) start(t *Timer) {
	r.heap.Remove(t)
	r.started++
	task, ok := t.Task.(Orderly)
	if r.orderly = ok && task.NeverBlocks(); !r.orderly && !r.watching {
		r.setWatch()
	}
}

func (r *realTimers) setWatch() {
	r.watching, r.watched = true, r.started
	switch {
	case r.blocked >= patientTakeovers:
		go r.checkRunnerSoon(r.runner)
	case r.watch == nil:
		r.watch = time.AfterFunc(takeoverAfter, func() { r.checkRunner(anyRunner) })
	default:
		r.watch.Reset(takeoverAfter)
	}
}

// dismissRunner makes way for a new runner. The old one stops after its present task.
func (r *realTimers) dismissRunner() {
	r.firing = false
	r.runner++
	if r.blocked > 0 && r.heap.First(r.Elapsed()) == nil {
		r.blocked = 0
	}
	if r.watching {
		r.watching = false
		r.watch.Stop()
	}
	r.setAlarm()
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

const anyRunner = ^uint64(0)

func (r *realTimers) checkRunnerSoon(runner uint64) {
	for range hurriedYields {
		runtime.Gosched()
	}
	r.checkRunner(runner)
}

// checkRunner replaces the runner if it is still in the task that it was in when the watch was set.
func (r *realTimers) checkRunner(runner uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case !r.watching, runner != anyRunner && runner != r.runner:
	case r.orderly:
		r.watching = false
	case r.started == r.watched:
		r.blocked++
		r.dismissRunner()
	default:
		r.setWatch()
	}
}
