package virtualtime

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/sluice/sluice/internal/env"
)

// A wait is a goroutine that is blocked in Sluice. Once it is over it becomes a task, so that
// it takes its turn like any other. Waits that are over at the same moment are queued in the
// order in which they began.
type wait struct {
	name   string
	number uint64
	resume chan struct{} // closed when the turn of the goroutine has come
	timer  env.Timer
	over   bool
	stuck  error // why it was ended early
}

// These are what a failure calls the turn of a wait.
const (
	endOfWait    = "the end of a wait"
	endOfContext = "the end of a context"
)

func (w *wait) Run() { close(w.resume) }

func (w *wait) String() string { return w.name }

// Await makes the wait of the test's goroutine a goal. Any other goroutine is parked.
func (r runtime) Await(ctx context.Context, done <-chan struct{}) error {
	var gaveUp error
	switch {
	case env.Closed(done) || ctx.Err() != nil:
	case r.goal.Load() == nil && onTestsGoroutine():
		gaveUp = r.driveUntil(done, ctx.Done())
	default:
		gaveUp = r.park(done, ctx.Done())
	}
	switch {
	case env.Closed(done):
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return gaveUp
}

func (s *Scheduler) driveUntil(done, cancelled <-chan struct{}) error {
	if err := s.whyHalted(); err != nil {
		return err
	}
	returned := make(chan struct{})
	defer close(returned)
	go func() {
		s.blockUntil(done, cancelled, returned)
		s.notify()
	}()
	g := &goal{until: env.Never, met: func() bool { return env.Closed(done) || env.Closed(cancelled) }}
	if s.drive(g); g.reached {
		return nil
	}
	return s.stuck(g)
}

func (s *Scheduler) park(done, cancelled <-chan struct{}) error {
	s.mu.Lock()
	if s.closing || s.haltedBy != nil {
		defer s.mu.Unlock()
		return cmp.Or(s.haltedBy, errTestOver)
	}
	w := s.newWaitLocked(endOfWait)
	s.parked[w] = struct{}{}
	s.mu.Unlock()
	s.noteProgress()
	s.blockUntil(done, cancelled, w.resume)
	s.takeTurn(w)
	return cmp.Or(w.stuck, s.whyHalted())
}

func (s *Scheduler) blockUntil(a, b, c <-chan struct{}) {
	select {
	case <-a:
	case <-b:
	case <-c:
	case <-s.stopped:
	}
}

// takeTurn ends w, and blocks until the driver lets its goroutine go on, or has stopped.
func (s *Scheduler) takeTurn(w *wait) {
	s.mu.Lock()
	s.endWaitLocked(w)
	s.mu.Unlock()
	if s.final.Load() == nil {
		s.blockUntil(w.resume, nil, nil)
	}
}

func (r runtime) KeepPlace() (rejoin func()) { return r.keepPlace(endOfWait) }

func (s *Scheduler) keepPlace(name string) (rejoin func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.newWaitLocked(name)
	return func() { s.takeTurn(w) }
}

// Watch runs fn as a task or, once the Scheduler has halted, out of turn.
func (r runtime) Watch(ctx context.Context, fn func()) (stop func() bool) {
	var decided atomic.Bool
	rejoin := r.keepPlace(endOfContext)
	stopWatching := context.AfterFunc(ctx, func() {
		if rejoin(); !decided.Swap(true) {
			r.driver.runTask(namedTask{fn, endOfContext})
		}
	})
	return func() bool {
		stopWatching()
		return !decided.Swap(true)
	}
}

// newWaitLocked returns a wait that has its place in the order.
func (s *Scheduler) newWaitLocked(name string) *wait {
	s.waitsMade++
	w := &wait{name: name, number: s.waitsMade, resume: make(chan struct{})}
	w.timer.Task = w
	s.trace.add(&w.timer)
	return w
}

// endWaitLocked has w queued before the next task is chosen.
func (s *Scheduler) endWaitLocked(w *wait) {
	if !w.over {
		w.over = true
		delete(s.parked, w)
		s.ended = append(s.ended, w)
		s.notify()
	}
}

// endParked makes each parked goroutine return why, in its turn. It reports whether there is any.
func (s *Scheduler) endParked(why error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := len(s.parked) > 0
	for w := range s.parked {
		w.stuck = why
		s.endWaitLocked(w)
	}
	return found
}

func (s *Scheduler) queueEndedWaitsLocked() {
	slices.SortFunc(s.ended, func(a, b *wait) int { return cmp.Compare(a.number, b.number) })
	for _, w := range s.ended {
		s.setTimerLocked(&w.timer, 0)
	}
	clear(s.ended)
	s.ended = s.ended[:0]
}
