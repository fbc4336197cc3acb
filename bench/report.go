package main

import (
	"fmt"
	"io"
	"math"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/cpuid/v2"

	"github.com/sluice/sluice/bench/workload"
)

func printHeader(w io.Writer, o options, j jmh, took time.Duration) {
	fmt.Fprintf(w, "# Benchmark\n\n- %s, %s/%s\n- %s, %d cores, GOMAXPROCS %d\n- %s\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH,
		cpuid.CPU.BrandName, runtime.NumCPU(), runtime.GOMAXPROCS(0), strings.Join(peerVersions(), ", "))
	if j.java != "" {
		fmt.Fprintf(w, "- Reactor 3.8.6 under JMH 1.37, on %s\n", j.java)
	} else if j.absent != "" {
		fmt.Fprintf(w, "- Reactor was skipped: %s\n", j.absent)
	}
	fmt.Fprintf(w, "- Rounds: %d, in %v\n", o.rounds, took.Round(time.Second))
	if o.quick {
		fmt.Fprintln(w, "- **A quick run: the results were checked, but the figures mean nothing.**")
	}
	if o.cpuDir != "" {
		fmt.Fprintln(w, "- **Sluice was slowed by the profiler.**")
	}
	fmt.Fprintln(w, "\nEach figure is the median of its rounds. A speed is the other side's time divided by Sluice's"+
		" in the same round, so above 1× Sluice is faster. The lowest and highest are in brackets.")
}

func peerVersions() (versions []string) {
	peers := []string{"github.com/reactivex/rxgo/v2", "github.com/samber/ro", "github.com/destel/rill"}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, dep := range info.Deps {
			if slices.Contains(peers, dep.Path) {
				versions = append(versions, dep.Path+" "+dep.Version)
			}
		}
	}
	return versions
}

func printTargets(w io.Writer, rows []*row) {
	var lines [][]string
	for _, r := range rows {
		for _, target := range r.Targets {
			measured, verdict := r.judge(target)
			lines = append(lines, []string{r.Name, target.About, measured, verdict})
		}
	}
	if lines != nil {
		fmt.Fprint(w, "\n## Targets\n")
		printMarkdown(w, []string{"Workload", "Target", "Measured", "Verdict"}, lines)
	}
}

type table struct {
	title, method string
	rows          []*row
}

type column struct {
	heading string
	cell    func(*row, *entry) string
}

func metricColumn(heading string, metric workload.Metric) column {
	return column{heading, func(_ *row, e *entry) string {
		if s := e.sample(metric); s != nil {
			return format(metric, s.median())
		}
		return ""
	}}
}

// columns returns those that have something to show.
func (t table) columns() []column {
	return slices.DeleteFunc([]column{
		{"Workload", func(r *row, e *entry) string {
			if e != r.entries[0] {
				return ""
			}
			return r.Name
		}},
		{"Contender", func(_ *row, e *entry) string { return e.Name }},
		metricColumn("Time", workload.Time),
		{"Sluice's speed", func(r *row, e *entry) string {
			if speed := r.speedAgainst(e); speed != nil && e != r.entries[0] {
				return formatSpeed(speed)
			}
			return ""
		}},
		metricColumn("Allocations", workload.Allocs),
		metricColumn("Handled", workload.HandledShare),
		metricColumn("Delay p50", workload.DelayP50),
		metricColumn("Delay p99", workload.DelayP99),
		metricColumn("Per live key", workload.KeyBytes),
		metricColumn("Goroutines per key", workload.Goroutines),
		metricColumn("Retained when idle", workload.Retained),
		{"Rounds", func(_ *row, e *entry) string { return strconv.Itoa(len(e.rounds)) }},
		{"Note", func(_ *row, e *entry) string { return e.note }},
	}, func(c column) bool {
		return !slices.ContainsFunc(t.rows, func(r *row) bool {
			return slices.ContainsFunc(r.entries, func(e *entry) bool { return c.cell(r, e) != "" })
		})
	})
}

func (t table) print(w io.Writer) {
	fmt.Fprintf(w, "\n## %s\n\n%s\n\n", t.title, t.method)
	columns := t.columns()
	var headings []string
	for _, c := range columns {
		headings = append(headings, c.heading)
	}
	var lines [][]string
	for i, r := range t.rows {
		if i == 0 || r.About != t.rows[i-1].About {
			family, _, _ := strings.Cut(r.Name, "/")
			fmt.Fprintf(w, "- `%s`: %s.\n", family, r.About)
		}
		for _, e := range r.entries {
			var line []string
			for _, c := range columns {
				line = append(line, c.cell(r, e))
			}
			lines = append(lines, line)
		}
	}
	printMarkdown(w, headings, lines)
}

func printMarkdown(w io.Writer, headings []string, lines [][]string) {
	fmt.Fprintln(w)
	for _, cells := range slices.Concat([][]string{headings, slices.Repeat([]string{"---"}, len(headings))}, lines) {
		fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | "))
	}
}

func format(metric workload.Metric, value float64) string {
	switch metric {
	case workload.Time:
		return threeFigures(value) + " ns"
	case workload.DelayP50, workload.DelayP99:
		return threeFigures(value/float64(time.Millisecond)) + " ms"
	case workload.HandledShare, workload.Retained:
		return fmt.Sprintf("%.1f%%", value)
	case workload.KeyBytes:
		return fmt.Sprintf("%.0f B", value)
	default:
		return fmt.Sprintf("%.3f", value)
	}
}

func formatSpeed(s sample) string {
	if len(s) == 1 {
		return threeFigures(s[0]) + "×"
	}
	return fmt.Sprintf("%s× (%s–%s)", threeFigures(s.median()), threeFigures(s[0]), threeFigures(s[len(s)-1]))
}

// threeFigures shows at least three significant figures, with no exponent.
func threeFigures(value float64) string {
	decimals := min(max(2-math.Floor(math.Log10(math.Abs(value))), 0), 4)
	return strconv.FormatFloat(value, 'f', int(decimals), 64)
}
