package virtualtime

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/env"
)

// standalone is the mode outside a bubble. The clock is a number, and tasks run only
// while the test's goroutine is driving.
//
// One goroutine has the turn at a time. The one that drives gives it to a worker, and
// gets it back when that worker's task parks or nothing more is due. Whoever calls Await
// while a task is running is taken to be that task, because a task may block while
// another goroutine works for it, as the iterator of FromSeq does.
type standalone struct {
	s       *Scheduler
	now     atomic.Int64           // a time.Duration since the start
	running atomic.Pointer[worker] // whoever swaps it for nil must give the turn back
	turn    chan env.Task          // gives the turn back, with the next task if that is chosen
	workers sync.WaitGroup
	poller  poller

	checks, pauses atomic.Int32 // those that pauseForOthers has made
}

// A worker is a goroutine that runs one task after another, so that a task that does
// not park costs no switch. A task that parks keeps its worker.
type worker struct{ task env.Task }

func newStandalone(s *Scheduler) *standalone {
	return &standalone{s: s, turn: make(chan env.Task, 1), poller: newPoller()}
}

func (m *standalone) elapsed() time.Duration { return time.Duration(m.now.Load()) }

func (m *standalone) moveTo(t time.Duration) { m.now.Store(int64(t)) }

func (m *standalone) notify() {}

func (m *standalone) drive(g *goal) {
	if g.wait != nil {
		m.pauseForOthers()
	}
	for task := m.s.next(g, endOfTime); task != nil; {
		if w := asParked(task); w != nil {
			m.running.Store(w.worker)
			w.Run()
		} else {
			m.start(task)
		}
		if task = m.takeTurnBack(); m.s.exit.Load() != nil {
			return
		}
		if task == nil {
			task = m.s.next(g, endOfTime)
		}
	}
}

func (m *standalone) takeTurnBack() env.Task {
	select {
	case task := <-m.turn:
		return task
	case <-m.s.halted:
		if m.running.Swap(nil) == nil {
			<-m.turn // A worker that is between tasks may be using the goal.
		}
		return nil
	}
}

// start gives the turn to a new worker.
func (m *standalone) start(task env.Task) {
	w := &worker{task}
	m.running.Store(w)
	m.workers.Add(1)
	go m.work(w)
}

func (m *standalone) work(w *worker) {
	defer m.workers.Done()
	var next env.Task
	hasTurn := false // without being m.running, as it is between tasks
	giveTurnBack := func() {
		if hasTurn || m.running.CompareAndSwap(w, nil) {
			m.turn <- next
		} else { // Another goroutine has parked in the name of this one.
			m.s.halt(errTwoGoroutines)
		}
	}
	m.s.carryExit(func() {
		for w.task.Run(); m.running.CompareAndSwap(w, nil); w.task.Run() {
			hasTurn = true
			task := m.s.next(m.s.goal.Load(), endOfTime)
			if task == nil || asParked(task) != nil {
				next = task
				break
			}
			w.task, hasTurn = task, false
			m.running.Store(w)
		}
		giveTurnBack()
	}, giveTurnBack)
}

// await parks the running task or, if there is none, drives the clock.
func (m *standalone) await(_ context.Context, w *wait) error {
	if m.running.Load() != nil {
		if err := m.s.whyNoWaiting(); err != nil {
			return err
		}
	}
	if w.worker = m.running.Swap(nil); w.worker == nil {
		return m.s.driveUntilOver(w)
	}
	w.task, w.resume = unwrap(w.worker.task), make(chan struct{})
	m.add(w)
	m.pauseForOthers()
	m.turn <- nil
	select {
	case <-w.resume:
	case <-m.s.halted:
	}
	if w.isOver() {
		return nil
	}
	return m.s.whyNoWaiting()
}

func (m *standalone) add(w *wait) {
	m.s.mu.Lock()
	defer m.s.mu.Unlock()
	m.s.addWaitLocked(w)
	m.poller.add(w)
}

func (m *standalone) remove(w *wait) {
	m.s.mu.Lock()
	defer m.s.mu.Unlock()
	m.poller.remove(w)
}

func (m *standalone) watch(_ context.Context, w *wait) (stop func()) {
	m.add(w)
	return func() { m.remove(w) }
}

// track spares the poller a context that Sluice has made, on the promise that cancelled
// is called after its cancel function.
func (m *standalone) track(ctx, parent context.Context) (cancelled func()) {
	done, parentDone := ctx.Done(), parent.Done()
	m.s.mu.Lock()
	defer m.s.mu.Unlock()
	if !env.Closed(done) {
		m.poller.parents[done] = parentDone
	}
	return func() {
		m.s.mu.Lock()
		defer m.s.mu.Unlock()
		m.poller.cancelled(done, m.s.endWaitLocked)
	}
}

func (m *standalone) endWaitsLocked() {
	if len(m.poller.polled) > 0 {
		m.poller.poll(m.s.endWaitLocked)
	}
	for _, w := range m.s.ended {
		m.poller.remove(w)
	}
}

func (m *standalone) blockedLocked() (tasks []env.Task) {
	for _, w := range m.s.parkedLocked() {
		tasks = append(tasks, w.task)
	}
	return tasks
}

func (m *standalone) close(w *watchdog) {
	m.s.drive(&goal{until: m.elapsed(), watchdog: w})
	if env.Closed(m.s.halted) { // The tasks that were let go must not outlive the test.
		defer w.watch(&m.s.cfg)()
		m.s.flushWatchers()
		m.workers.Wait()
	}
}

// These bound what pauseForOthers costs one Scheduler. A check reads the caller's stack,
// which takes as long as the rest of the wait.
const (
	maxChecks = 256
	maxPauses = 4
	pause     = 5 * time.Millisecond
)

// pauseForOthers helps to catch goroutines of the user's that wait side by side. One
// could finish its whole wait before the next had started, and their waits would then
// add up unnoticed. So the first few such waits take a moment of real time, in which a
// second one is seen, and halts the Scheduler.
func (m *standalone) pauseForOthers() {
	if m.checks.Load() >= maxChecks || m.pauses.Load() >= maxPauses {
		return
	}
	if m.checks.Add(1); currentCaller() != usersGoroutine {
		return
	}
	m.pauses.Add(1)
	select {
	case <-time.After(pause):
	case <-m.s.halted:
	}
}
