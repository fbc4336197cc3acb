package virtualtime

import (
	"context"
	"testing"
)

// Run calls test with a new [Scheduler] and a context that is on it. When test
// returns, Run finishes what is due at that instant, and fails t if any timer or
// task is left: a pipeline that was not ended, or a handler that was not shut down.
// Then it cancels the context.
func Run(t testing.TB, test func(ctx context.Context, vt *Scheduler), opts ...Option) {
	t.Helper()
	vt := New(opts...)
	ctx, cancel := context.WithCancel(context.Background())
	defer vt.close()
	defer cancel()
	test(vt.Context(ctx), vt)
	if err := vt.advance(0); err != nil {
		t.Errorf("%v", err)
	} else if vt.Pending() > 0 {
		t.Errorf("virtualtime: work is left over at %v; end each pipeline and shut each handler down%s",
			vt.Elapsed(), vt.describePending())
	}
}

// close lets parked tasks return, so that none of their goroutines outlives the test.
func (s *Scheduler) close() {
	s.mu.Lock()
	s.closing = true
	s.mu.Unlock()
	s.drive(&goal{until: s.Elapsed()})
}
