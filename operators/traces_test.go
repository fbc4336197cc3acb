package operators_test

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

// traceHorizon is just after the last instant that a recording covers.
const traceHorizon = 10*time.Second + time.Nanosecond

// TestReactorTraces replays scenarios that were recorded on Reactor, and expects
// the same signals at the same times.
// testdata/README.md defines the format.
// SLUICE_TRACES names a file to run in place of those in testdata.
func TestReactorTraces(t *testing.T) {
	for _, path := range traceFiles(t) {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		scenarios, err := parseTraces(path, string(text))
		assert.NoError(t, err)
		for _, scenario := range scenarios {
			t.Run(scenario.Name, scenario.verify)
		}
	}
}

func traceFiles(t *testing.T) []string {
	path := os.Getenv("SLUICE_TRACES")
	if path == "" {
		paths, err := filepath.Glob("testdata/*.jsonl")
		require.NoError(t, err)
		require.NotEmpty(t, paths)
		return paths
	}
	// Tests run in the package's directory, but "go test ./operators" is typed in the one above.
	if !filepath.IsAbs(path) {
		fromRoot := filepath.Join("..", path)
		if _, err := os.Stat(fromRoot); err == nil {
			path = fromRoot
		}
	}
	return []string{path}
}

func (s traceScenario) verify(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		subscriptions := 0
		source := s.Source.build(0).Transform(operators.DoOnSubscribe[int64](func() { subscriptions++ }))
		o := &traceObserver{t: t, ctx: ctx, vt: vt, scenario: s, ended: make(chan struct{})}
		s.Pipeline.build(0)(source).Subscribe(ctx, o)

		require.NoError(t, scheduler.Await(ctx, o.ended))
		vt.Advance(0)
		assert.Zero(t, vt.Pending(), "%s: timers or tasks outlive the ending at %v", s.place, vt.Elapsed())
		vt.Advance(traceHorizon) // What is left must at least be silent.

		want, got := s.Want.Signals, o.signals
		if !s.Ordered {
			want, got = sortTraceInstants(want), sortTraceInstants(got)
		}
		if !slices.Equal(want, got) {
			t.Errorf("%s: the signals differ\n%s\n%s", s.place, tracesSideBySide(want, got), s.text)
		}
		assert.Equal(t, s.Want.Subscriptions, subscriptions, "%s: subscriptions to the source", s.place)
	})
}

// traceObserver plays a scenario's requests and cancel, and records the signals.
type traceObserver struct {
	t        *testing.T
	ctx      context.Context
	vt       *virtualtime.Scheduler
	scenario traceScenario

	timers  traceTimers
	demand  int64
	signals []traceSignal
	over    bool
	ended   chan struct{}
}

func (o *traceObserver) OnSubscribe(up flux.Subscription) {
	cancelAt := traceHorizon
	if o.scenario.CancelAt != nil {
		cancelAt = min(cancelAt, o.scenario.CancelAt.duration())
	}
	o.timers.after(o.ctx, cancelAt, func() {
		up.Cancel()
		o.end()
	})
	for _, request := range o.scenario.Demand {
		at, n := traceMillis(request[0]), request[1]
		if n < 0 {
			n = flux.Unbounded
		}
		ask := func() {
			o.demand += min(n, flux.Unbounded-o.demand)
			up.Request(n)
		}
		if at == 0 {
			ask()
		} else {
			o.timers.after(o.ctx, at.duration(), ask)
		}
	}
}

func (o *traceObserver) OnNext(v int64) {
	assert.Positive(o.t, o.demand, "%s: %d came without demand at %v", o.scenario.place, v, o.vt.Elapsed())
	o.demand--
	o.signals = append(o.signals, traceSignal{at: o.vt.Elapsed(), name: "next", value: v})
}

func (o *traceObserver) OnError(err error) {
	o.t.Log("error:", err)
	o.signals = append(o.signals, traceSignal{at: o.vt.Elapsed(), name: "error", kind: traceKindOf(err)})
	o.end()
}

func (o *traceObserver) OnComplete() {
	o.signals = append(o.signals, traceSignal{at: o.vt.Elapsed(), name: "complete"})
	o.end()
}

func (o *traceObserver) end() {
	if !o.over {
		o.over = true
		o.timers.stop()
		close(o.ended)
	}
}

// traceTimers are timers that are stopped together.
type traceTimers []*scheduler.Timer

func (ts *traceTimers) after(ctx context.Context, d time.Duration, fn func()) {
	*ts = append(*ts, scheduler.AfterFunc(ctx, d, func(context.Context) { fn() }))
}

func (ts *traceTimers) stop() {
	for _, timer := range *ts {
		timer.Stop()
	}
}

// sortTraceInstants puts the values of each instant in order, and leaves an ending in its place.
func sortTraceInstants(signals []traceSignal) []traceSignal {
	sorted := slices.Clone(signals)
	values := slices.IndexFunc(sorted, func(s traceSignal) bool { return s.name != "next" })
	if values < 0 {
		values = len(sorted)
	}
	slices.SortFunc(sorted[:values], func(a, b traceSignal) int {
		return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.value, b.value))
	})
	return sorted
}

func tracesSideBySide(want, got []traceSignal) string {
	cell := func(signals []traceSignal, i int) string {
		if i >= len(signals) {
			return "-"
		}
		return signals[i].String()
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\texpected (Reactor)\tactual (Sluice)")
	for i := range max(len(want), len(got)) {
		mark := ""
		if cell(want, i) != cell(got, i) {
			mark = "!"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", mark, cell(want, i), cell(got, i))
	}
	table.Flush()
	return text.String()
}

func TestTraceMismatchShowsBothSides(t *testing.T) {
	first := traceSignal{at: 10 * time.Millisecond, name: "next", value: 7}
	want := []traceSignal{first, {at: 1500 * time.Millisecond, name: "error", kind: "timeout"}}
	assert.Equal(t, `   expected (Reactor)     actual (Sluice)
   10 ms next 7           10 ms next 7
!  1500 ms error timeout  -
`, tracesSideBySide(want, []traceSignal{first}))
}
