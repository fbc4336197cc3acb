package virtualtime

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/sluice/sluice/internal/env"
)

// ExpectSubscription waits for the Flux to call OnSubscribe. No other step needs it
// to come first.
func (s *Steps[T]) ExpectSubscription() *Steps[T] {
	s.t.Helper()
	return s.do("ExpectSubscription", func() error {
		return s.await(func() bool { return s.probe.read().subscribed }, func() string { return "a call of OnSubscribe" })
	})
}

// ExpectNext expects these values, in order. It compares with [reflect.DeepEqual].
func (s *Steps[T]) ExpectNext(values ...T) *Steps[T] {
	s.t.Helper()
	return s.do("ExpectNext", func() error {
		return s.expectValues(len(values),
			func(i int, v T) bool { return reflect.DeepEqual(values[i], v) },
			func(i int) string { return "value " + show(values[i]) })
	})
}

// ExpectNextCount expects n values, whatever they are.
func (s *Steps[T]) ExpectNextCount(n int) *Steps[T] {
	s.t.Helper()
	return s.do("ExpectNextCount", func() error {
		if n < 0 {
			return fmt.Errorf("n must not be negative, got %d", n)
		}
		return s.expectValues(n,
			func(int, T) bool { return true },
			func(i int) string { return fmt.Sprintf("%d values (%d have come)", n, i) })
	})
}

// ExpectNextMatches expects a value for which match returns true.
func (s *Steps[T]) ExpectNextMatches(match func(T) bool) *Steps[T] {
	s.t.Helper()
	return s.do("ExpectNextMatches", func() error {
		return s.expectValues(1,
			func(_ int, v T) bool { return match(v) },
			func(int) string { return "a value that the function accepts" })
	})
}

// ThenConsumeWhile takes values for as long as match returns true. The signal that
// stops it, another value or the ending, is left for the next step.
func (s *Steps[T]) ThenConsumeWhile(match func(T) bool) *Steps[T] {
	s.t.Helper()
	return s.do("ThenConsumeWhile", func() error {
		_, err := s.consume(math.MaxInt,
			func(_ int, v T) bool { return match(v) },
			func(i int) string {
				return fmt.Sprintf("an ending or a value that the function refuses (it has accepted %d)", i)
			})
		return err
	})
}

// RecordInto appends to *values each value that a later step takes. Nil stops that.
//
// Reactor: recordWith.
func (s *Steps[T]) RecordInto(values *[]T) *Steps[T] {
	s.t.Helper()
	return s.do("RecordInto", func() error {
		s.record = values
		return nil
	})
}

// ExpectNoEvent moves the clock on by d, and expects no value or ending before then.
// One at exactly d is left for the next step.
func (s *Steps[T]) ExpectNoEvent(d time.Duration) *Steps[T] {
	s.t.Helper()
	return s.do("ExpectNoEvent", func() error {
		start := s.probe.elapsed()
		end := env.Later(start, d)
		if err := s.pass(d, s.hasSignal); err != nil {
			return err
		}
		if next := s.probe.peek(); next != nil && next.at < end {
			return s.mismatch(fmt.Sprintf("no signal for %v, from %v until %v", d, start, end))
		}
		return nil
	})
}

// ExpectElapsed expects the clock to be exactly d from the start of the script, or of Run if the
// script has its context. After a step that waited for a value, that is when the value came.
func (s *Steps[T]) ExpectElapsed(d time.Duration) *Steps[T] {
	s.t.Helper()
	return s.do("ExpectElapsed", func() error {
		if now := s.probe.elapsed(); now != d {
			return fmt.Errorf("want the clock at %v, but it is at %v", d, now)
		}
		return nil
	})
}

// ThenAwait moves the clock on by d. Signals that come meanwhile wait for later steps.
func (s *Steps[T]) ThenAwait(d time.Duration) *Steps[T] {
	s.t.Helper()
	return s.do("ThenAwait", func() error { return s.pass(d, func() bool { return false }) })
}

// ThenRequest requests n more values.
func (s *Steps[T]) ThenRequest(n int64) *Steps[T] {
	s.t.Helper()
	return s.do("ThenRequest", func() error {
		if n <= 0 {
			return fmt.Errorf("n must be positive, got %d", n)
		}
		p := s.probe
		s.act(func() { p.request(n) })
		return nil
	})
}

// Then calls fn on the test's goroutine, to emit a value or to assert something, and
// runs what that makes due.
func (s *Steps[T]) Then(fn func()) *Steps[T] {
	s.t.Helper()
	return s.do("Then", func() error {
		fn()
		s.probe.finishInstant()
		return nil
	})
}

// ExpectComplete expects completion, and ends the script.
func (s *Steps[T]) ExpectComplete() {
	s.t.Helper()
	s.doLast("ExpectComplete", func() error {
		return s.expectEnding(onComplete, "completion", func(error) bool { return true })
	})
}

// ExpectError expects an error that matches target by [errors.Is], and ends the script.
func (s *Steps[T]) ExpectError(target error) {
	s.t.Helper()
	s.doLast("ExpectError", func() error {
		if target == nil {
			return errors.New("target must not be nil; to accept any error, use ExpectErrorMatches")
		}
		return s.expectEnding(onError, fmt.Sprintf("an error that matches %q by errors.Is", target),
			func(err error) bool { return errors.Is(err, target) })
	})
}

// ExpectErrorMatches expects an error for which match returns true, and ends the script.
func (s *Steps[T]) ExpectErrorMatches(match func(error) bool) {
	s.t.Helper()
	s.doLast("ExpectErrorMatches", func() error {
		return s.expectEnding(onError, "an error that the function accepts", match)
	})
}

// ThenCancel cancels the subscription, and ends the script. Signals that no step has
// taken are ignored.
func (s *Steps[T]) ThenCancel() {
	s.t.Helper()
	s.doLast("ThenCancel", func() error {
		s.act(s.probe.cancel)
		if end := s.probe.read().ending; end != nil && errors.Is(end.err, errNotRequested) {
			return fmt.Errorf("at %v there was %v", end.at, end)
		}
		return nil
	})
}
