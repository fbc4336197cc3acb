package virtualtime

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/env"
)

// cores is what GOMAXPROCS is taken to be, so that no result depends on the machine.
const cores = 4

// runtime is a Scheduler as pipelines use it. It is a type of its own so that these
// methods are not exported.
type runtime Scheduler

var _ env.Virtual = (*runtime)(nil)

func (r *runtime) elapsed() time.Duration { return (*Scheduler)(r).Elapsed() }

func (r *runtime) Now() time.Time { return r.cfg.start.Add(r.elapsed()) }

func (r *runtime) Since(t time.Time) time.Duration { return r.Now().Sub(t) }

func (r *runtime) Cores() int { return cores }

func (r *runtime) Random() float64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.random.Float64()
}

func (r *runtime) Submit(p *env.Pool, task env.Task, refusable bool) bool {
	return (*Scheduler)(r).submit(p, task, refusable)
}

func (r *runtime) Await(ctx context.Context, done <-chan struct{}) error {
	return (*Scheduler)(r).await(ctx, &wait{done: done})
}

func (r *runtime) Sleep(ctx context.Context, d time.Duration) error {
	return (*Scheduler)(r).sleep(ctx, d)
}

func (r *runtime) Track(ctx, parent context.Context) (cancelled func()) {
	if m, polls := r.mode.(*standalone); polls {
		return m.track(ctx, parent)
	}
	return func() {}
}

func (r *runtime) HasChannels() bool { return r.cfg.inBubble }

func (r *runtime) KeepPlace() (rejoin func()) { return r.mode.(*bubble).keepPlace() }

func (r *runtime) Go(task env.Task) { r.Submit(r.anywhere, task, false) }

func (r *runtime) Watch(ctx context.Context, fn func()) func() bool {
	return (*Scheduler)(r).watch(ctx, fn)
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
	return (*Scheduler)(l.r).setTimerLocked(t, due)
}

func (l *lane) Stop(t *env.Timer) bool {
	l.r.mu.Lock()
	defer l.r.mu.Unlock()
	l.r.mode.notify()
	return l.r.heap.Remove(t)
}

func (l *lane) Pending(t *env.Timer) bool {
	l.r.mu.Lock()
	defer l.r.mu.Unlock()
	return l.r.heap.Has(t)
}

// HandOff has nothing to do, as a task that waits is parked.
func (l *lane) HandOff() {}
