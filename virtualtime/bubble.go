package virtualtime

import (
	"fmt"
	goruntime "runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/internal/env"
)

// An outcome is how a function in a bubble ended.
type outcome struct {
	exit     *exit
	faults   error
	blocked  error // it will not return, so its bubble has been abandoned
	outlived error // it has returned, and left goroutines or a context behind
}

// inBubble opens the Scheduler and calls fn, in the caller's bubble or else in a new one.
// For [Simulate], t is nil.
func (s *Scheduler) inBubble(t testing.TB, fn func()) (out outcome) {
	if bubble := currentBubble(); bubble == "" {
		out = s.inNewBubble(t, fn)
	} else if clockOf(bubble) != nil {
		panic("virtualtime: a bubble has one clock, so Run, Explore and Simulate cannot be called " +
			"inside one another or while a script is open; a subtest goes around Run")
	} else {
		s.join(t, bubble)
		defer s.leave()
		fn()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	out.faults = s.faults
	return out
}

// join opens the Scheduler in a bubble that the test has started.
func (s *Scheduler) join(t testing.TB, bubble string) {
	name := "Simulate"
	if s.t = t; t != nil {
		name = t.Name()
	}
	s.abandon = func(why error) { panic(fmt.Errorf("%s: %w", name, why)) } // Its goroutine is beyond reach.
	s.open(bubble)
	// Every goroutine and timer that a bubble starts is inside it, but a cleanup runs outside.
	goruntime.AddCleanup(new(*int), func(s *Scheduler) { s.watch(0, 0) }, s)
	goruntime.GC()
}

// inNewBubble keeps the caller's goroutine out of the bubble, so that it can go on even if
// the bubble never ends.
func (s *Scheduler) inNewBubble(t testing.TB, fn func()) outcome {
	if t != nil {
		// A context makes its channel on first use. If that were in the bubble, closing it would be fatal.
		s.testDone = t.Context().Done()
	}
	host, ok := t.(*testing.T)
	if !ok {
		host = new(testing.T) // Go does not promise that this works, so CI tries it on each new version.
	}
	ended := make(chan outcome, 2)
	s.abandon = func(why error) { ended <- outcome{blocked: why} }
	defer s.leave()
	s.watch(0, 0)
	go s.hostBubble(host, fn, ended)
	out := <-ended
	if out.blocked != nil {
		s.final.CompareAndSwap(nil, new(time.Duration))
		s.halt(errTestOver)
		out.exit = s.exit.Swap(nil)
	}
	return out
}

func (s *Scheduler) hostBubble(t *testing.T, fn func(), ended chan<- outcome) {
	var (
		out      outcome
		returned bool
	)
	defer func() {
		switch deadlock := recover(); {
		case deadlock == nil:
		case s.bubble == "": // It is synctest's refusal to start.
			out.exit = &exit{panicked: deadlock}
		case returned:
			out.outlived = fmt.Errorf("virtualtime: the test is over, but goroutines are left; end them before it returns, "+
				"with defer and not t.Cleanup%s", describeGoroutines(goroutinesIn(s.bubble)))
		default:
			out.blocked = fmt.Errorf("virtualtime: the test is blocked for good, as every goroutine is waiting and no timer is set%s",
				describeGoroutines(goroutinesIn(s.bubble)))
		}
		ended <- out
	}()
	synctest.Test(t, func(*testing.T) {
		// The test fails a T that is not the bubble's, so it must not end the bubble's own goroutine.
		done := make(chan struct{})
		go func() {
			defer close(done)
			catchExit(func() {
				s.open(currentBubble())
				fn()
			}, func(e *exit) { out.exit = e })
		}()
		<-done
		returned, out.outlived = true, s.checkContexts()
	})
}

// checkContexts looks for a context that outlives the bubble. One that made its channel there
// cannot be mended, and Go ends the process when it is cancelled.
func (s *Scheduler) checkContexts() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for done, line := range s.foreign {
		if !env.Closed(done) {
			return fmt.Errorf("virtualtime: the context that is used at %s outlives Run, and Go may end the process "+
				"when it is cancelled; make it inside Run, and cancel it with defer", line)
		}
	}
	return nil
}
