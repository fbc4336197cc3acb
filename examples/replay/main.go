// Replay plays a log of events through a real handler, to show how many calls a
// debounce time would save on your own data. It runs on a virtual clock, which jumps
// from one event to the next, so a log of years takes seconds.
//
//	go run ./examples/replay -debounce 1h events.jsonl
//
// With -outage, the calls fail for that long every 1,000 events. Either way the report
// says how many keys were left stale, with a last event that was not handled.
//
// The log has one JSON object on each line, oldest first. Each has a time (RFC 3339),
// a partition and a key:
//
//	{"time":"2024-03-01T09:00:00Z","partition":"profile-1","key":"skills"}
//
// The log must be in UTF-8, or in UTF-16 with a byte order mark. Blank lines are
// skipped. A line is out of order if an earlier line has a later time. Its event is
// played at once, and the report says how many such lines there were. With no file, a
// small built-in sample is played.
package main

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"time"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/virtualtime"
)

//go:embed sample.jsonl
var sample []byte

func main() {
	if err := run(os.Args[1:], os.Stdout); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "replay:", err)
		os.Exit(1)
	}
}

func run(args []string, out io.Writer) error {
	props := handler.DefaultProperties()
	flags := flag.NewFlagSet("replay [flags] [FILE]", flag.ContinueOnError)
	flags.DurationVar(&props.DebounceTime, "debounce", props.DebounceTime, "how long a key must be quiet")
	flags.DurationVar(&props.MaxWait, "max-wait", 0, "the longest that a busy key is put off; 0 for 30 debounce times")
	outage := flags.Duration("outage", 0, "how long every call fails for, from the first event and from each 1,000th after it")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *outage < 0 || *outage > 24*time.Hour {
		return fmt.Errorf("-outage must be from 0 to 24h, got %v", *outage)
	}
	switch flags.NArg() {
	case 0:
		return replay("built-in sample", bytes.NewReader(sample), props, *outage, out)
	case 1:
		file, err := os.Open(flags.Arg(0))
		if err != nil {
			return err
		}
		defer file.Close()
		return replay(file.Name(), file, props, *outage, out)
	}
	return fmt.Errorf("want at most one file, after the flags; got %q", flags.Args())
}

func replay(name string, log io.Reader, props *handler.Properties, outage time.Duration, out io.Writer) (err error) {
	virtualtime.Simulate(func(ctx context.Context, vt *virtualtime.Scheduler) {
		err = play(ctx, newDependency(vt, outage), name, log, props, out)
	}, virtualtime.TaskBudget(math.MaxInt))
	return err
}

func play(ctx context.Context, d *dependency, name string, log io.Reader, props *handler.Properties, out io.Writer) error {
	vt := d.vt
	h, err := handler.New(ctx, handler.Config[numbered]{
		Name:         "replay",
		PartitionKey: func(e numbered) string { return e.partition },
		DebounceKey:  func(e numbered) string { return e.key },
		Handle:       d.handle,
		Properties:   props,
		Logger:       slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return err
	}
	outOfOrder := 0
	err = readLog(name, log, func(e event, sinceFirst time.Duration) error {
		if sinceFirst < vt.Elapsed() {
			outOfOrder++
		}
		vt.Advance(max(sinceFirst, vt.Elapsed()) - vt.Elapsed())
		return h.Emit(ctx, d.expect(e))
	})
	span := vt.Elapsed()
	vt.Advance(max(d.backAt-span, 0)) // To shut down during an outage would lose events.
	if err := errors.Join(err, h.Shutdown(ctx)); err != nil {
		return err
	}
	s := h.Stats()
	fmt.Fprintf(out, "%s: %d events over %v, with a debounce time of %v\n", name, s.Accepted, span, props.DebounceTime)
	fmt.Fprintf(out, "calls saved: %.1f%%\n", 100*float64(s.Superseded)/float64(max(s.Accepted, 1)))
	fmt.Fprintf(out, "stale keys: %d of %d, after %d failed calls\n", d.stale(), len(d.latest), d.failures)
	if outOfOrder > 0 {
		fmt.Fprintf(out, "warning: %d of %d lines were out of order, so these figures may be far off; sort the log oldest first\n",
			outOfOrder, s.Accepted)
	}
	fmt.Fprintf(out, "accepted=%d handled=%d superseded=%d skipped=%d failed=%d abandoned=%d\n",
		s.Accepted, s.Handled, s.Superseded, s.Skipped, s.Failed, s.Abandoned)
	return nil
}
