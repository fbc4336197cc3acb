package virtualtime

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/env"
)

// clocks has the open Scheduler of each bubble. It is the one exception to the rule against
// state in a package, and no test can see another's entry. Verify is given no context, and Go
// has no other place for a value that belongs to a bubble. Nor could Verify run a Scheduler of
// its own beside that of Run, as only one goroutine in a bubble may call synctest.Wait.
var clocks sync.Map

// clockOf returns nil if the bubble has no open Scheduler.
func clockOf(bubble string) *Scheduler {
	entry, _ := clocks.Load(bubble)
	s, _ := entry.(*Scheduler)
	return s
}

// open starts the Scheduler in the caller's bubble, which must have no other.
func (s *Scheduler) open(bubble string) {
	s.start = time.Now().UTC()
	if at := s.cfg.start; !at.IsZero() {
		if at.Before(s.start) {
			panic(fmt.Sprintf("virtualtime.StartAt: the bubble's clock is at %v, and cannot go back to %v", s.start, at))
		}
		time.Sleep(time.Until(at))
		s.start = at.Round(0)
	}
	s.bubble = bubble
	s.finished, s.stopped = make(chan struct{}, 1), make(chan struct{})
	s.driver = newDriver(s)
	clocks.Store(bubble, s)
	s.noteProgress()
}

// leave frees the bubble for another Scheduler, and ends the watchdog.
func (s *Scheduler) leave() {
	s.left.Store(true)
	clocks.Delete(s.bubble)
}

// close lets parked goroutines go, and runs the clock until every task has returned. A
// function in time.Sleep cannot be cancelled, and no goroutine may stay behind in a bubble.
func (s *Scheduler) close() {
	defer func() {
		s.halt(errTestOver)
		<-s.stopped
		s.stopClock()
	}()
	s.mu.Lock()
	s.closing = true
	s.mu.Unlock()
	s.endParked(errTestOver)
	if !s.awaitTasks() && s.whyHalted() == nil && !s.simulating {
		s.addFault(fmt.Errorf("virtualtime: the test is over, but a task is still blocked%s", s.describePending()))
	}
}

// awaitTasks runs the clock until no task is running, and reports whether that came.
func (s *Scheduler) awaitTasks() bool {
	for {
		g := &goal{until: env.Never, met: s.noTaskIsRunning}
		if s.drive(g); !g.reached || s.noTaskIsRunning() { // The rest of the instant may have started another.
			return g.reached
		}
	}
}

func (s *Scheduler) noTaskIsRunning() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.running) == 0
}

// stopClock drops the timers that are left. A Flux that outlives the test may still stop
// one, from another bubble or from none.
func (s *Scheduler) stopClock() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.final.Store(new(s.Elapsed()))
	for _, t := range s.heap.DueBy(env.Never) {
		s.heap.Remove(t)
	}
}

// halt starts no more tasks, and makes every wait return why.
func (s *Scheduler) halt(why error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.haltedBy = cmp.Or(s.haltedBy, why)
	s.notify()
}

// whyHalted returns nil unless the Scheduler has halted.
func (s *Scheduler) whyHalted() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.haltedBy
}

// addFault fails the test, even if the code under test swallows the errors that it is given.
func (s *Scheduler) addFault(err error) {
	if s.t != nil { // The test's goroutine may be blocked for good, and then synctest panics.
		s.t.Errorf("%v", err)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = errors.Join(s.faults, err)
}
