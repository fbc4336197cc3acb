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

// handlersInEachState returns real handlers in the order of the page, each as it was 26 s of
// virtual time after it was given its events. The last three have the facts of a Kafka consumer.
func handlersInEachState(t tab, switches *handler.DisablingService) (all []admin.Managed) {
	virtualtime.Simulate(func(ctx context.Context, vt *virtualtime.Scheduler) {
		for _, h := range startHandlers(ctx, t, vt, switches) {
			all = append(all, snapshot{h.Name(), h.Stats(), h.Status()})
		}
	})
	consumer := func(name string, state handler.State, source handler.SourceStatus) admin.Managed {
		f := newFake(t, switches, name)
		f.status.State, f.status.Source, f.status.Redelivered, f.status.CatchUpKeys = state, source, true, 10_000
		return f
	}
	return append(all,
		consumer("topic-a", handler.Stopped, handler.SourceStatus{Err: errors.New("TOPIC_AUTHORIZATION_FAILED")}),
		consumer("topic-b", handler.Running, handler.SourceStatus{NoBrokerSince: time.Date(2020, 3, 1, 12, 0, 0, 0, time.UTC)}),
		consumer("topic-c", handler.Running, handler.SourceStatus{DecodeErr: errors.New("invalid character 'x'")}),
	)
}

type snapshot struct {
	name   string
	stats  handler.Stats
	status handler.Status
}

func (s snapshot) Name() string           { return s.name }
func (s snapshot) Stats() handler.Stats   { return s.stats }
func (s snapshot) Status() handler.Status { return s.status }
func (snapshot) RevisitNow()              {}

// succeeds is an event whose call does so at once, whatever the handler.
const succeeds = -1

func startHandlers(ctx context.Context, t tab, vt *virtualtime.Scheduler, switches *handler.DisablingService) []*handler.DebouncingParallelHandler[int] {
	start := func(name string, events int, callTakes time.Duration, result error, changes ...func(*handler.Properties)) *handler.DebouncingParallelHandler[int] {
		props := handler.DefaultProperties()
		props.RetryCount = 20
		for _, change := range changes {
			change(props)
		}
		h, err := handler.New(ctx, handler.Config[int]{
			Name:          name,
			PartitionKey:  func(int) string { return "one" },
			DebounceKey:   func(n int) string { return fmt.Sprint(n) },
			LogIdentifier: func(n int) string { return fmt.Sprint("order-", n) },
			Handle: func(ctx context.Context, n int) error {
				if n == succeeds {
					return nil
				}
				return errors.Join(scheduler.Sleep(ctx, callTakes), result)
			},
			Properties: props,
			Scheduler:  scheduler.NewBounded(1),
			Disabling:  switches,
			Logger:     slog.New(slog.DiscardHandler),
		})
		require.NoError(t, err)
		for n := range events {
			require.NoError(t, h.Emit(ctx, n))
		}
		return h
	}
	unavailable := handler.RetryAfter(errors.New("POST /payments: 503 Service Unavailable"), 5*time.Second)
	draining, stopped := start("fraud", 3, 9*time.Second, nil), start("gifts", 3, 0, nil)
	tight := func(p *handler.Properties) { p.MaxPending, p.BufferSize, p.MaxAllowedLag = 1, 1, time.Minute }
	all := []*handler.DebouncingParallelHandler[int]{
		start("audit", 40, 0, nil),
		start("billing", 40, 5*time.Second, nil),
		start("checkout", 3, 0, unavailable),
		start("delivery", 3, time.Hour, nil),
		start("email", 3, 0, nil),
		draining,
		stopped,
		start("history", 3, 0, errors.New("no such index"), func(p *handler.Properties) { p.RetryCount = 0 }),
		start("images", 2, time.Hour, nil, tight),
		start("invoices", 2, time.Hour, nil, tight),
		start("ledger", 1, time.Hour, nil),
	}
	require.NoError(t, switches.Disable("email"))
	for _, h := range []*handler.DebouncingParallelHandler[int]{draining, stopped} {
		go func() { _ = h.Shutdown(ctx) }() // One is still draining when the simulation ends.
	}
	history, images := all[7], all[8]
	vt.Advance(15 * time.Second)
	require.NoError(t, history.Emit(ctx, succeeds))
	require.NoError(t, switches.Disable("ledger"))
	vt.Advance(10 * time.Second)
	for n := range 498 {
		require.ErrorIs(t, images.TryEmit(2+n), handler.ErrFull)
	}
	vt.Advance(time.Second)
	return all
}
