package workload

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"time"

	"github.com/sluice/sluice/bench/baseline"
	"github.com/sluice/sluice/handler"
)

type event = baseline.Event

// A debouncer is a running handler, Sluice's or the floor.
type debouncer interface {
	emit(event) error
	// drain ends every quiet period at once, and waits until all is handled.
	drain() error
	// holds reports whether that many debounce keys are in memory, as far as it can tell.
	holds(keys int) bool
}

type debouncerConfig struct {
	debounce time.Duration
	twoKeys  bool
	// tune changes Sluice's default properties. It may be nil.
	tune func(*handler.Properties)
	// observed is as in traffic.
	observed bool
	handle   func(event)
}

type starter func(debouncerConfig) (debouncer, error)

type sluiceDebouncer struct {
	handler *handler.DebouncingParallelHandler[event]
}

func startSluice(c debouncerConfig) (debouncer, error) {
	cfg := handler.Config[event]{
		PartitionKey: func(e event) string { return e.P },
		Handle:       func(_ context.Context, e event) error { c.handle(e); return nil },
		Properties:   handler.DefaultProperties(),
		Logger:       slog.New(slog.DiscardHandler),
	}
	if c.twoKeys {
		cfg.DebounceKey = func(e event) string { return e.D }
	}
	cfg.Properties.DebounceTime = c.debounce
	if c.tune != nil {
		c.tune(cfg.Properties)
	}
	if c.observed {
		return startObserved(cfg)
	}
	h, err := handler.New(context.Background(), cfg)
	return sluiceDebouncer{h}, err
}

func (s sluiceDebouncer) emit(e event) error { return s.handler.Emit(context.Background(), e) }

func (s sluiceDebouncer) drain() error {
	if err := s.handler.Shutdown(context.Background()); err != nil {
		return err
	}
	if stats := s.handler.Stats(); stats.Handled+stats.Superseded != stats.Accepted {
		return fmt.Errorf("some events were neither handled nor superseded: %+v", stats)
	}
	return nil
}

func (s sluiceDebouncer) holds(keys int) bool {
	stats := s.handler.Stats()
	return stats.DebounceKeys == int64(keys) && stats.Partitions <= int64(keys)
}

type floorDebouncer struct{ floor *baseline.Floor }

func startFloor(c debouncerConfig) (debouncer, error) {
	defaults := handler.DefaultProperties()
	return floorDebouncer{baseline.NewFloor(baseline.Config{
		Debounce: c.debounce,
		Workers:  defaults.WorkersPerCore * runtime.GOMAXPROCS(0),
		Retries:  defaults.RetryCount,
		Backoff:  defaults.Backoff,
		Handle:   func(e event) error { c.handle(e); return nil },
	})}, nil
}

func (f floorDebouncer) emit(e event) error { f.floor.Emit(e); return nil }

func (f floorDebouncer) drain() error { f.floor.Close(); return nil }

// The floor takes a key in during Emit, and drops it once it is handled.
func (floorDebouncer) holds(int) bool { return true }

// newEvents returns an event for each key. With no keysPerPartition, they have no
// debounce key.
func newEvents(keys, keysPerPartition int) []event {
	events := make([]event, keys)
	for key := range events {
		events[key] = event{Key: key, P: fmt.Sprint("partition-", key/max(keysPerPartition, 1))}
		if keysPerPartition > 0 {
			events[key].D = fmt.Sprint("key-", key)
		}
	}
	return events
}
