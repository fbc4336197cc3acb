package virtualtime

import (
	"context"
	"testing"

	"github.com/sluice/sluice/internal/check"
)

// Run calls test with a new [Scheduler] and a context that is on its clock. When test
// returns, Run finishes what is due at that instant, and fails t if any timer or task is
// left, as it is when a pipeline was not ended or a handler was not shut down. Then it
// cancels the context.
//
// Run also fails t if a task does not return (see [TaskBudget]), or if it finds that the
// code needs [InBubble].
func Run(t testing.TB, test func(ctx context.Context, vt *Scheduler), opts ...Option) {
	t.Helper()
	check.NotNil("virtualtime.Run", "test", test != nil)
	newScheduler(t, configure("virtualtime.Run", ofTest, opts), nil).run(t, test)
}

// run reports whether test left nothing behind.
func (s *Scheduler) run(t testing.TB, test func(context.Context, *Scheduler)) bool {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	s.cancelRun = cancel
	s.watchdog = &watchdog{
		t:        t,
		progress: s.tasksRun,
		fail:     func(err error) { t.Errorf("virtualtime: the context was cancelled to end %v", err) },
		cancel: func() {
			cancel()
			s.flushWatchers()
		},
	}
	defer s.close(s.watchdog)
	defer cancel()
	test(s.Context(ctx), s)
	if err := s.advance(0); err != nil {
		t.Errorf("%v", err)
		return false
	}
	if s.whyHalted() != nil {
		return false // Work is bound to be left over, and close says why.
	}
	if s.Pending() > 0 {
		t.Errorf("virtualtime: work is left over at %v; end each pipeline and shut each handler down%s",
			s.Elapsed(), s.describePending())
		return false
	}
	return true
}
