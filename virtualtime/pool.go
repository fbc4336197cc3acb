package virtualtime

import (
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/queue"
)

// A virtualPool takes the place of a pool that has work, and has the same limits.
type virtualPool struct {
	busy    int
	waiting queue.Queue[*job]
}

// A job is a task that has one of a pool's places, or waits for one.
type job struct {
	timer env.Timer
	s     *Scheduler
	pool  *env.Pool
	task  env.Task
}

func (r runtime) Submit(p *env.Pool, task env.Task, refusable bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	virtual := r.pools[p]
	if virtual == nil {
		virtual = &virtualPool{}
		r.pools[p] = virtual
	}
	workers := p.Limits().MaxWorkers(cores)
	j := &job{s: r.Scheduler, pool: p, task: task}
	j.timer.Task = j
	r.trace.add(&j.timer)
	switch {
	case virtual.busy < workers:
		virtual.busy++
		r.setTimerLocked(&j.timer, 0)
	case refusable && p.Limits().Full(virtual.busy+virtual.waiting.Len(), workers):
		return false
	default:
		virtual.waiting.Push(j)
	}
	return true
}

func (j *job) Run() {
	defer j.passOn()
	j.task.Run()
}

// passOn gives the job's place to the task that has waited longest.
func (j *job) passOn() {
	s := j.s
	s.mu.Lock()
	defer s.mu.Unlock()
	if virtual := s.pools[j.pool]; virtual.waiting.Len() > 0 {
		s.setTimerLocked(&virtual.waiting.Pop().timer, 0)
	} else if virtual.busy--; virtual.busy == 0 {
		delete(s.pools, j.pool)
	}
}

// unwrap returns the task inside a job.
func unwrap(task env.Task) env.Task {
	if j, ok := task.(*job); ok {
		return j.task
	}
	return task
}

// queuedLocked is the number of tasks that wait for a place in a pool.
func (s *Scheduler) queuedLocked() (n int) {
	for _, virtual := range s.pools {
		n += virtual.waiting.Len()
	}
	return n
}
