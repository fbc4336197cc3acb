package virtualtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/env"
)

// A fault is something that a test has done which virtual time cannot follow. The first
// one fails the test, even if the code under test swallows the error that it is given.

const useInBubble = "run the test inside synctest.Test, with the option virtualtime.InBubble"

var (
	errTwoGoroutines = errors.New("virtualtime: two goroutines used the virtual clock at once, " +
		"as happens with go statements, errgroup and Flux.Chan; " + useInBubble)
	errRealDeadline = errors.New("virtualtime: the virtual clock passed the deadline of a context, " +
		"which did not end because context.WithTimeout counts real time; " + useInBubble)
)

func (s *Scheduler) recordFault(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = cmp.Or(s.fault, err)
}

// halt records a fault after which no order can be kept. No more tasks are started, and
// every wait returns err.
func (s *Scheduler) halt(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.haltedBy != nil {
		return
	}
	if s.haltedBy = err; !errors.Is(err, errTestOver) {
		s.fault = cmp.Or(s.fault, err)
	}
	close(s.halted)
	s.mode.notify()
}

// whyHalted returns nil unless the Scheduler has halted.
func (s *Scheduler) whyHalted() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.haltedBy
}

// whyNoWaiting returns nil unless tasks may no longer be parked.
func (s *Scheduler) whyNoWaiting() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.haltedBy == nil && s.closing {
		return errTestOver
	}
	return s.haltedBy
}

// reportFault fails t if there has been a fault since the last report.
func (s *Scheduler) reportFault(t testing.TB) {
	t.Helper()
	s.mu.Lock()
	fault := s.fault
	s.fault = nil
	s.mu.Unlock()
	if fault != nil {
		t.Errorf("%v", fault)
	}
}

// noteGuard records the deadline of ctx if it is a guard: a limit on the real time of the
// test, which the virtual clock may pass. That is a deadline that ctx had before it was put
// on that clock, or one that the test's goroutine gives to anything but Sleep. The latter
// might be meant for virtual time, but nothing shows that, and a sound test must not fail.
func (s *Scheduler) noteGuard(ctx context.Context) {
	deadline, ok := s.unguardedDeadline(ctx)
	if !ok {
		return
	}
	if _, virtual := env.RuntimeOf(ctx).(*runtime); !virtual || currentCaller() == testsGoroutine {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.guards[deadline] = true
	}
}

// unguardedDeadline returns the deadline of ctx if it is in real time, and is no known guard.
func (s *Scheduler) unguardedDeadline(ctx context.Context) (deadline time.Time, ok bool) {
	deadline, ok = ctx.Deadline()
	if !ok || !isRealTime(deadline) || isRealTime(s.cfg.start) || s.cfg.inBubble {
		return deadline, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return deadline, !s.guards[deadline]
}

// watchDeadline is called as a wait on ctx begins, and its result as the wait ends. That
// returns a fault if ctx has a deadline in real time that would have ended the wait.
func (s *Scheduler) watchDeadline(ctx context.Context, w *wait) (missed func() error) {
	if !w.sleeping {
		s.noteGuard(ctx)
	}
	deadline, ok := s.unguardedDeadline(ctx)
	if !ok || ctx.Err() != nil {
		return func() error { return nil }
	}
	due := s.latestDue(deadline)
	return func() error {
		if s.Elapsed() <= due || errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return nil
		}
		err := fmt.Errorf("%w (it was due by %v, and the wait lasted until %v)", errRealDeadline, due.Round(time.Millisecond), s.Elapsed())
		s.recordFault(err)
		return err
	}
}

// latestDue is a virtual time by which deadline is surely due. Its timeout is unknown,
// but it was set after the Scheduler was made, and before it was first seen here.
func (s *Scheduler) latestDue(deadline time.Time) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, seen := s.deadlines[deadline]; !seen {
		if len(s.deadlines) == keptDeadlines {
			clear(s.deadlines)
		}
		s.deadlines[deadline] = env.Later(s.Elapsed(), deadline.Sub(s.made))
	}
	return s.deadlines[deadline]
}

// keptDeadlines limits the memory of a long run that has a deadline for every call.
const keptDeadlines = 1 << 16

// isRealTime reports whether t comes from the machine's clock, which alone gives it a
// monotonic reading. The virtual clock and that of a synctest bubble do not.
func isRealTime(t time.Time) bool { return t != t.Round(0) }
