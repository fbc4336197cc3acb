package virtualtime

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// These bound the search. The time does not count inside a bubble.
const (
	maxTries     = 500
	maxShrinking = 20 * time.Second
)

// turnsPrefix starts the line on which a try that fails prints its turns.
const turnsPrefix = "virtualtime.Explore turns: "

// A shrinker looks for the fewest swaps that still fail a test. A try must not fail the user's
// T, so each runs in a child process of the test binary.
type shrinker struct {
	test, call string
	seed       uint64
	deadline   time.Time
	tries      int
	turns      []*turn // those of the smallest failure so far
}

// shrink returns the turns of the smallest failure that it finds. It reports false if the
// failure did not happen again.
func shrink(test, call string, seed uint64) ([]*turn, bool) {
	s := &shrinker{test: test, call: call, seed: seed, deadline: time.Now().Add(maxShrinking)}
	var failed bool
	if s.turns, failed = s.run(); !failed {
		return nil, false
	}
	s.drop()
	s.holdOne()
	s.shorten()
	s.drop()
	return s.turns, true
}

// drop leaves out ever shorter runs of swaps.
func (s *shrinker) drop() {
	swaps := swapsIn(s.turns)
	for size := len(swaps); size > 0; size /= 2 {
		for i := 0; i < len(swaps); {
			if s.try(slices.Concat(swaps[:i], swaps[min(i+size, len(swaps)):]), len(swaps)-1) {
				swaps = swapsIn(s.turns)
			} else {
				i += size
			}
		}
	}
}

// holdOne looks for one task that fails the test by waiting for all the others. Swaps that
// cannot be dropped often just pass such a delay along.
func (s *shrinker) holdOne() {
	for i := 0; len(swapsIn(s.turns)) > max(i, 1); i++ {
		s.try([]swap{{held: swapsIn(s.turns)[i].held}}, 1)
	}
}

// shorten holds each task back only until the first one that matters, which is the other side
// of the race. It tries that swap alone too, in case the rest were only there to set it up.
func (s *shrinker) shorten() {
	for _, candidate := range swapsIn(s.turns) {
		held := slices.IndexFunc(s.turns, func(t *turn) bool { return t.ID == candidate.held.ID })
		if held < 0 {
			continue
		}
		swaps := swapsIn(s.turns)
		others := slices.DeleteFunc(slices.Clone(swaps), func(other swap) bool { return other.held.ID == candidate.held.ID })
		for _, ahead := range s.turns[held-s.turns[held].Waited : held] {
			shorter := []swap{{candidate.held, *ahead}}
			if s.try(shorter, 1) || len(others) > 0 && s.try(slices.Concat(others, shorter), len(swaps)) {
				break
			}
		}
	}
}

// try keeps the turns of a run with these swaps, if it fails and makes no more than limit.
func (s *shrinker) try(swaps []swap, limit int) bool {
	if s.tries++; s.tries > maxTries || time.Now().After(s.deadline) {
		return false
	}
	turns, failed := s.run(swapsSetting(swaps))
	if failed = failed && len(swapsIn(turns)) <= limit; failed {
		s.turns = turns
	}
	return failed
}

// run takes any trouble with the child for a pass, as that only leaves more swaps to report.
func (s *shrinker) run(environment ...string) (turns []*turn, failed bool) {
	args := []string{"-test.run=" + runPattern(s.test), "-test.timeout=" + maxShrinking.String()}
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") || f.Name == "test.short" {
			args = append(args, fmt.Sprintf("-%s=%v", f.Name, f.Value))
		}
	})
	binary, _ := os.Executable()
	child := exec.Command(binary, args...) //nolint:gosec // It is this program.
	child.Env = slices.Concat(os.Environ(), environment, []string{
		fmt.Sprintf("%s=%d", seedVariable, s.seed),
		tryVariable + "=" + s.call,
		"GORACE=" + os.Getenv("GORACE") + " atexit_sleep_ms=0",
	})
	out, _ := child.Output()
	_, printed, _ := strings.Cut(string(out), turnsPrefix)
	failed = json.NewDecoder(strings.NewReader(printed)).Decode(&turns) == nil
	return turns, failed
}

// endTry is how a child says that its try has failed.
func endTry(turns []*turn) {
	fmt.Print(turnsPrefix)
	_ = json.NewEncoder(os.Stdout).Encode(turns)
	os.Exit(1)
}
