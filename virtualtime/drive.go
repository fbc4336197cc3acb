package virtualtime

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/env"
)

// endOfTime leaves out the timers that are set never to fire.
const endOfTime = env.Never - 1

// A goal says when the test's goroutine stops driving. Even once it is met, the
// current instant is finished, so that the test finds a settled state.
type goal struct {
	until    time.Duration
	met      func() bool // nil when only the time matters
	watchdog *watchdog   // in place of the Scheduler's

	spent     int
	reached   bool // met has reported true, and is not asked again
	exhausted bool
}

// A carrier is a coroutine that runs one task after another. When a task parks it
// keeps its carrier, and another takes over; so a task that does not park costs
// no switch.
type carrier struct {
	resume func() (env.Task, bool)
	yield  func(env.Task) bool
	task   env.Task // the one it is running
}

// A wait is a parked task, or a watch on a context. Channels cannot call back, so
// waits are polled between tasks.
type wait struct {
	done, cancelled <-chan struct{}
	timer           env.Timer // set once it is over
	carrier         *carrier  // of a parked task
	task            env.Task  // the one that is parked
	watcher         func()
}

func (w *wait) Run() { w.watcher() }

func (w *wait) String() string {
	if w.carrier != nil {
		return describe(w.task) + ", after a wait"
	}
	return "the end of a context"
}

func (s *Scheduler) drive(g *goal) {
	s.mu.Lock()
	nested := s.goal != nil
	if !nested {
		s.goal = g
	}
	s.mu.Unlock()
	if nested {
		panic("virtualtime: only the test's goroutine may move the clock; in a task, use scheduler.Sleep")
	}
	defer func() {
		s.mu.Lock()
		s.goal, s.current = nil, nil
		s.mu.Unlock()
	}()
	if w := cmp.Or(g.watchdog, s.watchdog); w != nil {
		defer w.watch(&s.cfg)()
	}
	for task := s.next(); task != nil; {
		c := parkedCarrier(task)
		if c == nil {
			c = s.newCarrier(task)
		}
		s.setCurrent(c)
		if task, _ = c.resume(); task != nil {
			c.resume() // It met a parked task's turn, and has no more to do.
		} else {
			task = s.next()
		}
	}
}

func (s *Scheduler) setCurrent(c *carrier) {
	s.mu.Lock()
	s.current = c
	s.mu.Unlock()
}

func parkedCarrier(task env.Task) *carrier {
	if w, ok := task.(*wait); ok {
		return w.carrier
	}
	return nil
}

func (s *Scheduler) newCarrier(task env.Task) *carrier {
	c := &carrier{}
	c.resume, _ = iter.Pull(func(yield func(env.Task) bool) {
		c.yield = yield
		for ; task != nil; task = s.next() {
			if parkedCarrier(task) != nil {
				yield(task)
				return
			}
			c.task = task
			task.Run()
		}
	})
	return c
}

// next moves the clock to the next task that the goal allows, and returns it.
func (s *Scheduler) next() env.Task {
	g := s.goal
	g.reached = g.reached || g.met != nil && g.met()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.poll()
	now := s.Elapsed()
	if g.reached {
		g.until = now
	}
	t := s.heap.First(g.until)
	if t == nil {
		return nil
	}
	if t.Due() > now && g.met == nil {
		g.spent = 0
	}
	if g.spent >= s.cfg.budget {
		g.exhausted = true
		return nil
	}
	g.spent++
	s.ran++
	if t.Due() > now {
		now = t.Due()
		s.moveTo(now)
	}
	if s.order != nil && !s.closing {
		t = s.order.choose(s.heap.DueBy(now), now)
	}
	s.heap.Remove(t)
	return t.Task
}

// poll makes the waits that are over due now.
func (s *Scheduler) poll() {
	s.waits = slices.DeleteFunc(s.waits, func(w *wait) bool {
		over := env.Closed(w.done) || env.Closed(w.cancelled) || s.closing && w.carrier != nil
		if over {
			w.timer.Task = w
			s.heap.Set(&w.timer, s.Elapsed())
		}
		return over
	})
}

// interrupt runs the watchers of the contexts that have ended, for when a task that
// does not return keeps poll from doing so.
func (s *Scheduler) interrupt() {
	var watchers []func()
	s.mu.Lock()
	s.waits = slices.DeleteFunc(s.waits, func(w *wait) bool {
		over := w.watcher != nil && env.Closed(w.cancelled)
		if over {
			watchers = append(watchers, w.watcher)
		}
		return over
	})
	s.mu.Unlock()
	for _, watcher := range watchers {
		watcher()
	}
}

func (s *Scheduler) parked() []*wait {
	return slices.DeleteFunc(slices.Clone(s.waits), func(w *wait) bool { return w.carrier == nil })
}

// await parks the running task or, if there is none, drives the clock.
func (s *Scheduler) await(ctx context.Context, done <-chan struct{}) error {
	cancelled := ctx.Done()
	g := &goal{until: endOfTime, met: func() bool { return env.Closed(done) || env.Closed(cancelled) }}
	if !g.met() && !s.park(&wait{done: done, cancelled: cancelled}) {
		s.drive(g)
	}
	switch {
	case env.Closed(done):
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case s.isClosing():
		return fmt.Errorf("%w: the test is over", ErrStuck)
	}
	return s.stuck(g)
}

// park suspends the running task until w is over. It reports whether there was one.
func (s *Scheduler) park(w *wait) bool {
	s.mu.Lock()
	w.carrier = s.current
	suspend := w.carrier != nil && !s.closing
	if suspend {
		w.task = unwrap(w.carrier.task)
		s.waits = append(s.waits, w)
	}
	s.mu.Unlock()
	if suspend {
		w.carrier.yield(nil)
	}
	return w.carrier != nil
}

func (s *Scheduler) isClosing() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.closing
}
