package handler_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"

	"github.com/sluice/sluice/handler"
)

type traceKey struct{}

// A trace that is in the context of Emit reaches Handle, although the request has long
// ended by then. With OpenTelemetry, the function would return
// trace.ContextWithSpanContext(ctx, trace.SpanContextFromContext(emitted)).
func ExampleConfig_context() {
	h, err := handler.New(context.Background(), handler.Config[string]{
		PartitionKey: func(profile string) string { return profile },
		Context: func(ctx, emitted context.Context) context.Context {
			return context.WithValue(ctx, traceKey{}, emitted.Value(traceKey{}))
		},
		Handle: func(ctx context.Context, profile string) error {
			fmt.Println("reindex", profile, "in", ctx.Value(traceKey{}))
			return nil
		},
		Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		log.Fatal(err)
	}

	for _, trace := range []string{"trace-1", "trace-2"} {
		request, done := context.WithCancel(context.WithValue(context.Background(), traceKey{}, trace))
		if err := h.Emit(request, "ada"); err != nil {
			fmt.Println(err)
		}
		done()
	}
	if err := h.Shutdown(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output: reindex ada in trace-2
}
