package virtualtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/sluice/sluice/internal/check"
)

// Run calls test in virtual time, with a new [Scheduler] and a context that is on its clock.
// It starts a synctest bubble, or joins the one that it is called in. So package time,
// channels and goroutines are in virtual time too.
//
// When test returns, Run finishes what is due at that instant, and fails t if any timer or
// task is left, as it is when a pipeline was not ended or a handler was not shut down. Then
// it cancels the context, and fails t if a goroutine is left. The functions of t.Cleanup run
// after that, outside the bubble, so use defer in their place.
//
// Run also fails t if the test makes no progress for five seconds of real time (see
// [TaskBudget]), and says where it is blocked. In a bubble that it has joined, it can only do
// that by a panic.
func Run(t testing.TB, test func(ctx context.Context, vt *Scheduler), opts ...Option) {
	t.Helper()
	check.NotNil("virtualtime.Run", "test", test != nil)
	newScheduler(configure("virtualtime.Run", ofWaits, opts), nil).runTest(t, test)
}

// Simulate is [Run] for an Example or a program. It panics where Run would fail a test, but
// it allows work to be left over.
func Simulate(fn func(ctx context.Context, vt *Scheduler), opts ...Option) {
	check.NotNil("virtualtime.Simulate", "fn", fn != nil)
	s := newScheduler(configure("virtualtime.Simulate", ofWaits, opts), nil)
	s.simulating = true
	out := s.inBubble(nil, func() { s.run(fn) })
	if out.exit != nil {
		out.exit.repeat()
	}
	if err := errors.Join(out.faults, out.blocked); err != nil {
		panic(err)
	}
}

func (s *Scheduler) runTest(t testing.TB, test func(context.Context, *Scheduler)) {
	t.Helper()
	out := s.inBubble(t, func() {
		s.run(func(ctx context.Context, vt *Scheduler) {
			testFunc(test).Test(ctx, vt)
			s.checkNothingIsLeft()
		})
	})
	if e := out.exit; e != nil && e.panicked == "wait already in progress" {
		out.faults, out.exit = errWaitInProgress, nil
	}
	if err := errors.Join(out.faults, out.blocked, out.outlived); err != nil {
		t.Errorf("%v", err)
		if cmp.Or(out.blocked, out.outlived) != nil && !testing.Verbose() {
			// If a cleanup touches what is left in the bubble, Go ends the process before t's log is printed.
			fmt.Fprintf(os.Stderr, "%s: %v\n", t.Name(), err)
		}
	}
	if out.exit != nil {
		out.exit.repeat()
	}
	if out.blocked != nil { // The test has not returned, so what follows Run cannot count on it.
		t.FailNow()
	}
}

type testFunc func(context.Context, *Scheduler)

// Test has that name because testify ends a failure's trace at such a function.
func (f testFunc) Test(ctx context.Context, vt *Scheduler) { f(ctx, vt) }

// run calls fn, and then closes the Scheduler.
func (s *Scheduler) run(fn func(context.Context, *Scheduler)) {
	ctx, cancel := context.WithCancel(context.Background())
	s.runContext, s.cancelRun = ctx, cancel
	defer s.close()
	defer cancel()
	fn(s.Context(ctx), s)
}

func (s *Scheduler) checkNothingIsLeft() {
	if err := s.advance(0); err != nil {
		s.addFault(err)
		return
	}
	if s.afterScripts { // A script does not wait for the calls that it cancels, as a terminal does.
		s.awaitTasks()
	}
	if s.Pending() > 0 && s.whyHalted() == nil { // After a halt work is bound to be left over, and a fault says why.
		s.addFault(fmt.Errorf("virtualtime: work is left over at %v; end each pipeline and shut each handler down%s",
			s.Elapsed(), s.describePending()))
	}
}
