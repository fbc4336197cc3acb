package virtualtime

import (
	"context"
	"errors"
	"fmt"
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

var errTestOver = fmt.Errorf("%w: the test is over", ErrStuck)

// A Scheduler is a virtual clock, with the timers and tasks that wait on it. It is also a
// scheduler.Scheduler, with any number of workers.
type Scheduler struct {
	cfg   config
	order *order // nil unless exploring
	trace *trace // nil unless Explore is repeating a failure

	// These are set before the first task starts.
	t          testing.TB      // nil unless the test made the bubble, and so has to be told of a fault at once
	abandon    func(error)     // ends a test that has stalled; it is called outside the bubble
	testDone   <-chan struct{} // the Done of the test's own context, if that is outside the bubble
	runContext context.Context //nolint:containedctx // It is for scripts that are given none.
	cancelRun  func()          // nil outside Run
	simulating bool            // work may be left over
	bubble     string
	start      time.Time
	driver     *driver
	finished   chan struct{} // tells the test's goroutine that its goal is finished
	stopped    chan struct{} // closed when the driver has taken its last step

	goal     atomic.Pointer[goal]          // what the test's goroutine is waiting for
	exit     atomic.Pointer[exit]          // a task's exit, which the test's goroutine has yet to repeat
	stalled  atomic.Bool                   // the watchdog has abandoned the test
	left     atomic.Bool                   // the bubble is done with the Scheduler, so the watchdog is too
	progress atomic.Int64                  // counts tasks, parked goroutines and signals
	final    atomic.Pointer[time.Duration] // where the clock stopped; the channels may not be used after that

	mu        sync.Mutex
	heap      env.Heap
	pools     map[*env.Pool]*virtualPool // those that have work
	running   map[uint64]env.Task        // by the order in which they started
	started   uint64
	alarmDue  time.Duration // when an idle driver will look again
	parked    map[*wait]struct{}
	ended     []*wait // those that are over, and not yet in the heap
	waitsMade uint64
	random    *rand.Rand
	lanes     int
	foreign   map[<-chan struct{}]string // the Done of each context that was put on the clock, and at which line

	scripts      int  // how many are open
	afterScripts bool // a script has ended while a task was running

	closing  bool // parked goroutines are being let go
	haltedBy error
	faults   error
}

func newScheduler(cfg config, order *order) *Scheduler {
	cfg.limits = cfg.or(limits{defaultBudget, defaultHorizon})
	return &Scheduler{
		cfg:        cfg,
		runContext: context.Background(),
		order:      order,
		pools:      map[*env.Pool]*virtualPool{},
		running:    map[uint64]env.Task{},
		parked:     map[*wait]struct{}{},
		foreign:    map[<-chan struct{}]string{},
		random:     newRandom(cfg.seed, jitterStream),
	}
}

// Context returns parent with this Scheduler as its clock. Parent must be the Context of the
// test's testing.T, or else be made inside [Run] and have ended when that returns.
func (s *Scheduler) Context(parent context.Context) context.Context {
	if s.testDone != nil && env.RuntimeOf(parent) != (runtime{s}) {
		if done := parent.Done(); done == s.testDone {
			parent = context.WithoutCancel(parent) // It outlasts the bubble, and a wait on it would stop the clock.
		} else if done != nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.foreign[done] = usersLine()
		}
	}
	return env.WithRuntime(parent, runtime{s})
}

// Schedule runs task at the current instant, after what is already due.
func (s *Scheduler) Schedule(ctx context.Context, task func(context.Context)) error {
	check.NotNil("virtualtime.Scheduler.Schedule", "task", task != nil)
	runtime{s}.Go(nil, &env.Call{Context: s.Context(ctx), Func: task})
	return nil
}

// Advance runs all that is due, up to and including d from now, and leaves the clock there.
// It returns once every other goroutine is blocked, so Advance(0) takes the place of
// synctest.Wait. It is for the test's goroutine, and panics if one instant uses up the
// [TaskBudget], or if it would pass the end of the clock in 2262.
func (s *Scheduler) Advance(d time.Duration) {
	check.NotNegative("virtualtime.Scheduler.Advance", "d", d)
	if err := s.advance(d); err != nil {
		panic(err)
	}
}

func (s *Scheduler) advance(d time.Duration) error {
	if s.final.Load() != nil {
		return errTestOver
	}
	g := &goal{until: env.Later(s.Elapsed(), d)}
	if s.drive(g); s.cutShort(g) {
		return s.stuck(g)
	}
	return nil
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

// Elapsed is how far the clock has moved.
func (s *Scheduler) Elapsed() time.Duration {
	if final := s.final.Load(); final != nil {
		return *final
	}
	return time.Since(s.start)
}

// Pending is the number of timers that have not fired, and of tasks that are
// queued, or have started and are blocked.
func (s *Scheduler) Pending() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.timersLocked()) + s.queuedLocked() + len(s.running)
}
