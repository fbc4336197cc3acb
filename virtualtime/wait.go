package virtualtime

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/env"
)

var errTestOver = fmt.Errorf("%w: the test is over", ErrStuck)

// A wait is a goroutine that is parked in Await or Sleep, or a watch on a context.
// Once it is over it becomes a task, so that it takes its turn like any other. Waits
// that are over at the same moment are queued in the order in which they began.
type wait struct {
	done, cancelled <-chan struct{} // it is over when either is closed
	sleeping        bool            // a sleepTimer closes done, and ends the wait itself
	watcher         func()          // nil unless it is a watch

	number uint64
	timer  env.Timer       // set once it is over
	task   env.Task        // the one that is parked, if that is known
	resume chan struct{}   // closed when the turn of a parked goroutine has come
	worker *worker         // outside a bubble, the one that is parked
	groups []*channelWaits // outside a bubble, where the poller keeps it
	stuck  error           // in a bubble, why it was ended early
}

// Run calls the watcher, or lets the parked goroutine go on.
func (w *wait) Run() {
	if w.watcher != nil {
		w.watcher()
	} else {
		close(w.resume)
	}
}

func (w *wait) String() string {
	switch {
	case w.watcher != nil:
		return "the end of a context"
	case w.task == nil:
		return "a goroutine, after a wait"
	}
	return describe(w.task) + ", after a wait"
}

func (w *wait) isOver() bool { return env.Closed(w.done) || env.Closed(w.cancelled) }

// asParked returns task as the wait of a parked goroutine, or nil if it is not one.
func asParked(task env.Task) *wait {
	if w, ok := task.(*wait); ok && w.watcher == nil {
		return w
	}
	return nil
}

// await waits until w.done is closed or ctx ends.
func (s *Scheduler) await(ctx context.Context, w *wait) error {
	var gaveUp error
	if w.cancelled = ctx.Done(); !w.isOver() {
		missedDeadline := s.watchDeadline(ctx, w)
		gaveUp = s.mode.await(ctx, w)
		if err := missedDeadline(); err != nil {
			return err
		}
	}
	switch {
	case env.Closed(w.done):
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return gaveUp
}

// driveUntilOver is await for the test's goroutine.
func (s *Scheduler) driveUntilOver(w *wait) error {
	g := &goal{until: endOfTime, met: w.isOver, wait: w}
	if s.drive(g); g.reached {
		return nil
	}
	return s.stuck(g)
}

// A sleepTimer ends one call of Sleep.
type sleepTimer struct {
	s     *Scheduler
	timer env.Timer
	woken chan struct{}
	wait  wait
}

func (t *sleepTimer) Run() {
	close(t.woken)
	t.s.endWait(&t.wait)
}

func (t *sleepTimer) String() string { return "scheduler.Sleep" }

func (s *Scheduler) sleep(ctx context.Context, d time.Duration) error {
	t := &sleepTimer{s: s, woken: make(chan struct{})}
	t.timer.Task, t.wait.done, t.wait.sleeping = t, t.woken, true
	ownLane := &lane{r: (*runtime)(s)}
	ownLane.Set(&t.timer, env.Later(s.Elapsed(), d))
	defer ownLane.Stop(&t.timer)
	return s.await(ctx, &t.wait)
}

// watch runs fn as a task once ctx has ended, unless stop is called first.
func (s *Scheduler) watch(ctx context.Context, fn func()) (stop func() bool) {
	w := &wait{cancelled: ctx.Done(), watcher: fn}
	missedDeadline := s.watchDeadline(ctx, w)
	stopWatching := s.mode.watch(ctx, w)
	return func() bool {
		_ = missedDeadline() // It fails the test. There is no caller to return it to.
		defer stopWatching()
		return s.withdrawWait(w)
	}
}

func (s *Scheduler) addWaitLocked(w *wait) {
	s.numberWaitLocked(w)
	s.waits[w] = false
}

// numberWaitLocked gives w its place in the order.
func (s *Scheduler) numberWaitLocked(w *wait) {
	s.waitsMade++
	w.number = s.waitsMade
}

func (s *Scheduler) endWait(w *wait) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endWaitLocked(w)
}

// endWaitLocked has w queued before the next task is chosen, if it is still waiting.
func (s *Scheduler) endWaitLocked(w *wait) {
	if ended, known := s.waits[w]; known && !ended {
		s.waits[w] = true
		s.ended = append(s.ended, w)
		s.mode.notify()
	}
}

// withdrawWait reports whether w was still to run.
func (s *Scheduler) withdrawWait(w *wait) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.forgetWaitLocked(w) || s.heap.Remove(&w.timer)
}

// forgetWaitLocked reports whether w had not yet been queued.
func (s *Scheduler) forgetWaitLocked(w *wait) bool {
	_, known := s.waits[w]
	delete(s.waits, w)
	return known
}

func (s *Scheduler) queueEndedWaitsLocked() {
	s.mode.endWaitsLocked()
	if len(s.ended) == 0 {
		return
	}
	slices.SortFunc(s.ended, byNumber)
	for _, w := range s.ended {
		if s.forgetWaitLocked(w) {
			w.timer.Task = w
			s.setTimerLocked(&w.timer, 0)
		}
	}
	clear(s.ended)
	s.ended = s.ended[:0]
}

func byNumber(a, b *wait) int { return cmp.Compare(a.number, b.number) }

// parkedLocked returns the waits of the goroutines in Await or Sleep, oldest first.
func (s *Scheduler) parkedLocked() []*wait {
	return slices.DeleteFunc(slices.SortedFunc(maps.Keys(s.waits), byNumber),
		func(w *wait) bool { return w.watcher != nil })
}

// flushWatchers runs the watchers of the contexts that have ended, out of turn. It is
// for when no task can run, because one does not return or the Scheduler has halted.
func (s *Scheduler) flushWatchers() {
	s.mu.Lock()
	due := slices.DeleteFunc(slices.SortedFunc(maps.Keys(s.waits), byNumber),
		func(w *wait) bool { return w.watcher == nil || !w.isOver() })
	s.mu.Unlock()
	for _, w := range due {
		if s.withdrawWait(w) {
			w.watcher()
		}
	}
}
