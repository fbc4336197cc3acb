package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/bench/workload"
)

const reactorDir = "reactor"

// jmh runs Reactor's side.
type jmh struct {
	java   string // its version
	absent string // why Reactor is left out, if it is
	broken error  // why it could not be built, if it could not
}

func prepareJMH(ctx context.Context, wanted bool) jmh {
	if !wanted {
		return jmh{absent: "-reactor=false"}
	}
	for _, tool := range []string{"java", "mvn"} {
		if _, err := exec.LookPath(tool); err != nil {
			return jmh{absent: tool + " is not installed"}
		}
	}
	build := exec.CommandContext(ctx, "mvn", "--quiet", "--batch-mode", "compile")
	build.Dir = reactorDir
	if _, err := output(build); err != nil {
		return jmh{broken: fmt.Errorf("building %s with Maven: %w", reactorDir, err)}
	}
	version, err := output(exec.CommandContext(ctx, "java", "--version"))
	firstLine, _, _ := strings.Cut(string(version), "\n")
	return jmh{java: strings.TrimSpace(firstLine), broken: err}
}

// run measures one benchmark in one forked JVM.
func (j jmh) run(ctx context.Context, benchmark []string, size int, quick bool) (workload.Figures, error) {
	if j.broken != nil {
		return nil, j.broken
	}
	dir, err := os.MkdirTemp("", "sluice-jmh")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	results := filepath.Join(dir, "results.json")

	args := slices.Concat([]string{
		"-cp", filepath.Join(reactorDir, "target", "classes") + string(os.PathListSeparator) + filepath.Join(reactorDir, "target", "dependency", "*"),
		"org.openjdk.jmh.Main", regexp.QuoteMeta(benchmark[0]) + "$",
		"-p", fmt.Sprint("size=", size), "-foe", "true", "-rf", "json", "-rff", results,
	}, benchmark[1:])
	if quick {
		args = append(args, "-wi", "0", "-i", "1", "-r", "1ms")
	}
	cmd := exec.CommandContext(ctx, "java", args...) //nolint:gosec // The arguments are the workload's own.
	killWithChildren(cmd)                            // The JVM that JMH forks would outlive it.
	if _, err := output(cmd); err != nil {
		return nil, err
	}

	encoded, err := os.ReadFile(results) //nolint:gosec // It is in a directory of our own.
	if err != nil {
		return nil, err
	}
	var scores []struct{ PrimaryMetric struct{ Score float64 } } // in nanoseconds per run
	if err := json.Unmarshal(encoded, &scores); err != nil {
		return nil, err
	}
	if len(scores) != 1 {
		return nil, fmt.Errorf("JMH gave %d results, want 1", len(scores))
	}
	return workload.Figures{workload.Time: scores[0].PrimaryMetric.Score / float64(size)}, nil
}
