// Reindex keeps a search index up to date while people edit their profiles. Each
// burst of edits becomes one re-index, different profiles are re-indexed in
// parallel, and a failure is retried.
//
//	go run ./examples/reindex
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/scheduler"
)

type edit struct{ profile, field string }

// script is who edits what, and how long after the edit before.
var script = []struct {
	after time.Duration
	edit  edit
}{
	{0, edit{"profile-1", "skills"}},
	{50 * time.Millisecond, edit{"profile-2", "location"}},
	{50 * time.Millisecond, edit{"profile-3", "timesheet"}},
	{50 * time.Millisecond, edit{"profile-1", "location"}},
	{50 * time.Millisecond, edit{"profile-2", "availability"}},
	{50 * time.Millisecond, edit{"profile-1", "summary"}},
	{50 * time.Millisecond, edit{"profile-3", "skills"}},
	{2000 * time.Millisecond, edit{"profile-4", "skills"}},
	{50 * time.Millisecond, edit{"profile-4", "summary"}},
}

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	say := narrator(ctx, out)
	props := handler.DefaultProperties()
	props.DebounceTime, props.Backoff = 500*time.Millisecond, 300*time.Millisecond
	fmt.Fprintf(out, "A profile is re-indexed once it has gone %v without an edit.\n\n", props.DebounceTime)

	h, err := handler.New(ctx, handler.Config[edit]{
		Name:         "reindex",
		PartitionKey: func(e edit) string { return e.profile },
		Handle:       (&index{say: say}).refresh,
		OnOutcome: func(_ context.Context, r handler.Result[edit]) {
			if r.Outcome == handler.Handled {
				say(r.Event.profile, fmt.Sprintf("re-indexed, on attempt %d", r.Attempts))
			}
		},
		Properties: props,
		Logger:     slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return err
	}
	err = play(ctx, h, say)
	say("handler", "shutting down: what is pending is handled now")
	if err := errors.Join(err, h.Shutdown(ctx)); err != nil {
		return err
	}
	s := h.Stats()
	fmt.Fprintf(out, "\n%d edits became %d re-indexes: %d superseded, %d retried, %d lost.\n",
		s.Accepted, s.Handled, s.Superseded, s.Retries, s.Accepted-s.Handled-s.Superseded)
	return nil
}

func play(ctx context.Context, h *handler.DebouncingParallelHandler[edit], say func(who, what string)) error {
	for _, step := range script {
		if err := scheduler.Sleep(ctx, step.after); err != nil {
			return err
		}
		say(step.edit.profile, "edited: "+step.edit.field)
		if err := h.Emit(ctx, step.edit); err != nil {
			return err
		}
	}
	return nil
}

// index stands in for a search engine that is slow, and fails once.
type index struct {
	say       func(who, what string)
	hasFailed atomic.Bool
}

func (i *index) refresh(ctx context.Context, e edit) error {
	i.say(e.profile, "re-indexing...")
	if err := scheduler.Sleep(ctx, 300*time.Millisecond); err != nil {
		return err
	}
	if e.profile == "profile-2" && !i.hasFailed.Swap(true) {
		i.say(e.profile, "FAILED: the index is busy; it will be retried")
		return errors.New("the index is busy")
	}
	return nil
}

// narrator returns a function that prints a line with the time, from any goroutine.
func narrator(ctx context.Context, out io.Writer) func(who, what string) {
	var mu sync.Mutex
	start := scheduler.Now(ctx)
	return func(who, what string) {
		mu.Lock()
		defer mu.Unlock()
		fmt.Fprintf(out, "%5.2fs  %-9s  %s\n", scheduler.Since(ctx, start).Seconds(), who, what)
	}
}
