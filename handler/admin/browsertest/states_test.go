package browsertest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/admin"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

// handlersInEachState returns, in the order of the page, real handlers that are healthy,
// behind, failing, stuck, disabled, draining and stopped, and one whose Status is hidden.
// Each is as it was 26 s of virtual time after it was given its events.
func handlersInEachState(t tab, switches *handler.DisablingService) (all []admin.Managed) {
	virtualtime.Simulate(func(ctx context.Context, vt *virtualtime.Scheduler) {
		for _, h := range startHandlers(ctx, t, vt, switches) {
			all = append(all, snapshot{h.Name(), h.Stats(), h.Status()})
		}
	})
	last := len(all) - 1
	all[last] = struct{ admin.Managed }{all[last]}
	return all
}

type snapshot struct {
	name   string
	stats  handler.Stats
	status handler.Status
}

func (s snapshot) Name() string           { return s.name }
func (s snapshot) Stats() handler.Stats   { return s.stats }
func (s snapshot) Status() handler.Status { return s.status }

func startHandlers(ctx context.Context, t tab, vt *virtualtime.Scheduler, switches *handler.DisablingService) []*handler.DebouncingParallelHandler[int] {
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
		for n := range events {
			require.NoError(t, h.Emit(ctx, n))
		}
		return h
	}
	unavailable := handler.RetryAfter(errors.New("POST /payments: 503 Service Unavailable"), 5*time.Second)
	draining, stopped := start("fraud", 3, 9*time.Second, nil), start("gifts", 3, 0, nil)
	all := []*handler.DebouncingParallelHandler[int]{
		start("audit", 40, 0, nil),
		start("billing", 40, 5*time.Second, nil),
		start("checkout", 3, 0, unavailable),
		start("delivery", 3, time.Hour, nil),
		start("email", 3, 0, nil),
		draining,
		stopped,
		start("history", 3, 0, nil),
	}
	require.NoError(t, switches.Disable("email"))
	for _, h := range []*handler.DebouncingParallelHandler[int]{draining, stopped} {
		go func() { _ = h.Shutdown(ctx) }() // One is still draining when the simulation ends.
	}
	vt.Advance(26 * time.Second)
	return all
}
