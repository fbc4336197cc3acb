package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/sink"
)

// serveEvents sends updates to each client as server-sent events. Give it the Flux of a
// broadcast sink: a client that reads slowly then misses updates, and holds up nobody.
func serveEvents[T any](updates flux.Flux[T]) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		response := http.NewResponseController(w)
		_ = response.Flush() // If the client has gone, the first write says so.
		err := updates.ForEach(r.Context(), func(update T) error {
			data, err := json.Marshal(update) // JSON has no line break that could end the event.
			if err != nil {
				return err
			}
			_ = response.SetWriteDeadline(time.Now().Add(time.Minute)) // Not every writer has deadlines.
			if _, err := fmt.Fprintf(w, "data: %s\n\n", data); err != nil {
				return err
			}
			return response.Flush()
		})
		if err != nil && r.Context().Err() == nil {
			slog.WarnContext(r.Context(), "the event stream ended", "error", err)
		}
	}
}

// A client takes latency to receive each write.
type client struct {
	*httptest.ResponseRecorder
	latency time.Duration
}

func (c client) Write(data []byte) (int, error) {
	time.Sleep(c.latency)
	return c.ResponseRecorder.Write(data)
}

func showEvents(ctx context.Context, out io.Writer) error {
	prices := sink.NewBroadcast[int](1, 2)
	connect := func(latency time.Duration) flux.Flux[string] {
		return flux.Go(func(ctx context.Context) (string, error) {
			c := client{httptest.NewRecorder(), latency}
			serveEvents(prices.Flux())(c, httptest.NewRequestWithContext(ctx, http.MethodGet, "/prices", nil))
			return fmt.Sprintf("%v per write: %q", latency, c.Body), nil
		})
	}
	publish := flux.Go(func(ctx context.Context) (string, error) {
		defer prices.Complete()
		for price := 1; price <= 5; price++ {
			if err := errors.Join(scheduler.Sleep(ctx, 20*time.Millisecond), prices.TryEmit(price)); err != nil {
				return "", err
			}
		}
		return "published 1 to 5", nil
	})
	lines, err := flux.ZipSlice([]flux.Flux[string]{publish, connect(0), connect(200 * time.Millisecond)}).BlockLast(ctx)
	fmt.Fprintln(out, strings.Join(lines, "\n"))
	return err
}
