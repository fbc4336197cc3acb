// Package health works out how a handler is doing. The admin page, its JSON and the
// metrics all give this one answer. The file docs/operations.md says what each
// condition means, and what to do about it.
package health

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/handler"
)

const (
	// A failed call counts for failingFor. Once a later call has succeeded it counts only
	// for recoveringFor, so that a handler of which some calls fail is still failing.
	failingFor    = time.Minute
	recoveringFor = 5 * time.Second
	// A refusal counts for this long.
	refusingFor = 10 * time.Second
)

// Of returns the conditions that apply to a handler, the most pressing first. There is
// always one, and "healthy" comes only alone.
func Of(stats handler.Stats, status handler.Status) []string {
	var found []string
	for _, c := range check(stats, status) {
		if c.applies {
			found = append(found, c.name)
		}
	}
	if found == nil {
		return []string{"healthy"}
	}
	return found
}

// All returns every condition that [Of] can.
func All() []string {
	all := []string{"healthy"}
	for _, c := range check(handler.Stats{}, handler.Status{}) {
		all = append(all, c.name)
	}
	return all
}

type condition struct {
	name    string
	applies bool
}

func check(stats handler.Stats, s handler.Status) []condition {
	live := s.State != handler.Stopped
	tooLong := func(d time.Duration) bool { return s.MaxAllowedLag > 0 && d > s.MaxAllowedLag }
	return []condition{
		{"crashed", s.Source.Err != nil},
		{"disconnected", live && isDisconnected(s)},
		{"undecodable", live && s.Source.DecodeErr != nil},
		{"stuck", len(s.Calls) > 0 && tooLong(s.Calls[0].Duration)},
		{"stopped", !live},
		{"draining", s.State == handler.Draining},
		{"refusing", s.LastRefusal.Err != nil && s.LastRefusal.Age < refusingFor},
		{"disabled", s.State == handler.Disabled || s.State == handler.Draining && !stats.Enabled},
		{"failing", live && isFailing(s)},
		{"stale", stats.KeptFailed > 0},
		{"full", live && s.Full},
		{"behind", tooLong(s.Lag)},
	}
}

// isDisconnected has a limit even if the lag has none, as no events arrive at all.
func isDisconnected(s handler.Status) bool {
	limit := cmp.Or(s.MaxAllowedLag, handler.DefaultProperties().MaxAllowedLag)
	return !s.Source.NoBrokerSince.IsZero() && time.Since(s.Source.NoBrokerSince) > limit
}

func isFailing(s handler.Status) bool {
	countsFor := failingFor
	if s.Recovered {
		countsFor = recoveringFor
	}
	return len(s.Failures) > 0 && s.Failures[0].Age < countsFor
}
