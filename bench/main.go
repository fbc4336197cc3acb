// Command bench measures Sluice beside its Go peers, hand-written code and Reactor,
// checks every result, and prints Markdown tables. From the repository's root:
//
//	go run -C bench .                       everything
//	go run -C bench . -quick                small sizes, only to check that it all works
//	go run -C bench . -run 'flatmap|1k'     the workloads whose names match
//	go run -C bench . -publish results.md -chart ../docs/performance.svg
//	                                        everything, and rewrite the results and the chart
//	go run -C bench . -h                    the other flags
//
// Each measurement has a process of its own, so that one contender's garbage or
// runaway goroutines cannot slow the next. Reactor needs Java 17 and Maven.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sluice/sluice/bench/workload"
)

type options struct {
	filter  *regexp.Regexp
	rounds  int
	quick   bool
	reactor bool
	list    bool
	limit   time.Duration
	budget  time.Duration
	page    string
	chart   string
	cpuDir  string
	memDir  string
}

func main() {
	serveIfChild()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parse(args []string, stderr io.Writer) (o options, err error) {
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(stderr)
	filter := flags.String("run", "", "measure only the workloads whose names match this `regexp`, even those that a default run leaves out")
	flags.IntVar(&o.rounds, "rounds", 5, "how many rounds; Reactor and the costly workloads take part in only some")
	flags.BoolVar(&o.quick, "quick", false, "one round at small sizes, which checks results but measures nothing useful")
	flags.BoolVar(&o.reactor, "reactor", true, "include Reactor, if Java and Maven are installed")
	flags.BoolVar(&o.list, "list", false, "print the workloads' names")
	flags.DurationVar(&o.limit, "limit", 2*time.Minute, "give up on a contender if one measurement takes this long")
	flags.DurationVar(&o.budget, "budget", 9*time.Minute, "after the first round, start no workload once the run has taken this long")
	flags.StringVar(&o.page, "publish", "", "put the report between the markers in this Markdown `file`, and the chart beside it")
	flags.StringVar(&o.chart, "chart", "", "draw the chart into this SVG `file`")
	flags.StringVar(&o.cpuDir, "cpuprofile", "", "write CPU profiles of Sluice's side into this `directory`")
	flags.StringVar(&o.memDir, "memprofile", "", "write allocation profiles of Sluice's side into this `directory`")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q; choose workloads with -run", flags.Arg(0))
	case o.rounds <= 0:
		return o, fmt.Errorf("-rounds must be positive, got %d", o.rounds)
	case o.limit <= 0:
		return o, fmt.Errorf("-limit must be positive, got %v", o.limit)
	case o.quick:
		o.rounds = 1
	}
	if o.page != "" && o.chart == "" {
		o.chart = strings.TrimSuffix(o.page, filepath.Ext(o.page)) + ".svg"
	}
	if o.page != "" && filepath.IsAbs(o.page) != filepath.IsAbs(o.chart) {
		return o, errors.New("-publish and -chart must be both relative or both absolute, so that the page can link to the chart")
	}
	if o.filter, err = regexp.Compile(*filter); err != nil {
		return o, fmt.Errorf("-run: %w", err)
	}
	return o, nil
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	o, err := parse(args, stderr)
	if err != nil {
		return err
	}
	tables := choose(func(w workload.Workload) bool {
		return o.filter.MatchString(w.Name) && (!w.Extra || o.list || o.filter.String() != "")
	})
	rows := rowsOf(tables)
	if len(rows) == 0 {
		return fmt.Errorf("no workload matches %q; -list prints their names", o.filter)
	}
	if o.list {
		for _, r := range rows {
			fmt.Fprintln(stdout, r.Name)
		}
		return nil
	}

	if o.page != "" {
		if _, _, err := splitPage(o.page); err != nil { // It is better to fail now than after the run.
			return err
		}
	}

	r := runner{options: o, progress: stderr, start: time.Now()}
	if slices.ContainsFunc(rows, (*row).hasReactor) {
		r.jmh = prepareJMH(ctx, o.reactor)
	}
	failures := r.measureAll(ctx, rows)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var report strings.Builder
	printHeader(&report, &r)
	printSummary(&report, rows)
	for _, t := range tables {
		t.print(&report)
	}
	fmt.Fprint(stdout, report.String())
	if o.chart != "" {
		failures = errors.Join(failures, writeChart(o.chart, tables))
	}
	if o.page != "" {
		failures = errors.Join(failures, publish(o.page, o.chart, report.String()))
	}
	return failures
}

func choose(wanted func(workload.Workload) bool) (tables []table) {
	for _, section := range workload.All() {
		t := table{Section: section}
		for _, w := range section.Workloads {
			if wanted(w) {
				t.rows = append(t.rows, newRow(w))
			}
		}
		if len(t.rows) > 0 {
			tables = append(tables, t)
		}
	}
	return tables
}
