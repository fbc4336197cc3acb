package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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
	assert.Regexp(t, "\\| `handoff` \\| not measured \\| (met|..missed..): [\\d.]+× (RxGo|ro|rill) \\|", out)
	assert.Regexp(t, "\\| `timers` \\| [\\d.,]+ \\| [\\d.,]+ \\([\\d.]+×\\) \\|", out)
	assert.Contains(t, out, "Reactor was skipped: java is not installed")
	assert.FileExists(t, filepath.Join(dir, "timers.1.cpu.pprof"))
	assert.FileExists(t, filepath.Join(dir, "timers.1.mem.pprof"))
}

func TestRunningOutOfTimeIsReported(t *testing.T) {
	out, err := bench(t, "-run", "memory-1key", "-limit", "50ms")
	assert.EqualError(t, err, "memory-1key on Sluice: did not finish in 50ms")
	assert.Contains(t, out, "In `memory-1key`, floor did not finish in 50ms.")
	assert.Contains(t, out, "| `memory-1key` | **missed** |")
}

func TestBadArguments(t *testing.T) {
	for args, want := range map[string]string{
		"-rounds 0":                   "-rounds must be positive, got 0",
		"-limit 0s":                   "-limit must be positive, got 0s",
		"-run (":                      "-run: error parsing regexp",
		"-run nothing":                `no workload matches "nothing"`,
		"-publish go.mod":             "-publish: go.mod needs a line",
		"-publish a.md -chart /a.svg": "both relative or both absolute",
		"flatmap":                     `unexpected argument "flatmap"`,
	} {
		_, err := bench(t, strings.Fields(args)...)
		assert.ErrorContains(t, err, want)
	}
}

func TestTheBudgetEndsARunAfterItsFirstRound(t *testing.T) {
	out, err := bench(t, "-run", "handler-1k/1key/1pub", "-budget", "1ns", "-limit", "1ns", "-reactor=false")
	assert.ErrorContains(t, err, "did not finish")
	assert.Contains(t, out, "The run stopped in round 2, at its budget of 1ns.")
}

func TestPublishRewritesOnlyTheResults(t *testing.T) {
	page := filepath.Join(t.TempDir(), "speed.md")
	require.NoError(t, os.WriteFile(page, []byte("Above\n"+beginMarker+"\nstale\n"+endMarker+"\nBelow\n"), 0o600))
	out, err := bench(t, "-quick", "-run", "handler-1k/1key/1pub", "-reactor=false", "-publish", page)
	require.NoError(t, err)

	got, err := os.ReadFile(page)
	require.NoError(t, err)
	assert.Equal(t, "Above\n"+beginMarker+"\n\n![A chart of the speeds in the tables below](speed.svg)\n\n"+out+"\n"+endMarker+"\nBelow\n", string(got))
	chart, err := os.ReadFile(filepath.Join(filepath.Dir(page), "speed.svg"))
	require.NoError(t, err)
	assert.Contains(t, string(chart), ">handler-1k<")
}

func TestThePerformancePageHasItsMarkers(t *testing.T) {
	_, _, err := splitPage("results.md")
	assert.NoError(t, err)
}
