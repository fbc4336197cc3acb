package virtualtime

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/env"
)

// Steps is a script that checks one subscription, signal by signal. Each step runs
// at once and fails at its own line, with t.Fatalf; no later step does anything.
// Call the steps from the test's goroutine.
//
// A step that expects a signal moves the clock until one comes. It fails when
// nothing is left to run, or when it has used up the [TaskBudget].
type Steps[T any] struct {
	t      testing.TB
	probe  *probe[T]
	state  scriptState
	step   string // the name of the current one
	taken  int
	record *[]T
}

type scriptState uint8

const (
	scriptOpen scriptState = iota
	scriptEnded
	scriptFailed
)

// Verify subscribes to f in virtual time, with unbounded demand, and returns the script that
// checks it. Call it inside [Run] or synctest.Test, and make the channels and goroutines of
// f there too.
//
// The script must end with [Steps.ExpectComplete], [Steps.ExpectError],
// [Steps.ExpectErrorMatches] or [Steps.ThenCancel], or else t fails when it is over.
//
// Reactor: StepVerifier.withVirtualTime.
func Verify[T any](t testing.TB, f flux.Flux[T], opts ...Option) *Steps[T] {
	t.Helper()
	p := newProbe[T](t, "virtualtime.Verify", ofSubscription, opts)
	if p == nil {
		return &Steps[T]{t: t, state: scriptFailed}
	}
	s, start := &Steps[T]{t: t, probe: p}, usersLine()
	t.Cleanup(func() {
		t.Helper()
		if s.state == scriptOpen {
			t.Errorf("virtualtime: the script that starts at %s was left unfinished; "+
				"end it with ExpectComplete, ExpectError or ThenCancel", start)
		}
		if s.probe != nil && s.probe.vt.final.Load() == nil { // Run has ended its own scripts by now.
			s.finish(scriptFailed)
		}
	})
	return s.do("Verify", func() error {
		s.act(func() { p.subscribe(f) })
		return nil
	})
}

// do runs one step, unless an earlier one has failed.
func (s *Steps[T]) do(name string, step func() error) *Steps[T] {
	s.t.Helper()
	switch s.state {
	case scriptFailed:
	case scriptEnded:
		s.state = scriptFailed
		s.t.Fatalf("virtualtime: %s: the script has already ended with %s", name, s.step)
	case scriptOpen:
		// A step that does not return has failed the test in its own way.
		s.step, s.state = name, scriptFailed
		if err := step(); err != nil {
			s.finish(scriptFailed)
			s.t.Fatalf("virtualtime: %s: %v", name, err)
		} else {
			s.state = scriptOpen
		}
	}
	return s
}

// doLast runs a step that ends the script.
func (s *Steps[T]) doLast(name string, step func() error) {
	s.t.Helper()
	if s.do(name, step); s.state == scriptOpen {
		s.finish(scriptEnded)
	}
}

// finish lets go of the probe, which the test's cleanup would otherwise keep.
func (s *Steps[T]) finish(state scriptState) {
	p := s.probe
	s.state, s.probe = state, nil
	p.release()
}

// act runs fn as a task, and then all else that is due.
func (s *Steps[T]) act(fn func()) {
	s.probe.after(0, fn)
	s.probe.finishInstant()
}

// await moves the clock until met reports true. If it cannot, the error has want's
// description of what was missing.
func (s *Steps[T]) await(met func() bool, want func() string) error {
	if met() {
		return nil
	}
	g := &goal{until: env.Never, met: met}
	if s.probe.drive(g); g.reached {
		return nil
	}
	hint := ""
	if s.probe.read().demand == 0 {
		hint = "\n\tno value is requested; is a ThenRequest missing?"
	}
	return s.probe.explain(fmt.Errorf("want %s, but %s%s", want(), s.probe.vt.whyStuck(g), hint))
}

// pass moves the clock on by d, or until interrupted reports true.
func (s *Steps[T]) pass(d time.Duration, interrupted func() bool) error {
	if d < 0 {
		return fmt.Errorf("d must not be negative, got %v", d)
	}
	p := s.probe
	g := &goal{until: env.Later(p.vt.Elapsed(), d), met: interrupted}
	if p.drive(g); p.vt.cutShort(g) && !g.reached {
		return p.explain(fmt.Errorf("want the clock to move by %v, but %s", d, p.vt.whyStuck(g)))
	}
	return nil
}

// consume takes up to limit values, for as long as accept agrees. It returns how many it took.
func (s *Steps[T]) consume(limit int, accept func(i int, v T) bool, want func(i int) string) (n int, err error) {
	err = s.await(func() bool {
		for ; n < limit; n++ {
			next := s.probe.peek()
			if next == nil || next.kind != onNext || !accept(n, next.value) {
				return next != nil
			}
			s.probe.take()
			if s.taken++; s.record != nil {
				*s.record = append(*s.record, next.value)
			}
		}
		return true
	}, func() string { return want(n) })
	return n, err
}

// expectValues is consume for a step that needs all of its values.
func (s *Steps[T]) expectValues(count int, accept func(i int, v T) bool, want func(i int) string) error {
	n, err := s.consume(count, accept, want)
	if err == nil && n < count {
		return s.mismatch(want(n))
	}
	return err
}

func (s *Steps[T]) expectEnding(k kind, want string, accept func(error) bool) error {
	err := s.await(s.hasSignal, func() string { return want })
	if next := s.probe.peek(); err == nil && (next.kind != k || !accept(next.err)) {
		return s.mismatch(want)
	}
	return err
}

func (s *Steps[T]) hasSignal() bool { return s.probe.peek() != nil }

// mismatch is the error for the next signal.
func (s *Steps[T]) mismatch(want string) error {
	got := s.probe.peek()
	return fmt.Errorf("signal %d, at %v, is not the one expected\n\twant: %s\n\tgot:  %v", s.taken+1, got.at, want, got)
}
