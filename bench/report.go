package main

import (
	"cmp"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/cpuid/v2"

	"github.com/sluice/sluice/bench/workload"
)

func printHeader(w io.Writer, r *runner) {
	fmt.Fprintf(w, "- %s, %d cores, GOMAXPROCS %d\n- %s, %s/%s\n- %s\n",
		cpuid.CPU.BrandName, runtime.NumCPU(), runtime.GOMAXPROCS(0),
		runtime.Version(), runtime.GOOS, runtime.GOARCH, strings.Join(peerVersions(), ", "))
	if r.jmh.java != "" {
		fmt.Fprintf(w, "- Reactor 3.8.6 under JMH 1.37, on %s\n", r.jmh.java)
	} else if r.jmh.absent != "" {
		fmt.Fprintf(w, "- Reactor was skipped: %s\n", r.jmh.absent)
	}
	fmt.Fprintf(w, "- Rounds: %d, in %v\n", r.rounds, time.Since(r.start).Round(time.Second))
	if r.stoppedIn > 0 {
		fmt.Fprintf(w, "- The run stopped in round %d, at its budget of %v.\n", r.stoppedIn, r.budget)
	}
	if r.quick {
		fmt.Fprintln(w, "- **A quick run: the results were checked, but the figures mean nothing.**")
	}
	if r.cpuDir != "" {
		fmt.Fprintln(w, "- **Sluice was slowed by the profiler.**")
	}
	fmt.Fprintln(w, "\nEach figure is the median of its rounds. A speed, marked ×, is the other side's time divided by Sluice's"+
		" in the same round, so above 1× Sluice is faster. Beside a verdict, the lowest and highest round are in brackets.")
}

func peerVersions() (versions []string) {
	peers := []string{"github.com/reactivex/rxgo/v2", "github.com/samber/ro", "github.com/destel/rill", "golang.org/x/sync"}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, dep := range info.Deps {
			if slices.Contains(peers, dep.Path) {
				versions = append(versions, dep.Path+" "+dep.Version)
			}
		}
	}
	return versions
}

func (t table) print(w io.Writer) {
	fmt.Fprintf(w, "\n### %s\n\n%s\n\n", t.Title, t.Method)
	for i, r := range t.rows {
		if i == 0 || r.About != t.rows[i-1].About {
			fmt.Fprintf(w, "- `%s`: %s.\n", r.family(), r.About)
		}
	}
	if times := t.timeColumns(); len(t.filled(times)) > 0 {
		t.printColumns(w, append(times, metricColumn("Sluice's allocations", workload.Sluice, workload.Allocs), roundsColumn()))
	}
	t.printColumns(w, t.targetColumns())
	t.printColumns(w, detailColumns())
	for _, r := range t.rows {
		for _, e := range r.entries {
			if e.note != "" {
				fmt.Fprintf(w, "\n**In `%s`, %s %s.**\n", r.Name, e.Name, e.note)
			}
		}
	}
	for _, caveat := range t.Caveats {
		fmt.Fprintf(w, "\n%s\n", caveat)
	}
}

// A column's cell is empty where the row has nothing to show.
type column struct {
	heading string
	cell    func(*row) string
}

// filled returns the columns that have something to show.
func (t table) filled(columns []column) []column {
	return slices.DeleteFunc(slices.Clone(columns), func(c column) bool {
		return !slices.ContainsFunc(t.rows, func(r *row) bool { return c.cell(r) != "" })
	})
}

// printColumns prints a table, without the columns and rows that would be empty.
func (t table) printColumns(w io.Writer, columns []column) {
	columns = t.filled(columns)
	headings := []string{"Workload"}
	for _, c := range columns {
		headings = append(headings, c.heading)
	}
	var lines [][]string
	for _, r := range t.rows {
		if !slices.ContainsFunc(columns, func(c column) bool { return c.cell(r) != "" }) {
			continue
		}
		line := []string{"`" + r.Name + "`"}
		for _, c := range columns {
			line = append(line, cmp.Or(c.cell(r), "–"))
		}
		lines = append(lines, line)
	}
	printMarkdown(w, headings, lines)
}

// timeColumns has a column for each contender, with its time and Sluice's speed beside it.
func (t table) timeColumns() (columns []column) {
	var names []string
	for _, r := range t.rows {
		at := 0 // A new name goes after the one that it follows in its own row.
		for _, e := range r.entries {
			if !slices.Contains(names, e.Name) {
				names = slices.Insert(names, at, e.Name)
			}
			at = slices.Index(names, e.Name) + 1
		}
	}
	for _, name := range names {
		median := metricColumn(name, name, workload.Time).cell
		columns = append(columns, column{name, func(r *row) string {
			if speed := r.speedAgainst(r.entry(name)); speed != nil {
				return fmt.Sprintf("%s (%s×)", median(r), threeFigures(speed.median()))
			}
			return median(r)
		}})
	}
	return columns
}

func metricColumn(heading, contender string, metric workload.Metric) column {
	return column{heading, func(r *row) string {
		if s := r.entry(contender).sample(metric); s != nil {
			return format(metric, s.median())
		}
		return ""
	}}
}

func roundsColumn() column {
	return column{"Rounds", func(r *row) string {
		if onReactor := len(r.entry(workload.Reactor).rounds); onReactor > 0 {
			return fmt.Sprintf("%d, Reactor %d", len(r.entries[0].rounds), onReactor)
		}
		return strconv.Itoa(len(r.entries[0].rounds))
	}}
}

func detailColumns() []column {
	return []column{
		metricColumn("Handled", workload.Sluice, workload.HandledShare),
		metricColumn("Delay p50", workload.Sluice, workload.DelayP50),
		metricColumn("Delay p99", workload.Sluice, workload.DelayP99),
		metricColumn("Goroutines per key", workload.Sluice, workload.Goroutines),
		metricColumn("Retained when idle", workload.Sluice, workload.Retained),
		metricColumn("Floor: handled", workload.Floor, workload.HandledShare),
		metricColumn("Floor: delay p50", workload.Floor, workload.DelayP50),
		metricColumn("Floor: delay p99", workload.Floor, workload.DelayP99),
		metricColumn("Floor: per live key", workload.Floor, workload.KeyBytes),
	}
}

func (t table) targetColumns() (columns []column) {
	for _, target := range targetsOf(t.rows) {
		columns = append(columns, column{"Target: " + target.About, func(r *row) string {
			if own, ok := r.target(target.About); ok {
				return r.verdict(own)
			}
			return ""
		}})
	}
	return columns
}

func (r *row) verdict(target workload.Target) string {
	j := r.judge(target)
	verdict := "**missed**"
	if j.met {
		verdict = "met"
	}
	switch {
	case r.entries[0].note != "":
		return verdict
	case j.sample == nil:
		return "not measured"
	case target.Against == nil:
		return verdict + ": " + format(target.Metric, j.sample.median())
	case len(target.Against) == 1:
		return verdict + ": " + formatSpeed(j.sample)
	default:
		return verdict + ": " + formatSpeed(j.sample) + " " + j.rival
	}
}
