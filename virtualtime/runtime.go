package virtualtime

import (
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/queue"
)

// cores is what GOMAXPROCS is taken to be, so that no result depends on the machine.
const cores = 4

// runtime is the face that a Scheduler shows to pipelines.
type runtime Scheduler

func (r *runtime) elapsed() time.Duration { return (*Scheduler)(r).Elapsed() }

func (r *runtime) Now() time.Time { return r.cfg.start.Add(r.elapsed()) }

func (r *runtime) Since(t time.Time) time.Duration { return r.Now().Sub(t) }

func (r *runtime) Cores() int { return cores }

func (r *runtime) Random() float64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.random.Float64()
}

func (r *runtime) Await(ctx context.Context, done <-chan struct{}) error {
	return (*Scheduler)(r).await(ctx, done)
}

func (r *runtime) Go(task env.Task) { r.Submit(r.anywhere, task, false) }

func (r *runtime) Watch(ctx context.Context, fn func()) func() bool {
	w := &wait{cancelled: ctx.Done(), watcher: fn}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waits = append(r.waits, w)
	return func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		if i := slices.Index(r.waits, w); i >= 0 {
			r.waits = slices.Delete(r.waits, i, i+1)
			return true
		}
		return r.heap.Remove(&w.timer)
	}
}

func (r *runtime) NewTimers(*env.Pipeline) env.Timers {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lanes++
	return &lane{r, r.lanes}
}

// A lane is the timers of one pipeline. All lanes share the Scheduler's heap.
type lane struct {
	r  *runtime
	id int32
}

func (l *lane) Origin() time.Time { return l.r.cfg.start }

func (l *lane) Elapsed() time.Duration { return l.r.elapsed() }

func (l *lane) Set(t *env.Timer, due time.Duration) bool {
	l.r.mu.Lock()
	defer l.r.mu.Unlock()
	t.Lane = l.id
	return l.r.heap.Set(t, max(due, l.Elapsed()))
}

func (l *lane) Stop(t *env.Timer) bool {
	l.r.mu.Lock()
	defer l.r.mu.Unlock()
	return l.r.heap.Remove(t)
}

func (l *lane) Pending(t *env.Timer) bool {
	l.r.mu.Lock()
	defer l.r.mu.Unlock()
	return l.r.heap.Has(t)
}

// HandOff has nothing to do, as a task that waits is parked.
func (l *lane) HandOff() {}

// A standIn takes the place of a pool that has work.
type standIn struct {
	busy    int
	waiting queue.Queue[env.Task]
}

// A job is a task that has a worker.
type job struct {
	timer env.Timer
	r     *runtime
	pool  *env.Pool
	task  env.Task
}

func (r *runtime) Submit(p *env.Pool, task env.Task, refusable bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	in := r.pools[p]
	if in == nil {
		in = &standIn{}
		r.pools[p] = in
	}
	workers := p.Limits().MaxWorkers(cores)
	switch {
	case in.busy < workers:
		in.busy++
		j := &job{r: r, pool: p, task: task}
		j.timer.Task = j
		r.heap.Set(&j.timer, r.elapsed())
	case refusable && p.Limits().Full(in.busy+in.waiting.Len(), workers):
		return false
	default:
		in.waiting.Push(task)
	}
	return true
}

func (j *job) Run() {
	j.task.Run()
	r := j.r
	r.mu.Lock()
	defer r.mu.Unlock()
	if in := r.pools[j.pool]; in.waiting.Len() > 0 {
		j.task = in.waiting.Pop()
		r.heap.Set(&j.timer, r.elapsed())
	} else if in.busy--; in.busy == 0 {
		delete(r.pools, j.pool)
	}
}

// unwrap returns what task is running now, as a job goes on to other tasks.
func unwrap(task env.Task) env.Task {
	if j, ok := task.(*job); ok {
		return j.task
	}
	return task
}

// queued is the number of tasks that wait for a worker. It needs the lock.
func (s *Scheduler) queued() (n int) {
	for _, in := range s.pools {
		n += in.waiting.Len()
	}
	return n
}
