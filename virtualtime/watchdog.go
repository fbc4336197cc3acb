package virtualtime

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// lookEvery spreads the patience over several looks, so that a process that was suspended,
	// in a debugger say, uses up only one.
	lookEvery = 250 * time.Millisecond
	// busyFactor lengthens the patience while a goroutine is running, as it may be honest
	// work on a crowded machine.
	busyFactor = 4
)

// watch abandons the test if it makes no progress in real time. It is called outside the
// bubble, and goes on until the Scheduler has left that.
func (s *Scheduler) watch(seen int64, quiet time.Duration) {
	time.AfterFunc(lookEvery, func() {
		if s.left.Load() {
			return
		}
		if progress := s.progress.Load(); progress != seen {
			s.watch(progress, 0)
		} else if err := s.checkStall(quiet + lookEvery); err != nil {
			s.stalled.Store(true)
			s.abandon(err)
		} else {
			s.watch(seen, quiet+lookEvery)
		}
	})
}

// checkStall returns nil if the test may be quiet for that long. Otherwise it names the
// goroutines that keep the clock from moving, and says what to change.
func (s *Scheduler) checkStall(quiet time.Duration) error {
	if quiet < s.cfg.patience {
		return nil
	}
	all := goroutinesIn(s.bubble)
	culprits := slices.DeleteFunc(slices.Clone(all), goroutine.durable)
	// With no culprit the clock is moving, and so the test is as busy as with one that runs.
	if (len(culprits) == 0 || slices.ContainsFunc(culprits, goroutine.running)) && quiet/busyFactor < s.cfg.patience {
		return nil
	}
	if len(culprits) == 0 {
		culprits = all
	}
	var advice []string
	for _, g := range culprits {
		advice = append(advice, g.advice())
	}
	advice = slices.Compact(slices.Sorted(slices.Values(advice)))
	err := fmt.Errorf("virtualtime: no progress for %v of real time, with seed %d%s\n%s",
		quiet, s.cfg.seed, describeGoroutines(culprits), strings.Join(advice, "\n"))
	if slices.Contains(advice, adviceOnParallel) {
		panic(err) // Package testing is itself halfway through a call, so no test can end in good order.
	}
	return err
}

const adviceOnParallel = "Call t.Parallel and t.Run before virtualtime.Run, and not inside it."

func (g goroutine) advice() string {
	switch {
	case strings.Contains(g.stack, "testing.(*T).Parallel("):
		return adviceOnParallel
	case g.durable() || g.running():
		return "If the work is endless, end it. If it is only long, raise the TaskBudget of Run."
	case strings.Contains(g.state, "Mutex"):
		return "The clock cannot move while a goroutine waits for a mutex. " +
			"Unlock it before sleeping or waiting, or use a channel of capacity one as the lock."
	case strings.HasPrefix(g.state, "IO wait") || strings.HasPrefix(g.state, "syscall"):
		return "The clock cannot move while a goroutine waits for a socket or a file. Use net.Pipe, or call the http.Handler " +
			"directly. For an httptest.Server, start it before Run and turn off its client's keep-alives."
	}
	return "The clock cannot move while a goroutine waits for something from outside the bubble. " +
		"Make channels and WaitGroups inside Run, and use the context that Run gives in place of t.Context()."
}
