package virtualtime

import (
	"context"
	"fmt"
	"os"
	"regexp"
	goruntime "runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/check"
)

// These environment variables make Explore repeat one run.
const (
	seedVariable  = "SLUICE_SEED"
	swapsVariable = "SLUICE_SWAPS" // the order, in place of that of the seed
	tryVariable   = "SLUICE_TRY"   // in a shrinker's child, the call of Explore that is meant
)

// Explore calls test runs times, each time as [Run] does, but with another order for
// the tasks that are ready at one instant. Each run has a seed, counting up from that
// of [Seed], which decides the order and the jitter. Seed 0 has the order of Run.
//
// It stops at the first run that fails t, and looks for the fewest swaps of the usual order
// that still fail, by running the test again in child processes. It prints both sides of each
// swap by file and line, and a command that repeats the run. For that, test must make all its
// state anew, and take any random numbers of its own from [Scheduler.Seed].
//
// Every order is one that the real schedulers could produce: the timers of a pipeline
// keep their order, and a task that waits for a worker keeps its place in the queue.
//
// Explore switches between tasks only where they wait, so it cannot see a race in code
// that does not. That is the race detector's job. Nor does it choose the order of the
// user's own goroutines. The orders are a sample, so a pass is not a proof.
func Explore(t testing.TB, runs int, test func(ctx context.Context, vt *Scheduler), opts ...Option) {
	t.Helper()
	const function = "virtualtime.Explore"
	check.Positive(function, "runs", runs)
	check.NotNil(function, "test", test != nil)
	cfg := configure(function, ofWaits, opts)
	_, file, line, _ := goruntime.Caller(1)
	call := fmt.Sprintf("%s:%d", file, line)
	if meant := os.Getenv(tryVariable); meant != "" && meant != call {
		return
	}
	replaying := false
	if text := os.Getenv(seedVariable); text != "" {
		seed, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			t.Fatalf("%s: %s must be the seed that a failure printed, got %q", function, seedVariable, text)
			return
		}
		t.Logf("%s: %s is set, so only seed %d is run", function, seedVariable, seed)
		cfg.seed, runs, replaying = seed, 1, true
	}
	if t.Failed() {
		t.Errorf("%s: the test has failed already, so a failing order could not be told from the rest", function)
		return
	}
	used := false
	for run := 1; run <= runs; run++ {
		s := newScheduler(cfg, newOrder(cfg.seed))
		if replaying {
			s.trace = newTrace()
		}
		if !s.explore(t, test, call, fmt.Sprintf("run %d of %d", run, runs)) {
			return
		}
		used = used || s.lanes > 0 || s.started > 0
		cfg.seed++
	}
	if !used && !replaying {
		t.Errorf("%s: nothing used its clock, so there was no order to explore; "+
			"give pipelines and handlers the context that the test is given", function)
	}
}

// explore makes one run, and reports whether it passed.
func (s *Scheduler) explore(t testing.TB, test func(context.Context, *Scheduler), call, run string) (passed bool) {
	t.Helper()
	defer func() { // Deferred, so that it follows t.Fatal or a panic too.
		t.Helper()
		if passed || t.Skipped() {
			return
		}
		cause, swaps := s.findCause(t.Name(), call)
		command := fmt.Sprintf("%s=%d go test -run '%s'", seedVariable, s.cfg.seed, strings.ReplaceAll(runPattern(t.Name()), "'", `'\''`))
		if len(swaps) > 0 {
			command = swapsSetting(swaps) + " " + command
		}
		t.Errorf("virtualtime.Explore: %s failed, with seed %d. %s\nTo replay it:\n\t%s", run, s.cfg.seed, cause, command)
	}()
	s.runTest(t, test)
	return !t.Failed()
}

// findCause describes the swaps that make a failed run fail. In a shrinker's child, it ends the process.
func (s *Scheduler) findCause(test, call string) (cause string, swaps []swap) {
	var turns []*turn
	switch {
	case s.stalled.Load():
		return "Its order was not looked into, as each try would stall too.", nil
	case os.Getenv(tryVariable) != "":
		endTry(s.trace.turns)
	case s.trace != nil:
		turns = s.trace.turns
	case s.order.departed:
		var failed bool
		if turns, failed = shrink(test, call, s.cfg.seed); !failed {
			return "It did not fail when the test was run alone in another process, so the swaps that cause it are not known.", nil
		}
	}
	swaps = swapsIn(turns)
	return describeSwaps(swaps), swaps
}

// runPattern is the argument of -run that selects one test.
func runPattern(name string) string {
	return "^" + strings.ReplaceAll(regexp.QuoteMeta(name), "/", "$/^") + "$"
}
