package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/bench/workload"
)

// A spread is one value from each of several rows, in ascending order.
type spread []rowValue

type rowValue struct {
	row   string
	value float64
}

// spreadOf takes the median of each row's sample, and skips the rows that have none.
func spreadOf(rows []*row, of func(*row) sample) (s spread) {
	for _, r := range rows {
		if values := of(r); values != nil {
			s = append(s, rowValue{r.Name, values.median()})
		}
	}
	slices.SortStableFunc(s, func(a, b rowValue) int { return cmp.Compare(a.value, b.value) })
	return s
}

// cells returns the lowest value and the highest, each with the name of its row.
func (s spread) cells(show func(float64) string) []string {
	if s == nil {
		return []string{"–", "–"}
	}
	cell := func(v rowValue) string { return fmt.Sprintf("%s in `%s`", show(v.value), v.row) }
	return []string{cell(s[0]), cell(s[len(s)-1])}
}

func times(speed float64) string { return threeFigures(speed) + "×" }

// printSummary gives each range over all rows, so that no one need quote the best alone.
func printSummary(w io.Writer, rows []*row) {
	var lines [][]string
	for _, target := range targetsOf(rows) {
		lines = append(lines, targetLine(rows, target))
	}
	if lines == nil {
		return
	}
	fmt.Fprint(w, "\n### Summary\n")
	printMarkdown(w, []string{"Target", "Rows that meet it", "Lowest", "Highest"}, lines)
	printMarkdown(w, []string{"The handler", "Rows", "Lowest", "Highest"}, handlerLines(rows))
}

func targetLine(rows []*row, target workload.Target) []string {
	held, met := 0, 0
	measured := spreadOf(rows, func(r *row) sample {
		own, ok := r.target(target.About)
		if !ok {
			return nil
		}
		j := r.judge(own)
		held++
		if j.met {
			met++
		}
		return j.sample
	})
	count, show := fmt.Sprintf("%d of %d", met, held), times
	if len(measured) < held {
		count += fmt.Sprintf(", %d not measured", held-len(measured))
	}
	if target.Against == nil {
		show = func(value float64) string { return format(target.Metric, value) }
	}
	return append([]string{target.About, count}, measured.cells(show)...)
}

func handlerLines(rows []*row) (lines [][]string) {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r *row) bool { return r.entry(workload.Floor).Name == "" })
	add := func(about string, show func(float64) string, of func(*row) sample) {
		if s := spreadOf(rows, of); s != nil {
			lines = append(lines, append([]string{about, strconv.Itoa(len(s))}, s.cells(show)...))
		}
	}
	add("events a second", threeFigures, func(r *row) sample {
		if s := r.entries[0].sample(workload.Time); s != nil {
			return sample{float64(time.Second) / s.median()}
		}
		return nil
	})
	add("speed beside the floor with as many publishers", times, func(r *row) sample {
		return r.speedAgainst(r.entry(workload.Floor))
	})
	return lines
}
