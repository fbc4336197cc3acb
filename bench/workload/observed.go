package workload

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/metrics"
)

// An observedDebouncer is Sluice's handler with an OnOutcome and a Prometheus collector.
type observedDebouncer struct {
	sluiceDebouncer
	outcomes  atomic.Int64
	collector *metrics.Collector
	registry  *prometheus.Registry
}

func startObserved(cfg handler.Config[event]) (debouncer, error) {
	o := &observedDebouncer{registry: prometheus.NewRegistry()}
	cfg.OnOutcome = func(context.Context, handler.Result[event]) { o.outcomes.Add(1) }
	var err error
	if o.handler, err = handler.New(context.Background(), cfg); err != nil {
		return nil, err
	}
	o.collector = metrics.NewCollector(o.handler)
	return o, o.registry.Register(o.collector)
}

// drain also checks that both observers saw everything, which takes one scrape.
func (o *observedDebouncer) drain() error {
	if err := o.sluiceDebouncer.drain(); err != nil {
		return err
	}
	stats := o.handler.Stats()
	if got := o.outcomes.Load(); got != stats.Accepted {
		return fmt.Errorf("OnOutcome was called %d times, want %d", got, stats.Accepted)
	}
	families, err := o.registry.Gather()
	if err != nil {
		return err
	}
	var calls int64
	for _, family := range families {
		if family.GetName() == "sluice_handler_call_duration_seconds" {
			for _, metric := range family.GetMetric() {
				calls += int64(metric.GetHistogram().GetSampleCount()) //nolint:gosec // It is at most the number of events.
			}
		}
	}
	if calls != stats.Handled {
		return fmt.Errorf("the metrics timed %d calls, want %d", calls, stats.Handled)
	}
	return nil
}
