package browsertest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/admin"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

// handlersInEachState returns, in the order of the page, real handlers that are healthy,
// behind, failing, stuck, disabled, draining and stopped, and one whose Status is hidden.
// Their clock is virtual, and stands still 26 s after they were given their events.
func handlersInEachState(t tab, switches *handler.DisablingService) []admin.Managed {
	vt := virtualtime.New()
	ctx := vt.Context(context.Background())
	start := func(name string, events int, callTakes time.Duration, result error) *handler.DebouncingParallelHandler[int] {
		props := handler.DefaultProperties()
		props.RetryCount = 20
		h, err := handler.New(ctx, handler.Config[int]{
			Name:          name,
			PartitionKey:  func(int) string { return "one" },
			DebounceKey:   func(n int) string { return fmt.Sprint(n) },
			LogIdentifier: func(n int) string { return fmt.Sprint("order-", n) },
			Handle:        func(ctx context.Context, _ int) error { return errors.Join(scheduler.Sleep(ctx, callTakes), result) },
			Properties:    props,
			Disabling:     switches,
			Logger:        slog.New(slog.DiscardHandler),
		})
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, h.Shutdown(ctx)) })
		for n := range events {
			require.NoError(t, h.Emit(ctx, n))
		}
		return h
	}
	unavailable := handler.RetryAfter(errors.New("POST /payments: 503 Service Unavailable"), 5*time.Second)
	draining, stopped := start("fraud", 3, 9*time.Second, nil), start("gifts", 3, 0, nil)
	all := []admin.Managed{
		start("audit", 40, 0, nil),
		start("billing", 40, 5*time.Second, nil),
		start("checkout", 3, 0, unavailable),
		start("delivery", 3, time.Hour, nil),
		start("email", 3, 0, nil),
		draining,
		stopped,
		struct{ admin.Managed }{start("history", 3, 0, nil)},
	}
	require.NoError(t, switches.Disable("email"))
	for _, h := range []*handler.DebouncingParallelHandler[int]{draining, stopped} {
		// Shutdown waits, so it runs as a task of the virtual clock.
		flux.Go(func(ctx context.Context) (bool, error) { return true, h.Shutdown(ctx) }).
			Listen(ctx, func(bool) {}, func(err error) { assert.NoError(t, err) })
	}
	vt.Advance(26 * time.Second)
	return all
}
