package virtualtime

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/check"
)

// seedVariable names the environment variable that replays one run of Explore.
const seedVariable = "SLUICE_SEED"

// Explore calls test runs times, each time as [Run] does, but with another order for
// the tasks that are ready at one instant. Each run has a seed, counting up from that
// of [Seed], which decides the order and the jitter. Seed 0 has the order of Run.
//
// It stops at the first run that fails t, and prints the seed and the order. With the
// environment variable SLUICE_SEED set to that seed, it makes exactly that run. For
// that, test must make all its state anew, and take any random numbers of its own from
// [Scheduler.Seed].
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
	if text := os.Getenv(seedVariable); text != "" {
		seed, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			t.Fatalf("%s: %s must be the seed that a failure printed, got %q", function, seedVariable, text)
			return
		}
		t.Logf("%s: %s is set, so only seed %d is run", function, seedVariable, seed)
		cfg.seed, runs = seed, 1
	}
	if t.Failed() {
		t.Errorf("%s: the test has failed already, so a failing order could not be told from the rest", function)
		return
	}
	for run := 1; run <= runs && exploreOnce(t, cfg, test, run, runs); run++ {
		cfg.seed++
	}
}

// exploreOnce reports whether the run passed.
func exploreOnce(t testing.TB, cfg config, test func(context.Context, *Scheduler), run, runs int) (passed bool) {
	t.Helper()
	vt := newScheduler(cfg, newOrder(cfg.seed))
	defer func() { // Deferred, so that it follows t.Fatal or a panic too.
		t.Helper()
		if !passed && !t.Skipped() {
			t.Errorf("virtualtime.Explore: run %d of %d failed, with seed %d. To replay it:\n\t%s=%d go test -run %s\n%v",
				run, runs, cfg.seed, seedVariable, cfg.seed, runPattern(t.Name()), vt.order.report())
		}
	}()
	return vt.runTest(t, test) && !t.Failed()
}

// runPattern is the argument of -run that selects one test, quoted for a shell.
func runPattern(name string) string {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(name), "/", "$/^")
	return fmt.Sprintf("'^%s$'", strings.ReplaceAll(pattern, "'", `'\''`))
}
