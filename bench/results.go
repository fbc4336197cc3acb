package main

import (
	"slices"

	"github.com/sluice/sluice/bench/workload"
)

// A row is a workload and what was measured of it.
type row struct {
	workload.Workload
	entries []*entry // Sluice's is first
}

// An entry is one contender's results, or a note of why it has none.
type entry struct {
	workload.Contender
	rounds map[int]workload.Figures
	note   string
}

func newRow(w workload.Workload) *row {
	r := &row{Workload: w}
	for _, c := range w.Contenders {
		e := &entry{Contender: c, rounds: map[int]workload.Figures{}}
		if c.Cannot != "" {
			e.note = "cannot: " + c.Cannot
		}
		r.entries = append(r.entries, e)
	}
	return r
}

func (r *row) hasReactor() bool {
	return slices.ContainsFunc(r.entries, func(e *entry) bool { return e.JMH != nil })
}

// A sample is one value from each round, sorted.
type sample []float64

func (s sample) median() float64 { return (s[(len(s)-1)/2] + s[len(s)/2]) / 2 }

func (e *entry) sample(metric workload.Metric) (s sample) {
	for _, figures := range e.rounds {
		if value, ok := figures[metric]; ok {
			s = append(s, value)
		}
	}
	slices.Sort(s)
	return s
}

// speedAgainst is the rival's time over Sluice's, in each round that has both.
func (r *row) speedAgainst(rival *entry) (s sample) {
	for round, figures := range rival.rounds {
		if ours, theirs := r.entries[0].rounds[round][workload.Time], figures[workload.Time]; ours > 0 && theirs > 0 {
			s = append(s, theirs/ours)
		}
	}
	slices.Sort(s)
	return s
}

// judge compares the median with the target. Of several rivals, it takes the one
// that Sluice does worst against.
func (r *row) judge(target workload.Target) (measured, verdict string) {
	if note := r.entries[0].note; note != "" {
		return note, verdictOf(false)
	}
	if target.Against == nil {
		value := r.entries[0].sample(target.Metric).median()
		return format(target.Metric, value), verdictOf(value <= target.Limit)
	}
	var worst sample
	for _, e := range r.entries {
		speed := r.speedAgainst(e)
		if slices.Contains(target.Against, e.Name) && speed != nil && (worst == nil || speed.median() < worst.median()) {
			worst, measured = speed, formatSpeed(speed)+" "+e.Name
		}
	}
	if worst == nil {
		return "", "not measured"
	}
	return measured, verdictOf(worst.median() >= target.Speed)
}

func verdictOf(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}
