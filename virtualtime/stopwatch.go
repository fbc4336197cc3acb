package virtualtime

import (
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// A stopwatch measures the real time in which the process was running or blocked. It
// leaves out the time spent waiting for a core, so that a crowded machine does not fail
// an honest test. The zero value starts at its first reading.
type stopwatch struct {
	last  time.Time
	times threadTimes
	total time.Duration
}

// read returns the time so far. No more than limit is added since the last reading, so
// that a process that was suspended, in a debugger say, loses little.
func (s *stopwatch) read(limit time.Duration) time.Duration {
	return s.add(time.Now(), readThreadTimes(), limit)
}

func (s *stopwatch) add(now time.Time, times threadTimes, limit time.Duration) time.Duration {
	if !s.last.IsZero() {
		// Threads may wait while another runs, so the time that was run always counts.
		s.total += min(limit, max(now.Sub(s.last)-(times.waited-s.times.waited), times.ran-s.times.ran, 0))
	}
	s.last, s.times = now, times
	return s.total
}

// threadTimes are sums over the threads of the process.
type threadTimes struct{ ran, waited time.Duration }

// readThreadTimes asks Linux's scheduler. On other systems it finds nothing.
func readThreadTimes() (sum threadTimes) {
	files, _ := filepath.Glob("/proc/self/task/*/schedstat")
	for _, file := range files {
		var thread threadTimes
		text, _ := os.ReadFile(file) //nolint:gosec // The pattern is fixed. A thread that has ended adds nothing.
		_, _ = fmt.Sscan(string(text), &thread.ran, &thread.waited)
		sum.ran, sum.waited = sum.ran+thread.ran, sum.waited+thread.waited
	}
	return sum
}
