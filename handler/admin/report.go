package admin

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/sluice/sluice/handler"
)

const (
	// A handler counts as failing for this long after a call has failed.
	failingFor = time.Minute
	// An event's name and an error's text are cut to this many characters.
	maxTextLength = 1000
)

// A report is a handler as the API and the page show it.
type report struct {
	Name         string `json:"name"`
	Enabled      bool   `json:"enabled"`
	Accepted     int64  `json:"accepted"`
	Pending      int64  `json:"pending"`
	Handled      int64  `json:"handled"`
	Superseded   int64  `json:"superseded"`
	Skipped      int64  `json:"skipped"`
	Failed       int64  `json:"failed"`
	Abandoned    int64  `json:"abandoned"`
	Refused      int64  `json:"refused"`
	Retries      int64  `json:"retries"`
	Partitions   int64  `json:"partitions"`
	DebounceKeys int64  `json:"debounceKeys"`
	*status
}

// HasStatus reports whether the handler has a Status method. If it has none, the
// fields of status must not be read, and JSON leaves them out.
func (r report) HasStatus() bool { return r.status != nil }

// A status is a [handler.Status], with what the admin concludes from it.
type status struct {
	Health        string    `json:"health"`
	State         string    `json:"state"`
	Stuck         bool      `json:"stuck"`
	Failing       bool      `json:"failing"`
	Behind        bool      `json:"behind"`
	OldestPending seconds   `json:"oldestPendingSeconds"`
	OldestEvent   string    `json:"oldestEvent"`
	MaxAllowedLag seconds   `json:"maxAllowedLagSeconds"`
	BusyWorkers   int       `json:"busyWorkers"`
	Workers       int       `json:"workers"`
	CatchUpKeys   int64     `json:"catchUpKeys"` // -1 if there is no limit
	Calls         []call    `json:"calls"`
	Failures      []failure `json:"failures"`
}

type call struct {
	Event   string  `json:"event"`
	Attempt int     `json:"attempt"`
	Running seconds `json:"runningSeconds"`
}

type failure struct {
	Event   string    `json:"event"`
	Attempt int       `json:"attempt"`
	Final   bool      `json:"final"`
	Error   string    `json:"error"`
	Time    time.Time `json:"time"`
	Age     seconds   `json:"ageSeconds"`
}

func (a *admin) reports() []report {
	all := make([]report, len(a.handlers))
	for i, h := range a.handlers {
		s := h.Stats()
		all[i] = report{
			Name: h.Name(), Enabled: s.Enabled, Accepted: s.Accepted, Pending: s.Pending,
			Handled: s.Handled, Superseded: s.Superseded, Skipped: s.Skipped, Failed: s.Failed, Abandoned: s.Abandoned,
			Refused: s.Refused, Retries: s.Retries, Partitions: s.Partitions, DebounceKeys: s.DebounceKeys,
		}
		if h, ok := h.(interface{ Status() handler.Status }); ok {
			all[i].status = newStatus(h.Status())
		}
	}
	return all
}

func newStatus(from handler.Status) *status {
	s := &status{
		State:         from.State.String(),
		OldestPending: seconds(from.OldestPending),
		OldestEvent:   shorten(from.OldestEvent),
		MaxAllowedLag: seconds(from.MaxAllowedLag),
		BusyWorkers:   from.BusyWorkers,
		Workers:       from.Workers,
		CatchUpKeys:   int64(from.CatchUpKeys),
		Calls:         make([]call, len(from.Calls)),
		Failures:      make([]failure, len(from.Failures)),
	}
	if from.CatchUpKeys == math.MaxInt {
		s.CatchUpKeys = -1 // JavaScript cannot hold MaxInt exactly.
	}
	for i, c := range from.Calls {
		s.Calls[i] = call{shorten(c.Event), c.Attempt, seconds(c.Duration)}
	}
	for i, f := range from.Failures {
		// Sprint survives an Error method that panics.
		s.Failures[i] = failure{shorten(f.Event), f.Attempt, f.Final, shorten(fmt.Sprint(f.Err)), f.Time.UTC(), seconds(f.Age)}
	}
	s.judge(from.State)
	return s
}

// judge sets Stuck, Failing and Behind, and then Health, which is what matters most.
func (s *status) judge(state handler.State) {
	s.Stuck = s.MaxAllowedLag > 0 && len(s.Calls) > 0 && s.Calls[0].Running > s.MaxAllowedLag
	s.Failing = state != handler.Stopped && s.RecentFailures() > 0
	// The events that a disabled handler keeps are meant to wait.
	s.Behind = state != handler.Disabled && s.OldestPending > s.MaxAllowedLag
	switch {
	case s.Stuck:
		s.Health = "stuck"
	case state != handler.Running:
		s.Health = s.State
	case s.Failing:
		s.Health = "failing"
	case s.Behind:
		s.Health = "behind"
	default:
		s.Health = "healthy"
	}
}

// RecentFailures counts the listed failures that make the handler count as failing.
func (s *status) RecentFailures() (count int) {
	for _, f := range s.Failures {
		if f.Age < seconds(failingFor) {
			count++
		}
	}
	return count
}

// shorten makes users' text valid UTF-8 of a bounded length.
func shorten(text string) string {
	short := fmt.Sprintf("%.*s", maxTextLength, text)
	if len(short) < len(text) {
		short += "…"
	}
	return strings.ToValidUTF8(short, "\uFFFD")
}
