package workload

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/handler"
)

const (
	callTime  = 5 * time.Millisecond
	oneByOne  = "Sluice with Handle"
	urgentKey = -1
)

func backlogSection() Section {
	return Section{
		Title: "Handler with a backlog",
		Method: "There are 100,000 keys with one event each, and a call takes 5 ms whatever its size. " +
			"Times are nanoseconds per event, for Shutdown to drain a backlog that is already in place. " +
			"A delay runs from the end of a quiet period to the start of the call.",
		Caveats: []string{"In `backlog-bulk`, the side with Handle is given a twentieth of the keys. Its time per event is set by its calls alone."},
		Workloads: []Workload{
			{
				Name: "backlog-bulk", About: "HandleBatch beside Handle, on the same workers", Size: 100_000, Every: 2,
				Contenders: []Contender{
					{Name: Sluice, Run: func(t Trial) (Figures, error) { return drainBacklog(t.Size, true) }},
					{Name: oneByOne, Run: func(t Trial) (Figures, error) { return drainBacklog(t.Size/20, false) }},
				},
				Targets: []Target{{About: "50× Handle", Against: []string{oneByOne}, Speed: 50}},
			},
			{
				Name: "backlog-urgent", About: "the delay of 20 keys that have a higher Priority", Size: 100_000, Every: 2,
				Contenders: []Contender{{Name: Sluice, Run: func(t Trial) (Figures, error) { return passBacklog(t.Size) }}},
				Targets:    []Target{{About: "a median delay of at most one call", Metric: DelayP50, Limit: float64(callTime)}},
			},
			{
				Name: "backlog-outage", Size: 100_000, Every: 5, Extra: true,
				About: "every call for those keys fails for an hour on the clock of a synctest bubble, so they are kept and revisited. " +
					"Memory is read every ten minutes, and the delay is that of a healthy key each minute. It needs `-limit 10m`",
				Contenders: []Contender{{Name: Sluice, Run: surviveOutage}},
				Targets: []Target{
					{About: "at most 5% more memory as the hour goes on", Metric: Growth, Limit: 5},
					{About: "at most 1,100 B per kept key", Metric: KeyBytes, Limit: 1100},
					{About: "no delay of more than one call", Metric: DelayP99, Limit: float64(callTime)},
				},
			},
		},
	}
}

func backlogConfig(debounce time.Duration) handler.Config[event] {
	props := handler.DefaultProperties()
	props.DebounceTime = debounce
	return handler.Config[event]{PartitionKey: func(e event) string { return e.P }, Properties: props, Logger: slog.New(slog.DiscardHandler)}
}

func emitAll(ctx context.Context, h *handler.DebouncingParallelHandler[event], events []event) error {
	for _, e := range events {
		if err := h.Emit(ctx, e); err != nil {
			return err
		}
	}
	return nil
}

// shutDown also checks that every event was handled.
func shutDown(ctx context.Context, h *handler.DebouncingParallelHandler[event]) error {
	if err := h.Shutdown(ctx); err != nil {
		return err
	}
	if stats := h.Stats(); stats.Handled != stats.Accepted {
		return fmt.Errorf("some events were not handled: %+v", stats)
	}
	return nil
}

func drainBacklog(keys int, inBulk bool) (Figures, error) {
	ctx, cfg, events := context.Background(), backlogConfig(time.Hour), newEvents(keys, 0)
	if inBulk {
		cfg.HandleBatch = func(context.Context, []event) error { time.Sleep(callTime); return nil }
	} else {
		cfg.Handle = func(context.Context, event) error { time.Sleep(callTime); return nil }
	}
	h, err := handler.New(ctx, cfg)
	if err != nil {
		return nil, err
	}
	if err := emitAll(ctx, h, events); err != nil {
		return nil, err
	}
	if !eventually(time.Minute, func() bool { return h.Stats().Partitions == int64(keys) }) {
		return nil, errors.Join(errors.New("the backlog did not build up"), shutDown(ctx, h))
	}
	return timed(keys, func() error { return shutDown(ctx, h) })
}

func passBacklog(keys int) (figures Figures, err error) {
	const debounce = 10 * time.Millisecond
	ctx, cfg, began := context.Background(), backlogConfig(debounce), make(chan time.Time, 1)
	var measured atomic.Bool // From then on calls take no time, or the rest of the backlog would take a minute.
	cfg.Priority = func(e event) int { return -min(e.Key, 0) }
	cfg.Handle = func(_ context.Context, e event) error {
		if e.Key == urgentKey {
			began <- time.Now()
		}
		if !measured.Load() {
			time.Sleep(callTime)
		}
		return nil
	}
	h, err := handler.New(ctx, cfg)
	if err != nil {
		return nil, err
	}
	defer func() {
		measured.Store(true)
		err = errors.Join(err, shutDown(ctx, h))
	}()
	if err := emitAll(ctx, h, newEvents(keys, 0)); err != nil {
		return nil, err
	}
	time.Sleep(time.Duration(keys) * 10 * time.Microsecond) // This lets them all reach the queue for the workers.
	delays := make([]time.Duration, 20)
	for i := range delays {
		due := time.Now().Add(debounce)
		if err := h.Emit(ctx, event{Key: urgentKey, P: fmt.Sprint("urgent-", i)}); err != nil {
			return nil, err
		}
		delays[i] = (<-began).Sub(due)
	}
	return delayFigures(delays), nil
}

func delayFigures(delays []time.Duration) Figures {
	slices.Sort(delays)
	return Figures{DelayP50: float64(delays[len(delays)/2]), DelayP99: float64(delays[len(delays)*99/100])}
}

func surviveOutage(t Trial) (figures Figures, err error) {
	synctest.Test(t.T, func(*testing.T) { figures, err = playOutage(t.Size) })
	return figures, err
}

func playOutage(keys int) (figures Figures, err error) {
	const debounce = 2 * time.Second
	ctx, cfg, events, errDown := context.Background(), backlogConfig(debounce), newEvents(keys, 0), errors.New("down")
	start, began := time.Now(), make(chan time.Time, 1)
	cfg.Handle = func(_ context.Context, e event) error {
		if e.Key == urgentKey {
			began <- time.Now()
		} else if time.Sleep(callTime); time.Since(start) < time.Hour {
			return errDown
		}
		return nil
	}
	h, err := handler.New(ctx, cfg)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, shutDown(ctx, h)) }()
	empty := heapBytes()
	if err := emitAll(ctx, h, events); err != nil {
		return nil, err
	}
	var weights []float64
	var delays []time.Duration
	for minute := 10; minute < 60; minute++ {
		time.Sleep(time.Until(start.Add(time.Duration(minute) * time.Minute)))
		if kept := h.Stats().KeptFailed; kept != int64(keys) {
			return nil, fmt.Errorf("after %d minutes, %d of %d keys are kept", minute, kept, keys)
		}
		if minute%10 == 0 {
			weights = append(weights, heapBytes()-empty)
		}
		due := time.Now().Add(debounce)
		if err := h.Emit(ctx, event{Key: urgentKey, P: "healthy"}); err != nil {
			return nil, err
		}
		delays = append(delays, (<-began).Sub(due))
	}
	if time.Sleep(10 * time.Minute); h.Stats().Pending > 0 {
		return nil, fmt.Errorf("the outage is long over, but some keys are still pending: %+v", h.Stats())
	}
	runtime.KeepAlive(events)
	figures = delayFigures(delays)
	figures[KeyBytes], figures[Growth] = slices.Max(weights)/float64(keys), 100*(slices.Max(weights)/weights[0]-1)
	return figures, nil
}
