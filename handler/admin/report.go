package admin

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/admin/health"
)

// An event's name and an error's text are cut to this many characters.
const maxTextLength = 1000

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
	KeptFailed   int64  `json:"keptFailed"`
	KeptDisabled int64  `json:"keptDisabled"`
	verdict
	status
	Started time.Time `json:"started"`
}

// A verdict is the answer of [health.Of].
type verdict struct {
	Health     string   `json:"health"`
	Conditions []string `json:"conditions"`
	Stuck      bool     `json:"stuck"`
	Failing    bool     `json:"failing"`
	Behind     bool     `json:"behind"`
}

// A status is a [handler.Status].
type status struct {
	State         string    `json:"state"`
	OldestPending seconds   `json:"oldestPendingSeconds"`
	OldestEvent   string    `json:"oldestEvent"`
	Lag           seconds   `json:"lagSeconds"`
	LagEvent      string    `json:"lagEvent"`
	MaxAllowedLag seconds   `json:"maxAllowedLagSeconds"`
	OldestKept    seconds   `json:"oldestKeptSeconds"`
	KeptError     string    `json:"keptError"`
	BusyWorkers   int       `json:"busyWorkers"`
	Workers       int       `json:"workers"`
	CatchUpKeys   int64     `json:"catchUpKeys"` // -1 if there is no limit
	Redelivered   bool      `json:"redelivered"`
	Calls         []call    `json:"calls"`
	Failures      []failure `json:"failures"`
	LastRefusal   refusal   `json:"lastRefusal,omitzero"`
	Source        source    `json:"source,omitzero"`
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

type refusal struct {
	Error string    `json:"error"`
	Time  time.Time `json:"time"`
	Age   seconds   `json:"ageSeconds"`
}

type source struct {
	NoBrokerSince time.Time `json:"noBrokerSince,omitzero"`
	DecodeError   string    `json:"decodeError,omitzero"`
	Error         string    `json:"error,omitzero"`
}

func (a *admin) reports() []report {
	all := make([]report, len(a.handlers))
	for i, h := range a.handlers {
		s, status := h.Stats(), h.Status()
		all[i] = report{
			Name: h.Name(), Enabled: s.Enabled, Accepted: s.Accepted, Pending: s.Pending,
			Handled: s.Handled, Superseded: s.Superseded, Skipped: s.Skipped, Failed: s.Failed, Abandoned: s.Abandoned,
			Refused: s.Refused, Retries: s.Retries, Partitions: s.Partitions, DebounceKeys: s.DebounceKeys,
			KeptFailed: s.KeptFailed, KeptDisabled: s.KeptDisabled,
			verdict: newVerdict(health.Of(s, status)), status: newStatus(status), Started: a.started.UTC(),
		}
	}
	return all
}

func newVerdict(conditions []string) verdict {
	is := func(condition string) bool { return slices.Contains(conditions, condition) }
	return verdict{conditions[0], conditions, is("stuck"), is("failing"), is("behind")}
}

func newStatus(from handler.Status) status {
	s := status{
		State:         from.State.String(),
		OldestPending: seconds(from.OldestPending),
		OldestEvent:   shorten(from.OldestEvent),
		Lag:           seconds(from.Lag),
		LagEvent:      shorten(from.LagEvent),
		MaxAllowedLag: seconds(from.MaxAllowedLag),
		OldestKept:    seconds(from.OldestKept),
		KeptError:     describe(from.KeptErr),
		BusyWorkers:   from.BusyWorkers,
		Workers:       from.Workers,
		CatchUpKeys:   int64(from.CatchUpKeys),
		Redelivered:   from.Redelivered,
		Calls:         make([]call, len(from.Calls)),
		Failures:      make([]failure, len(from.Failures)),
		LastRefusal:   refusal{describe(from.LastRefusal.Err), from.LastRefusal.Time.UTC(), seconds(from.LastRefusal.Age)},
		Source:        source{from.Source.NoBrokerSince.UTC(), describe(from.Source.DecodeErr), describe(from.Source.Err)},
	}
	if from.CatchUpKeys == math.MaxInt {
		s.CatchUpKeys = -1 // JavaScript cannot hold MaxInt exactly.
	}
	for i, c := range from.Calls {
		s.Calls[i] = call{shorten(c.Event), c.Attempt, seconds(c.Duration)}
	}
	for i, f := range from.Failures {
		s.Failures[i] = failure{shorten(f.Event), f.Attempt, f.Final, describe(f.Err), f.Time.UTC(), seconds(f.Age)}
	}
	return s
}

func describe(err error) string {
	if err == nil {
		return ""
	}
	return shorten(fmt.Sprint(err)) // Sprint survives an Error method that panics.
}

// shorten makes users' text valid UTF-8 of a bounded length.
func shorten(text string) string {
	short := fmt.Sprintf("%.*s", maxTextLength, text)
	if len(short) < len(text) {
		short += "…"
	}
	return strings.ToValidUTF8(short, "\uFFFD")
}
