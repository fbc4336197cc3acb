package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/pprof"
	"testing"
	"time"

	"github.com/sluice/sluice/bench/workload"
)

// jobVariable holds a job as JSON, and makes this program the child that does it.
const jobVariable = "SLUICE_BENCH_JOB"

// A job is one measurement: a warm-up, then runs until AtLeast has passed.
type job struct {
	Workload, Contender    string
	Size, WarmUp           int
	AtLeast                time.Duration
	CPUProfile, MemProfile string
}

func (j job) runInChild(ctx context.Context) (workload.Figures, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(j)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, self) //nolint:gosec // It is this program.
	cmd.Env = append(os.Environ(), jobVariable+"="+string(encoded))
	out, err := output(cmd)
	if err != nil {
		return nil, err
	}
	var figures workload.Figures
	return figures, json.NewDecoder(bytes.NewReader(out)).Decode(&figures)
}

// output runs cmd. If it fails, the error includes what it printed.
func output(cmd *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%w\n%s%s", err, out, &stderr)
	}
	return out, nil
}

// serveIfChild does the job in the environment, if there is one, and exits. The job
// is the only test of a testing.Main, since testing/synctest needs a real *testing.T.
func serveIfChild() {
	encoded, ok := os.LookupEnv(jobVariable)
	if !ok {
		return
	}
	test := func(t *testing.T) {
		var j job
		if err := json.Unmarshal([]byte(encoded), &j); err != nil {
			t.Fatal(err)
		}
		figures, err := j.do(t)
		if err == nil {
			err = json.NewEncoder(os.Stdout).Encode(figures)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	matchAll := func(_, _ string) (bool, error) { return true, nil }
	testing.Main(matchAll, []testing.InternalTest{{Name: "Job", F: test}}, nil, nil)
}

func (j job) contender() (workload.Contender, error) {
	for _, section := range workload.All() {
		for _, w := range section.Workloads {
			for _, c := range w.Contenders {
				if w.Name == j.Workload && c.Name == j.Contender {
					return c, nil
				}
			}
		}
	}
	return workload.Contender{}, fmt.Errorf("no workload %q with a contender %q", j.Workload, j.Contender)
}

func (j job) do(t *testing.T) (workload.Figures, error) {
	c, err := j.contender()
	if err != nil {
		return nil, err
	}
	if j.WarmUp > 0 {
		if _, err := c.Run(workload.Trial{Size: j.WarmUp, T: t}); err != nil {
			return nil, err
		}
		runtime.GC()
	}
	var cpu, mem bytes.Buffer
	if j.CPUProfile != "" {
		if err := pprof.StartCPUProfile(&cpu); err != nil {
			return nil, err
		}
	}
	var runs []workload.Figures
	for start := time.Now(); len(runs) == 0 || time.Since(start) < j.AtLeast; {
		figures, err := c.Run(workload.Trial{Size: j.Size, T: t})
		if err != nil {
			return nil, err
		}
		runs = append(runs, figures)
	}
	if j.CPUProfile != "" {
		pprof.StopCPUProfile()
		err = os.WriteFile(j.CPUProfile, cpu.Bytes(), 0o600)
	}
	if j.MemProfile != "" {
		runtime.GC() // The profile is as of the last collection.
		err = errors.Join(err, pprof.Lookup("allocs").WriteTo(&mem, 0), os.WriteFile(j.MemProfile, mem.Bytes(), 0o600))
	}
	return workload.Mean(runs), err
}
