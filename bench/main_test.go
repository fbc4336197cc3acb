package main

import (
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/bench/workload"
)

func TestMain(m *testing.M) {
	serveIfChild()
	m.Run()
}

func bench(t *testing.T, args ...string) (string, error) {
	t.Setenv("GORACE", "atexit_sleep_ms=0") // Each child would otherwise idle for a second.
	var out strings.Builder
	err := run(t.Context(), args, &out, io.Discard)
	return out.String(), err
}

func TestReportsEachContenderAndWritesProfiles(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	dir := filepath.Join(t.TempDir(), "profiles")
	out, err := bench(t, "-quick", "-run", "^handoff$|timers", "-cpuprofile", dir, "-memprofile", dir)
	require.NoError(t, err)
	assert.Regexp(t, `\| handoff \| no slower than a raw buffered channel \| [\d.]+× raw channels \|`, out)
	assert.Regexp(t, `\| synctest \(Sleep\) \| [\d.]+ ns \| [\d.]+× \|`, out)
	assert.Contains(t, out, "cannot: it has one goroutine")
	assert.Contains(t, out, "skipped: java is not installed")
	assert.FileExists(t, filepath.Join(dir, "timers.1.cpu.pprof"))
	assert.FileExists(t, filepath.Join(dir, "timers.1.mem.pprof"))
}

func TestRunningOutOfTimeIsReported(t *testing.T) {
	out, err := bench(t, "-run", "memory-1key", "-limit", "50ms")
	assert.EqualError(t, err, "memory-1key on Sluice: did not finish in 50ms")
	assert.Contains(t, out, "| floor | 0 | did not finish in 50ms |")
	assert.Contains(t, out, "| 1 KB per live key | did not finish in 50ms | **missed** |")
}

func TestBadArguments(t *testing.T) {
	for args, want := range map[string]string{
		"-rounds 0":    "-rounds must be positive, got 0",
		"-limit 0s":    "-limit must be positive, got 0s",
		"-run (":       "-run: error parsing regexp",
		"-run nothing": `no workload matches "nothing"`,
		"flatmap":      `unexpected argument "flatmap"`,
	} {
		_, err := bench(t, strings.Fields(args)...)
		assert.ErrorContains(t, err, want)
	}
}

func TestATargetIsJudgedAgainstTheFastestRivalRoundByRound(t *testing.T) {
	r := newRow(workload.Workload{Contenders: []workload.Contender{{Name: workload.Sluice}, {Name: "slow"}, {Name: "fast"}, {Name: "other"}}})
	for i, times := range [][]float64{{10, 20, 40}, {100, 200, 400}, {40, 40, 100}, {1, 1, 1}} {
		for round, ns := range times {
			r.entries[i].rounds[round] = workload.Figures{workload.Time: ns}
		}
	}
	measured, verdict := r.judge(workload.Target{Against: []string{"slow", "fast"}, Speed: 3})
	assert.Equal(t, "2.50× (2.00–4.00) fast", measured)
	assert.Equal(t, "**missed**", verdict)

	_, verdict = r.judge(workload.Target{Against: []string{"slow", "fast"}, Speed: 2.5})
	assert.Equal(t, "met", verdict)
}
