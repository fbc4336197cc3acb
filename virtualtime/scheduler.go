package virtualtime

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
)

// ErrStuck is matched by the error of a wait that virtual time cannot end.
var ErrStuck = errors.New("virtualtime: stuck")

// A Scheduler is a virtual clock, with the timers and tasks that wait on it. They run only
// while the test's goroutine is waiting: in [Scheduler.Advance] or in Sluice, or, with
// [InBubble], anywhere. It is also a scheduler.Scheduler, with any number of workers.
type Scheduler struct {
	cfg       config
	mode      mode
	made      time.Time // in real time
	watchdog  *watchdog // nil outside Run
	cancelRun func()    // nil outside Run
	anywhere  *env.Pool

	goal   atomic.Pointer[goal] // what the test's goroutine is waiting for
	exit   atomic.Pointer[exit] // a task's exit, which it has yet to repeat
	halted chan struct{}

	mu        sync.Mutex
	heap      env.Heap
	pools     map[*env.Pool]*virtualPool // those that have work
	waits     map[*wait]bool             // those not yet in the heap, and whether each is in ended
	ended     []*wait
	waitsMade uint64
	deadlines map[time.Time]time.Duration // see latestDue
	guards    map[time.Time]bool          // see noteGuard
	random    *rand.Rand
	order     *order // nil unless exploring
	ran       int
	lanes     int32
	closing   bool // parked tasks are being let go
	fault     error
	haltedBy  error
}

// New returns a Scheduler at its start time. In a test, prefer [Run], which also checks for
// leftover work, and can fail the test if the code needs [InBubble]. Under New, only the
// wait concerned says so, by returning an error.
func New(opts ...Option) *Scheduler {
	return newScheduler(nil, configure("virtualtime.New", ofScheduler, opts), nil)
}

// newScheduler needs t only in a bubble, where the Scheduler must be closed.
func newScheduler(t testing.TB, cfg config, order *order) *Scheduler {
	s := &Scheduler{
		cfg:       cfg,
		made:      time.Now(),
		anywhere:  env.NewPool(env.Limits{Workers: 1 << 30}),
		halted:    make(chan struct{}),
		pools:     map[*env.Pool]*virtualPool{},
		waits:     map[*wait]bool{},
		deadlines: map[time.Time]time.Duration{},
		guards:    map[time.Time]bool{},
		random:    newRandom(cfg.seed, jitterStream),
		order:     order,
	}
	if cfg.inBubble {
		b := newBubble(t, s)
		s.mode, s.cfg.start = b, b.start
		b.startDriver()
	} else {
		s.mode = newStandalone(s)
	}
	return s
}

// Context returns parent with this Scheduler as its clock.
func (s *Scheduler) Context(parent context.Context) context.Context {
	s.noteGuard(parent)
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
//
// In a bubble it returns once every other goroutine is blocked, so Advance(0) takes the
// place of synctest.Wait.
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
	s.mode.moveTo(g.until)
	return nil
}

// setTimerLocked makes t due at the given time, or now if that has passed. It reports
// whether t was pending.
func (s *Scheduler) setTimerLocked(t *env.Timer, due time.Duration) bool {
	s.mode.notify()
	return s.heap.Set(t, max(due, s.Elapsed()))
}

// close lets parked tasks return, so that none of their goroutines outlives the test,
// and then reports any fault to the test that w watches.
func (s *Scheduler) close(w *watchdog) {
	w.t.Helper()
	defer s.reportFault(w.t)
	s.mu.Lock()
	s.closing = true
	for _, parked := range s.parkedLocked() {
		s.endWaitLocked(parked)
	}
	s.mu.Unlock()
	s.mode.close(w)
}

// Seed is the seed of this run: that of the [Seed] option, or the one that [Explore]
// has chosen. A test that makes up its input should seed that with it.
func (s *Scheduler) Seed() uint64 { return s.cfg.seed }

// These select two sequences of random numbers for one seed. They are arbitrary, so that
// a test which makes its own from that seed is unlikely to get the same numbers.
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
func (s *Scheduler) Elapsed() time.Duration { return s.mode.elapsed() }

// Pending is the number of timers that have not fired, and of tasks that are
// queued, or have started and are blocked.
func (s *Scheduler) Pending() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.heap.Len() + s.queuedLocked() + len(s.mode.blockedLocked())
}
