package main

import (
	"encoding/xml"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/bench/workload"
)

// rounds is each contender's time in each round.
type rounds map[string][]float64

// measured returns the tables of the named workloads, as if they had taken these times.
func measured(times map[string]rounds) []table {
	tables := choose(func(w workload.Workload) bool { return times[w.Name] != nil })
	for _, r := range rowsOf(tables) {
		for name, each := range times[r.Name] {
			for round, ns := range each {
				r.entry(name).rounds[round] = workload.Figures{workload.Time: ns}
			}
		}
	}
	return tables
}

func handlerTables() []table {
	return measured(map[string]rounds{
		"handler-1k/1key/1pub":    {"Sluice": {1000}, "floor": {250}, "Reactor": {4000}},
		"handler-1k/1key/8pub":    {"Sluice": {2000}, "floor": {800}, "floor, 1 publisher": {250}, "Reactor": {4000}},
		"handler-cliff/1key/1pub": {"Sluice": {8000}, "floor": {100}},
		"handler-1m/1key/1pub":    {"Sluice": {5000}, "floor": {1500}},
	})
}

func TestATargetIsJudgedAgainstTheFastestRivalRoundByRound(t *testing.T) {
	r := measured(map[string]rounds{"groupby": {
		"Sluice": {10, 20, 40}, "RxGo": {100, 200, 400}, "rill": {40, 40, 100}, "plain loop": {1, 1, 1},
	}})[0].rows[0]
	assert.Equal(t, "**missed**: 2.50× (2.00–4.00) rill", r.verdict(workload.Target{Against: []string{"RxGo", "rill"}, Speed: 3}))
	assert.Equal(t, "met: 2.50× (2.00–4.00) rill", r.verdict(workload.Target{Against: []string{"RxGo", "rill"}, Speed: 2.5}))
}

func TestTheSummarySpansEveryRowOfEqualWork(t *testing.T) {
	var out strings.Builder
	printSummary(&out, rowsOf(handlerTables()))
	assert.Equal(t, `
### Summary

| Target | Rows that meet it | Lowest | Highest |
| --- | --- | --- | --- |
| 3× the original on Reactor | 1 of 2 | 2.00× in handler-1k/1key/8pub | 4.00× in handler-1k/1key/1pub |
| a quarter of the faster floor | 2 of 3 | 0.125× in handler-1k/1key/8pub | 0.300× in handler-1m/1key/1pub |

| The handler | Rows | Lowest | Highest |
| --- | --- | --- | --- |
| events a second | 4 | 125,000 in handler-cliff/1key/1pub | 1,000,000 in handler-1k/1key/1pub |
| speed beside the floor with as many publishers | 3 | 0.250× in handler-1k/1key/1pub | 0.400× in handler-1k/1key/8pub |
`, strings.ReplaceAll(out.String(), "`", ""))
}

func TestUnequalWorkGetsTimesButNoSpeed(t *testing.T) {
	var out strings.Builder
	handlerTables()[0].print(&out)
	assert.Contains(t, out.String(), "| `handler-1k/1key/8pub` | 2,000 | 800 (0.400×) | 250 (0.125×) | 4,000 (2.00×) | 1, Reactor 1 |")
	assert.Contains(t, out.String(), "| `handler-cliff/1key/1pub` | 8,000 | 100 | – | – | 1 |")
}

func TestTheChartLabelsEachWorkloadsRange(t *testing.T) {
	var svg struct {
		Texts []string `xml:"text"`
		Dots  []struct {
			X    int    `xml:"cx,attr"`
			Fill string `xml:"fill,attr"`
		} `xml:"circle"`
	}
	require.NoError(t, xml.Unmarshal(drawChart(chartGroups(handlerTables())), &svg))
	assert.Equal(t, []string{
		"Handler", "1× = Reactor", "1× = the faster floor", "handler-1k", "2.0–4.0×", "0.12–0.25×", "handler-1m", "0.30×",
	}, svg.Texts[1:])
	require.Len(t, svg.Dots, 5)
	assert.Equal(t, []string{faster, slower}, []string{svg.Dots[1].Fill, svg.Dots[2].Fill})
	assert.Positive(t, svg.Dots[1].X-svg.Dots[0].X)
	assert.Equal(t, svg.Dots[1].X-svg.Dots[0].X, svg.Dots[3].X-svg.Dots[2].X, "each doubling is as wide")
}
