package journal

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/scheduler"
)

const (
	summaryWindow = 10 * time.Second
	// warningsAtOnce is how many warnings with one message are written in full in a window.
	warningsAtOnce = 10
)

type warning struct {
	message string
	attrs   []slog.Attr
}

// A summariser keeps an overloaded handler from flooding the log. In a window of time it
// lets the first few warnings with each message through, and suppresses the rest. When
// the window ends, the last of those stands for them all, with their count.
//
// Its methods return the warnings that their caller must write.
type summariser struct {
	mu        sync.Mutex
	windowEnd time.Time
	tallies   []tally          // one for each message
	timer     *scheduler.Timer // nil unless a summary is waiting
	openRuns  int              // With none, no timer is set, and a summary waits for the next warning.
}

type tally struct {
	last                warning
	written, suppressed int
}

// add counts w. If it is suppressed, write may be called with its summary later.
func (s *summariser) add(ctx context.Context, w warning, write func([]warning)) (due []warning) {
	now := scheduler.Now(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !now.Before(s.windowEnd) {
		due = s.nextWindowLocked(now)
	}
	i := slices.IndexFunc(s.tallies, func(t tally) bool { return t.last.message == w.message })
	if i < 0 {
		i, s.tallies = len(s.tallies), append(s.tallies, tally{})
	}
	t := &s.tallies[i]
	if t.last = w; t.written < warningsAtOnce {
		t.written++
		return append(due, w)
	}
	if t.suppressed++; s.openRuns > 0 && s.timer == nil {
		s.timer = scheduler.AfterFunc(ctx, s.windowEnd.Sub(now), func(context.Context) { write(s.endWindow(scheduler.Now(ctx))) })
	}
	return due
}

func (s *summariser) endWindow(now time.Time) []warning {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now.Before(s.windowEnd) {
		return nil // A warning came first, and began the next window.
	}
	return s.nextWindowLocked(now)
}

// nextWindowLocked keeps summarising the messages that had any suppressed, and lets the others start afresh.
func (s *summariser) nextWindowLocked(now time.Time) []warning {
	s.windowEnd = now.Add(summaryWindow)
	s.tallies = slices.DeleteFunc(s.tallies, func(t tally) bool { return t.suppressed == 0 })
	return s.summariesLocked()
}

func (s *summariser) summariesLocked() (summaries []warning) {
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
	for i := range s.tallies {
		if t := &s.tallies[i]; t.suppressed > 0 {
			summaries = append(summaries, warning{t.last.message, append(t.last.attrs, slog.Int("count", t.suppressed))})
			t.suppressed = 0
		}
	}
	return summaries
}

func (s *summariser) open() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.openRuns++
}

// close follows the end of a run, and returns all that is suppressed.
func (s *summariser) close() []warning {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.openRuns--
	return s.summariesLocked()
}
