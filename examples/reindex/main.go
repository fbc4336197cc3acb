// Reindex keeps a search index up to date while people edit their profiles. Each burst
// of edits becomes one re-index, and different profiles are re-indexed in parallel. The
// index then goes down, and later an operator pauses the handler. No profile is left
// stale, though the only property that is set is the debounce time.
//
//	go run ./examples/reindex
//
// The story takes over two minutes, so it is played on a virtual clock. With -real-time, the
// same code runs on the real one.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

type edit struct {
	profile string
	version int
}

func main() {
	realTime := flag.Bool("real-time", false, "use the real clock")
	flag.Parse()
	var err error
	if *realTime {
		err = run(context.Background(), os.Stdout)
	} else {
		virtualtime.Simulate(func(ctx context.Context, _ *virtualtime.Scheduler) { err = run(ctx, os.Stdout) })
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	say := narrator(ctx, out)
	search := &index{say: say, versions: map[string]int{}}
	switches := handler.NewDisablingService()
	props := handler.DefaultProperties()
	props.DebounceTime = 500 * time.Millisecond
	fmt.Fprintf(out, "A profile is re-indexed once it has gone %v without an edit.\n\n", props.DebounceTime)

	h, err := handler.New(ctx, handler.Config[edit]{
		Name:         "reindex",
		PartitionKey: func(e edit) string { return e.profile },
		Handle:       search.refresh,
		Properties:   props,
		Disabling:    switches,
		Logger:       slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return err
	}
	s := &story{handler: h, index: search, switches: switches, say: say, truth: map[string]int{}}
	if err := errors.Join(s.play(ctx), h.Shutdown(ctx)); err != nil {
		return err
	}
	stats := h.Stats()
	fmt.Fprintf(out, "\n%d edits became %d re-indexes, with %d retries.\n", stats.Accepted, stats.Handled, stats.Retries)
	if err := search.check(s.truth); err != nil {
		return err
	}
	fmt.Fprintf(out, "The index has the latest version of all %d profiles.\n", len(s.truth))
	return nil
}

// narrator returns a function that prints a line with the time, from any goroutine.
func narrator(ctx context.Context, out io.Writer) func(who, what string) {
	var mu sync.Mutex
	start := scheduler.Now(ctx)
	return func(who, what string) {
		mu.Lock()
		defer mu.Unlock()
		fmt.Fprintf(out, "%6.2fs  %-8s  %s\n", scheduler.Since(ctx, start).Seconds(), who, what)
	}
}
