package virtualtime

import (
	"cmp"
	"context"
	goruntime "runtime"
	"time"

	"github.com/sluice/sluice/internal/env"
)

// endOfTime leaves out the timers that are set never to fire.
const endOfTime = env.Never - 1

// A mode is how time passes and how tasks wait: on a clock of the Scheduler's own
// ([standalone]), or on that of a synctest bubble ([bubble]). Both take their tasks
// from [Scheduler.next], so they have one order.
type mode interface {
	elapsed() time.Duration
	// moveTo puts the clock forward to t, before which nothing is due.
	moveTo(t time.Duration)
	// drive runs tasks until g is finished, while the caller waits.
	drive(g *goal)
	// await blocks until w is over and its turn has come, or returns why it gave up.
	await(ctx context.Context, w *wait) error
	// watch arranges for w to be over when ctx ends. The caller calls stop afterwards.
	watch(ctx context.Context, w *wait) (stop func())
	// notify says that there may be a new task to run, or that a goal may be met.
	notify()
	// close runs what must finish before the test does.
	close(w *watchdog)

	// endWaitsLocked ends the waits that are over and cannot say so themselves.
	endWaitsLocked()
	// blockedLocked returns the tasks that have started and not returned, oldest first.
	blockedLocked() []env.Task
}

// A goal says how long the test's goroutine waits for tasks to run. Even once it is
// met, the current instant is finished, so that the test finds a settled state.
type goal struct {
	until    time.Duration
	met      func() bool // nil when only the time matters
	wait     *wait       // the call of Await or Sleep that this is for, if any
	watchdog *watchdog   // in place of the Scheduler's

	instant   time.Duration // when the last task was due
	spent     int
	reached   bool // met has reported true, and is not asked again
	exhausted bool
}

// drive runs tasks until g is finished. If one of them panics or calls runtime.Goexit,
// so does drive.
func (s *Scheduler) drive(g *goal) {
	if env.Closed(s.halted) {
		return
	}
	sole := s.goal.CompareAndSwap(nil, g)
	if sole {
		defer s.goal.Store(nil)
	}
	if g.wait == nil && (!sole || s.cfg.inBubble) && currentCaller() == sluicesGoroutine {
		panic("virtualtime: only the test's goroutine may move the clock; in a task, use scheduler.Sleep")
	}
	if !sole {
		s.halt(errTwoGoroutines)
		return
	}
	if w := cmp.Or(g.watchdog, s.watchdog); w != nil && !s.cfg.inBubble {
		defer w.watch(&s.cfg)()
	}
	s.mode.drive(g)
	if exit := s.exit.Swap(nil); exit != nil {
		exit.repeat()
	}
}

// next returns the task to run next, or nil if g allows none that is due by limit. It
// moves the clock to when that task is due.
func (s *Scheduler) next(g *goal, limit time.Duration) env.Task {
	g.reached = g.reached || g.met != nil && g.met()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queueEndedWaitsLocked()
	now := s.Elapsed()
	if g.reached {
		g.until = now
	}
	t := s.heap.First(min(g.until, limit))
	if t == nil || s.haltedBy != nil {
		return nil
	}
	if t.Due() > g.instant && g.met == nil {
		g.instant, g.spent = t.Due(), 0
	}
	if g.spent >= s.cfg.budget {
		g.exhausted = true
		return nil
	}
	g.spent++
	s.ran++
	if t.Due() > now {
		now = t.Due()
		s.mode.moveTo(now)
	}
	if s.order != nil && !s.closing {
		t = s.order.choose(s.heap.DueBy(now), now)
	}
	s.heap.Remove(t)
	return t.Task
}

// An exit is a panic or a runtime.Goexit, on its way from one of the Scheduler's
// goroutines to the test's. That is where t.Fatal must end up, and where a panic can be
// told apart by test and by seed.
type exit struct{ panicked any }

// carryExit calls fn. If fn panics or ends the goroutine, it keeps that for
// [Scheduler.drive] to repeat, and calls exited.
func (s *Scheduler) carryExit(fn, exited func()) {
	returned := false
	defer func() {
		if !returned {
			s.exit.CompareAndSwap(nil, &exit{recover()})
			exited()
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
