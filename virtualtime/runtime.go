package virtualtime

import (
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/env"
)

// cores is what GOMAXPROCS is taken to be, so that no result depends on the machine.
const cores = 4

// runtime is a Scheduler as pipelines use it. It is a type of its own so that these
// methods are not exported.
type runtime struct{ *Scheduler }

func (r runtime) Now() time.Time { return r.start.Add(r.Elapsed()) }

func (r runtime) Since(t time.Time) time.Duration { return r.Now().Sub(t) }

func (r runtime) Cores() int { return cores }

func (r runtime) Random() float64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.random.Float64()
}

func (r runtime) Go(_ *env.Pool, task env.Task) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t := &env.Timer{Task: task}
	r.trace.add(t)
	r.setTimerLocked(t, 0)
}

func (r runtime) NewTimers(*env.Pipeline) env.Timers {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lanes++
	// Two pipelines that get the same number only keep Explore from some orders of their timers.
	return &lane{r.Scheduler, uint16(1 + r.lanes%math.MaxUint16)} //nolint:gosec // It fits.
}

// A lane is the timers of one pipeline. All lanes share the Scheduler's heap.
type lane struct {
	*Scheduler
	id uint16
}

func (l *lane) Origin() time.Time { return l.start }

func (l *lane) Set(t *env.Timer, due time.Duration) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	t.Lane = l.id
	l.trace.add(t)
	return l.setTimerLocked(t, due)
}

func (l *lane) Stop(t *env.Timer) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.notify()
	return l.heap.Remove(t)
}

func (l *lane) Pending(t *env.Timer) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.heap.Has(t)
}

// setTimerLocked makes t due at the given time, or now if that has passed. It reports
// whether t was pending.
func (s *Scheduler) setTimerLocked(t *env.Timer, due time.Duration) bool {
	if due < s.alarmDue {
		s.notify()
	}
	return s.final.Load() == nil && s.heap.Set(t, max(due, s.Elapsed()))
}

// timersLocked returns the timers that count as work, in the order in which they fire.
func (s *Scheduler) timersLocked() []*env.Timer {
	timers := slices.DeleteFunc(s.heap.DueBy(env.Never), func(t *env.Timer) bool { return t.Background })
	sortTimers(timers)
	return timers
}
