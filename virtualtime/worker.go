package virtualtime

import "github.com/sluice/sluice/internal/env"

// A worker is a goroutine that runs a task. One is kept as a spare, so that tasks which do
// not block cost no new goroutine.
type worker struct {
	next   chan env.Task
	task   env.Task
	number uint64 // in the order in which the tasks started
}

// startLocked gives task its turn.
func (s *Scheduler) startLocked(task env.Task) {
	if w, ok := task.(*wait); ok && w.watcher == nil {
		close(w.resume)
		return
	}
	w := s.spare
	if s.spare = nil; w == nil {
		w = &worker{next: make(chan env.Task, 1)}
		go s.work(w)
	}
	s.started++
	w.task, w.number = task, s.started
	s.workers[w] = struct{}{}
	w.next <- task
}

func (s *Scheduler) work(w *worker) {
	catchExit(func() {
		for task := range w.next {
			if task.Run(); !s.finishTask(w, true) {
				return
			}
		}
	}, func(e *exit) {
		s.exit.CompareAndSwap(nil, e)
		s.finishTask(w, false)
		if s.cancelRun != nil { // The test's goroutine may be blocked where the exit cannot reach it.
			s.cancelRun()
		}
	})
}

// finishTask reports whether w is now the spare.
func (s *Scheduler) finishTask(w *worker, reusable bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.workers, w)
	if s.closing || s.afterScripts || !reusable { // Only then does a goal wait for a task to end.
		s.notify()
	}
	if w.task = nil; reusable && s.spare == nil && s.haltedBy == nil {
		s.spare = w
	}
	return s.spare == w
}

func (s *Scheduler) dismissSpare() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.spare != nil {
		close(s.spare.next)
	}
}

func (s *Scheduler) noTaskIsRunning() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.workers) == 0
}
