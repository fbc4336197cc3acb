package main

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/bench/workload"
)

// A table is a section, and those of its workloads that were chosen.
type table struct {
	workload.Section
	rows []*row
}

func rowsOf(tables []table) (rows []*row) {
	for _, t := range tables {
		rows = append(rows, t.rows...)
	}
	return rows
}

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
		r.entries = append(r.entries, &entry{Contender: c, rounds: map[int]workload.Figures{}})
	}
	return r
}

func (r *row) hasReactor() bool {
	return slices.ContainsFunc(r.entries, func(e *entry) bool { return e.JMH != nil })
}

// family is the row's name without that of its variant.
func (r *row) family() string {
	family, _, _ := strings.Cut(r.Name, "/")
	return family
}

// entry returns the named contender's results, which are empty if it takes no part.
func (r *row) entry(name string) *entry {
	if i := slices.IndexFunc(r.entries, func(e *entry) bool { return e.Name == name }); i >= 0 {
		return r.entries[i]
	}
	return &entry{}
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
	if r.Unequal || rival == r.entries[0] {
		return nil
	}
	for round, figures := range rival.rounds {
		if ours, theirs := r.entries[0].rounds[round][workload.Time], figures[workload.Time]; ours > 0 && theirs > 0 {
			s = append(s, theirs/ours)
		}
	}
	slices.Sort(s)
	return s
}

// target finds one by its About, which the rows that are held to it share.
func (r *row) target(about string) (workload.Target, bool) {
	if i := slices.IndexFunc(r.Targets, func(t workload.Target) bool { return t.About == about }); i >= 0 {
		return r.Targets[i], true
	}
	return workload.Target{}, false
}

// targetsOf returns the first target with each About.
func targetsOf(rows []*row) (targets []workload.Target) {
	for _, r := range rows {
		for _, target := range r.Targets {
			if !slices.ContainsFunc(targets, func(t workload.Target) bool { return t.About == target.About }) {
				targets = append(targets, target)
			}
		}
	}
	return targets
}

// A judgement is what was measured for a target. Its sample is nil if nothing was.
type judgement struct {
	sample sample
	rival  string
	met    bool
}

// judge compares the median with the target. Of several rivals, it takes the one
// that Sluice does worst against.
func (r *row) judge(target workload.Target) (j judgement) {
	if target.Against == nil {
		j.sample = r.entries[0].sample(target.Metric)
		j.met = j.sample != nil && j.sample.median() <= target.Limit
		return j
	}
	for _, name := range target.Against {
		if speed := r.speedAgainst(r.entry(name)); speed != nil && (j.sample == nil || speed.median() < j.sample.median()) {
			j = judgement{sample: speed, rival: name, met: speed.median() >= target.Speed}
		}
	}
	return j
}
