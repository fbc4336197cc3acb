package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sluice/sluice/bench/workload"
)

type runner struct {
	options
	jmh      jmh
	progress io.Writer
	start    time.Time
	// stoppedIn is the round, counted from 1, in which the budget ran out, or 0.
	stoppedIn int
}

// measureAll fills in the rows. Within a round a workload's contenders run back to
// back, in an order that rotates, so that a ratio is of figures taken side by side.
// It returns every failure, other than a rival's running out of time.
func (r *runner) measureAll(ctx context.Context, rows []*row) error {
	var failures []error
	for round := range r.rounds {
		for _, row := range rows {
			if round%max(row.Every, 1) != 0 {
				continue
			}
			if round > 0 && time.Since(r.start) > r.budget {
				r.stoppedIn = round + 1
				return errors.Join(failures...)
			}
			start := time.Now()
			for i := range row.entries {
				if ctx.Err() != nil {
					return context.Cause(ctx)
				}
				e := row.entries[(i+round)%len(row.entries)]
				if err := r.measure(ctx, row.Workload, e, round); err != nil {
					failures = append(failures, fmt.Errorf("%s on %s: %w", row.Name, e.Name, err))
				}
			}
			fmt.Fprintf(r.progress, "round %d of %d: %s took %.1f s\n", round+1, r.rounds, row.Name, time.Since(start).Seconds())
		}
	}
	return errors.Join(failures...)
}

func (r *runner) measure(ctx context.Context, w workload.Workload, e *entry, round int) error {
	if e.JMH != nil && r.jmh.absent != "" {
		return nil
	}
	if e.note != "" || round%max(e.Every, 1) != 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, r.limit)
	defer cancel()
	figures, err := r.launch(ctx, w, e.Contender, round)
	if err == nil {
		e.rounds[round] = figures
		return nil
	}
	clear(e.rounds)
	if !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		e.note = "failed"
		return err
	}
	e.note = fmt.Sprintf("did not finish in %v", r.limit)
	if e.Name == workload.Sluice {
		return errors.New(e.note)
	}
	return nil
}

func (r *runner) launch(ctx context.Context, w workload.Workload, c workload.Contender, round int) (workload.Figures, error) {
	j := job{Workload: w.Name, Contender: c.Name, Size: w.Size, WarmUp: w.SmallSize(), AtLeast: 150 * time.Millisecond}
	if r.quick {
		j.Size, j.WarmUp, j.AtLeast = w.SmallSize(), 0, 0
	}
	if c.JMH != nil {
		return r.jmh.run(ctx, c.JMH, j.Size, r.quick)
	}
	if c.Name == workload.Sluice {
		name := fmt.Sprintf("%s.%d", strings.ReplaceAll(w.Name, "/", "-"), round+1)
		var cpuErr, memErr error
		j.CPUProfile, cpuErr = fileIn(r.cpuDir, name+".cpu.pprof")
		j.MemProfile, memErr = fileIn(r.memDir, name+".mem.pprof")
		if err := errors.Join(cpuErr, memErr); err != nil {
			return nil, err
		}
	}
	return j.runInChild(ctx)
}

// fileIn makes dir and returns a path in it. With no dir, there is no path.
func fileIn(dir, name string) (string, error) {
	if dir == "" {
		return "", nil
	}
	return filepath.Join(dir, name), os.MkdirAll(dir, 0o750)
}
