package virtualtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/internal/env"
)

// bubble is the mode inside a testing/synctest bubble, whose clock is the virtual clock.
//
// A driver goroutine waits until every other goroutine is blocked, and then starts the
// next task on a goroutine of its own. So a task may block on anything, and tasks run
// whatever the test's goroutine is waiting for.
type bubble struct {
	s     *Scheduler
	t     testing.TB
	start time.Time
	end   time.Duration // no later time fits in the bubble's clock

	wake     chan struct{} // tells an idle driver to look again
	request  chan *goal    // from the test's goroutine
	finished chan struct{} // the answer
	stopped  chan struct{} // closed when the driver has returned

	// The Scheduler's lock guards these.
	started uint64
	running map[uint64]env.Task // by the order in which they started
	latest  env.Task            // the one that the driver last gave a turn to
}

// lastYear is the one in which a bubble's clock, an int64 of nanoseconds, overflows.
const lastYear = 2262

var errWaitInProgress = errors.New("virtualtime.InBubble: another goroutine is in synctest.Wait, which allows only one; " +
	"call Scheduler.Advance(0) in its place, and let scripts that overlap share one Scheduler through WithContext")

func newBubble(t testing.TB, s *Scheduler) *bubble {
	if !waitForOthers() && isRealTime(time.Now()) {
		panic("virtualtime.InBubble: the test must be inside synctest.Test")
	}
	return &bubble{
		s: s, t: t, start: time.Now(),
		end:      time.Until(time.Date(lastYear, time.January, 1, 0, 0, 0, 0, time.UTC)),
		wake:     make(chan struct{}, 1),
		request:  make(chan *goal, 1),
		finished: make(chan struct{}, 1),
		stopped:  make(chan struct{}),
		running:  map[uint64]env.Task{},
	}
}

// waitForOthers waits until every other goroutine in the bubble is blocked. It reports false
// if there is no bubble, or if another goroutine is doing the same.
func waitForOthers() (ok bool) {
	defer func() { ok = recover() == nil }()
	synctest.Wait()
	return true
}

func (b *bubble) elapsed() time.Duration { return time.Since(b.start) }

// moveTo has nothing to do, as the driver has waited for that time.
func (b *bubble) moveTo(time.Duration) {}

// endWaitsLocked has nothing to do, as each waiting goroutine ends its own wait.
func (b *bubble) endWaitsLocked() {}

func (b *bubble) notify() {
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

func (b *bubble) drive(g *goal) {
	select {
	case b.request <- g:
		b.notify()
	case <-b.stopped:
	}
	select {
	case <-b.finished:
	case <-b.stopped:
	}
}

// await makes the wait of the test's goroutine a goal, as it is outside a bubble. Any
// other goroutine goes on when its turn comes.
func (b *bubble) await(_ context.Context, w *wait) error {
	if err := b.s.whyNoWaiting(); err != nil {
		return err
	}
	if currentCaller() == testsGoroutine {
		returned := make(chan struct{})
		defer close(returned)
		go func() {
			b.blockUntilOver(w, returned)
			b.notify()
		}()
		return b.s.driveUntilOver(w)
	}
	b.add(w)
	defer b.s.withdrawWait(w)
	b.blockUntilOver(w, w.resume)
	b.takeTurn(w)
	return cmp.Or(w.stuck, b.s.whyNoWaiting())
}

func (b *bubble) blockUntilOver(w *wait, or <-chan struct{}) {
	select {
	case <-w.done:
	case <-w.cancelled:
	case <-or:
	case <-b.stopped:
	}
}

func (b *bubble) add(w *wait) {
	b.s.mu.Lock()
	defer b.s.mu.Unlock()
	w.task, w.resume = b.latest, make(chan struct{})
	b.s.addWaitLocked(w)
	b.notify() // The horizon counts from now.
}

// takeTurn ends w, and blocks until the driver lets its goroutine go on.
func (b *bubble) takeTurn(w *wait) {
	b.s.endWait(w)
	select {
	case <-w.resume:
	case <-b.stopped:
	}
}

// keepPlace is for a goroutine of Sluice's that is about to block on a user's channel.
// It calls the result once it has woken, and goes on in its turn.
func (b *bubble) keepPlace() (rejoin func()) {
	b.s.mu.Lock()
	defer b.s.mu.Unlock()
	w := &wait{task: b.latest, resume: make(chan struct{})}
	b.s.numberWaitLocked(w)
	return func() {
		b.s.mu.Lock()
		b.s.waits[w] = false
		b.s.mu.Unlock()
		b.takeTurn(w)
	}
}

func (b *bubble) watch(ctx context.Context, w *wait) func() {
	b.add(w)
	stop := context.AfterFunc(ctx, func() { b.s.endWait(w) })
	return func() { stop() }
}

func (b *bubble) blockedLocked() (tasks []env.Task) {
	for _, number := range slices.Sorted(maps.Keys(b.running)) {
		tasks = append(tasks, b.running[number])
	}
	return tasks
}

// close lets the clock run on until every task has returned, as a function in time.Sleep
// cannot be cancelled and synctest allows no goroutine to stay behind.
func (b *bubble) close(*watchdog) {
	defer func() {
		b.s.halt(errTestOver)
		<-b.stopped
		b.s.flushWatchers()
	}()
	for {
		g := &goal{until: endOfTime, met: b.noTaskIsRunning}
		if b.s.drive(g); b.noTaskIsRunning() || env.Closed(b.stopped) {
			return
		}
		if !g.reached {
			b.s.recordFault(fmt.Errorf("virtualtime: the test is over, but a task is still blocked%s", b.s.describePending()))
			return
		}
	}
}

func (b *bubble) noTaskIsRunning() bool {
	b.s.mu.Lock()
	defer b.s.mu.Unlock()
	return len(b.running) == 0
}
