package virtualtime

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
)

// ErrStuck is matched by the error of a wait that virtual time cannot end.
var ErrStuck = errors.New("virtualtime: stuck")

// A Scheduler is a virtual clock, with the timers and tasks that wait on it. They
// run only while the test's goroutine is advancing it or waiting. It is also a
// scheduler.Scheduler, with any number of workers.
type Scheduler struct {
	cfg      config
	watchdog *watchdog    // nil unless there is a test to fail
	now      atomic.Int64 // a time.Duration since the start

	mu       sync.Mutex
	heap     env.Heap
	pools    map[*env.Pool]*standIn // those that have work
	waits    []*wait
	random   *rand.Rand
	order    *order // nil unless exploring
	ran      int
	lanes    int32
	goal     *goal    // what the test's goroutine is driving towards
	current  *carrier // nil unless a task is running
	closing  bool     // parked tasks are being let go
	anywhere *env.Pool
}

// New returns a Scheduler at its start time. [Run] also checks for leftover work.
func New(opts ...Option) *Scheduler {
	return newScheduler(configure("virtualtime.New", ofScheduler, opts))
}

func newScheduler(cfg config) *Scheduler {
	return &Scheduler{
		cfg:      cfg,
		pools:    map[*env.Pool]*standIn{},
		random:   newRandom(cfg.seed, jitterStream),
		anywhere: env.NewPool(env.Limits{Workers: 1 << 30}),
	}
}

// Context returns parent with this Scheduler as its clock.
func (s *Scheduler) Context(parent context.Context) context.Context {
	return env.WithRuntime(parent, (*runtime)(s))
}

// Schedule runs task at the current instant, after what is already due.
func (s *Scheduler) Schedule(ctx context.Context, task func(context.Context)) error {
	check.NotNil("virtualtime.Scheduler.Schedule", "task", task != nil)
	(*runtime)(s).Submit(s.anywhere, &env.Call{Context: s.Context(ctx), Func: task}, false)
	return nil
}

// Advance runs all that is due, up to and including d from now, and leaves the
// clock there. It panics if it is called from a task, or if one instant uses up the
// [TaskBudget].
func (s *Scheduler) Advance(d time.Duration) {
	check.NotNegative("virtualtime.Scheduler.Advance", "d", d)
	if err := s.advance(d); err != nil {
		panic(err)
	}
}

func (s *Scheduler) advance(d time.Duration) error {
	g := &goal{until: min(env.Later(s.Elapsed(), d), endOfTime)}
	if s.drive(g); g.exhausted {
		return s.stuck(g)
	}
	s.moveTo(g.until)
	return nil
}

func (s *Scheduler) moveTo(t time.Duration) { s.now.Store(int64(t)) }

// Seed is the seed of this run: that of the [Seed] option, or the one that [Explore]
// has chosen. A test that makes up its input should seed that with it.
func (s *Scheduler) Seed() uint64 { return s.cfg.seed }

// The streams of one seed. They are arbitrary, so that a test's own is another.
const (
	jitterStream = 0x9e3779b97f4a7c15
	orderStream  = 0xbf58476d1ce4e5b9
)

func newRandom(seed, stream uint64) *rand.Rand {
	return rand.New(rand.NewPCG(seed, stream)) //nolint:gosec // It is meant to repeat.
}

func (s *Scheduler) tasksRun() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ran
}

// Elapsed is how far the clock has moved.
func (s *Scheduler) Elapsed() time.Duration { return time.Duration(s.now.Load()) }

// Pending is the number of timers that have not fired, and of tasks that are
// queued or parked.
func (s *Scheduler) Pending() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.heap.Len() + s.queued() + len(s.parked())
}
