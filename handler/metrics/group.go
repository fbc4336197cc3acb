package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/handler"
)

const prefix = "sluice_handler_"

// A group is the series of the handlers that have one name.
type group struct {
	handlers          []Observable
	sums              []sum
	enabled           *prometheus.Desc
	lag               prometheus.Histogram
	succeeded, failed prometheus.Histogram
	status            statusGauges
}

// A sum is a series that adds up one of the Stats.
type sum struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
	of   func(handler.Stats) int64
}

func newGroup(name string) *group {
	labels := prometheus.Labels{"handler": name}
	counter := func(metric, help string, of func(handler.Stats) int64) sum {
		return sum{prometheus.NewDesc(prefix+metric, help, nil, labels), prometheus.CounterValue, of}
	}
	gauge := func(metric, help string, of func(handler.Stats) int64) sum {
		return sum{prometheus.NewDesc(prefix+metric, help, nil, labels), prometheus.GaugeValue, of}
	}
	outcome := func(o handler.Outcome, of func(handler.Stats) int64) sum {
		desc := prometheus.NewDesc(prefix+"outcomes_total", "Accepted events that have had their outcome.",
			nil, prometheus.Labels{"handler": name, "outcome": o.String()})
		return sum{desc, prometheus.CounterValue, of}
	}
	kept := func(reason string, of func(handler.Stats) int64) sum {
		desc := prometheus.NewDesc(prefix+"kept_events", "Pending events that are kept, after failures or until the handler is enabled.",
			nil, prometheus.Labels{"handler": name, "reason": reason})
		return sum{desc, prometheus.GaugeValue, of}
	}
	calls := func(result string) prometheus.Histogram {
		return prometheus.NewHistogram(prometheus.HistogramOpts{
			Name:        prefix + "call_duration_seconds",
			Help:        "How long each call of Handle took.",
			ConstLabels: prometheus.Labels{"handler": name, "result": result},
			Buckets:     []float64{.001, .005, .01, .025, .05, .1, .25, .5, 1, 2, 5, 10, 30, 60},
		})
	}
	return &group{
		sums: []sum{
			counter("accepted_total", "Events that were accepted.", func(s handler.Stats) int64 { return s.Accepted }),
			outcome(handler.Handled, func(s handler.Stats) int64 { return s.Handled }),
			outcome(handler.Superseded, func(s handler.Stats) int64 { return s.Superseded }),
			outcome(handler.Skipped, func(s handler.Stats) int64 { return s.Skipped }),
			outcome(handler.Failed, func(s handler.Stats) int64 { return s.Failed }),
			outcome(handler.Abandoned, func(s handler.Stats) int64 { return s.Abandoned }),
			counter("refusals_total", "Events that were refused.", func(s handler.Stats) int64 { return s.Refused }),
			counter("retries_total", "Calls of Handle that were not an event's first.", func(s handler.Stats) int64 { return s.Retries }),
			gauge("pending_events", "Accepted events that have no outcome yet.", func(s handler.Stats) int64 { return s.Pending }),
			kept("failed", func(s handler.Stats) int64 { return s.KeptFailed }),
			kept("disabled", func(s handler.Stats) int64 { return s.KeptDisabled }),
			gauge("live_partitions", "Partitions that are in memory.", func(s handler.Stats) int64 { return s.Partitions }),
			gauge("live_debounce_keys", "Debounce keys that are in memory.", func(s handler.Stats) int64 { return s.DebounceKeys }),
		},
		enabled: prometheus.NewDesc(prefix+"enabled", "Whether the handler is enabled (1) or disabled (0).", nil, labels),
		lag: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name:        prefix + "lag_seconds",
			Help:        "An event's age at its first call of Handle, its quiet period included.",
			ConstLabels: labels,
			// The buckets are closest between the default debounce time and the default allowed lag.
			Buckets: []float64{.01, .05, .1, .25, .5, 1, 2, 2.5, 3, 5, 10, 30, 60, 300, 900, 3600},
		}),
		succeeded: calls("success"),
		failed:    calls("error"),
		status:    newStatusGauges(labels),
	}
}

func (g *group) observe(attempt handler.Attempt) {
	if attempt.Number == 1 {
		// A timestamp from a clock that is ahead must not make the sum fall.
		g.lag.Observe(max(attempt.Lag, 0).Seconds())
	}
	calls := g.succeeded
	if attempt.Err != nil {
		calls = g.failed
	}
	calls.Observe(attempt.Duration.Seconds())
}

func (g *group) collect(ch chan<- prometheus.Metric) {
	totals, enabled := make([]int64, len(g.sums)), 1.0
	summary := newSummary()
	for _, h := range g.handlers {
		stats := h.Stats()
		summary.add(stats, h.Status())
		for i, s := range g.sums {
			totals[i] += s.of(stats)
		}
		if !stats.Enabled {
			enabled = 0
		}
	}
	for i, s := range g.sums {
		ch <- prometheus.MustNewConstMetric(s.desc, s.kind, float64(totals[i]))
	}
	ch <- prometheus.MustNewConstMetric(g.enabled, prometheus.GaugeValue, enabled)
	ch <- g.lag
	ch <- g.succeeded
	ch <- g.failed
	g.status.collect(ch, summary)
}
