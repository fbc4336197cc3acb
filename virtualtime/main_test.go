package virtualtime_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/virtualtime"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const day = 24 * time.Hour

var errBoom = errors.New("boom")

// A recorder is a testing.TB that keeps its failures to itself.
type recorder struct {
	testing.TB
	failures []string
	cleanups []func()
	carryOn  bool // Fatalf returns, as it does in some fakes
}

func (r *recorder) Errorf(format string, args ...any) {
	r.failures = append(r.failures, fmt.Sprintf(format, args...))
}

func (r *recorder) Fatalf(format string, args ...any) {
	r.Errorf(format, args...)
	r.FailNow()
}

func (r *recorder) FailNow() {
	if !r.carryOn {
		runtime.Goexit()
	}
}

func (r *recorder) Failed() bool      { return len(r.failures) > 0 }
func (r *recorder) Cleanup(fn func()) { r.cleanups = append(r.cleanups, fn) }

func (r *recorder) run(test func(testing.TB)) []string {
	var done sync.WaitGroup
	done.Go(func() { test(r) })
	done.Wait()
	for _, fn := range r.cleanups {
		fn()
	}
	return r.failures
}

// failureOf runs a test that should fail, and returns all that it said.
func failureOf(t *testing.T, test func(testing.TB)) string {
	t.Helper()
	failures := (&recorder{TB: t}).run(test)
	require.NotEmpty(t, failures, "it passed")
	return strings.Join(failures, "\n")
}

// inBothBubbles runs test where Run starts the bubble, and where it joins one.
func inBothBubbles(t *testing.T, test func(*testing.T)) {
	t.Run("Started", test)
	t.Run("Joined", func(t *testing.T) { synctest.Test(t, test) })
}

// inRun is virtualtime.Run for a test that needs neither of its arguments.
func inRun(t testing.TB, test func(), opts ...virtualtime.Option) {
	t.Helper()
	virtualtime.Run(t, func(context.Context, *virtualtime.Scheduler) { test() }, opts...)
}

// failureInRun is failureOf for a test that is inside Run.
func failureInRun(t *testing.T, test func(testing.TB), opts ...virtualtime.Option) string {
	t.Helper()
	return failureOf(t, func(tb testing.TB) { inRun(tb, func() { test(tb) }, opts...) })
}
