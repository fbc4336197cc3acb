package metrics

import (
	"math"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/admin/health"
)

// A summary sums up the Status of the handlers that have one name.
type summary struct {
	oldestPending, oldestKept, longestCall, allowedLag time.Duration
	busyWorkers, workers                               int
	conditions                                         map[string]float64 // 1 for those that any of them is in
}

func newSummary() *summary {
	return &summary{allowedLag: math.MaxInt64, conditions: map[string]float64{}}
}

func (s *summary) add(stats handler.Stats, status handler.Status) {
	s.oldestPending = max(s.oldestPending, status.OldestPending)
	s.oldestKept = max(s.oldestKept, status.OldestKept)
	if len(status.Calls) > 0 {
		s.longestCall = max(s.longestCall, status.Calls[0].Duration)
	}
	s.allowedLag = min(s.allowedLag, status.MaxAllowedLag)
	s.busyWorkers += status.BusyWorkers
	s.workers += status.Workers
	for _, condition := range health.Of(stats, status) {
		s.conditions[condition] = 1
	}
	if len(s.conditions) > 1 {
		delete(s.conditions, "healthy")
	}
}

// statusGauges are the series that show a summary.
type statusGauges struct {
	oldestPending, oldestKept, longestCall, allowedLag, busyWorkers, workers, health *prometheus.Desc
}

func newStatusGauges(labels prometheus.Labels) statusGauges {
	desc := func(name, help string, variableLabels ...string) *prometheus.Desc {
		return prometheus.NewDesc(prefix+name, help, variableLabels, labels)
	}
	return statusGauges{
		oldestPending: desc("oldest_pending_age_seconds", "The longest that a key has been owed a call, or 0 if no event is pending."),
		oldestKept:    desc("oldest_kept_age_seconds", "The longest that the key of a kept event has been owed a call, or 0 if none is kept."),
		longestCall:   desc("longest_running_call_seconds", "How long the oldest running call of Handle has run, or 0 if there is none."),
		allowedLag:    desc("max_allowed_lag_seconds", "The property MaxAllowedLag."),
		busyWorkers:   desc("busy_workers", "Calls of Handle that are running."),
		workers:       desc("workers", "How many calls of Handle can run at once, or 0 if that is not known."),
		health:        desc("health", "Whether the handler is in this condition (1) or not (0).", "condition"),
	}
}

func (g *statusGauges) collect(ch chan<- prometheus.Metric, s *summary) {
	gauge := func(desc *prometheus.Desc, value float64, labelValues ...string) {
		ch <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labelValues...)
	}
	gauge(g.oldestPending, s.oldestPending.Seconds())
	gauge(g.oldestKept, s.oldestKept.Seconds())
	gauge(g.longestCall, s.longestCall.Seconds())
	gauge(g.allowedLag, s.allowedLag.Seconds())
	gauge(g.busyWorkers, float64(s.busyWorkers))
	gauge(g.workers, float64(s.workers))
	for _, condition := range health.All() {
		gauge(g.health, s.conditions[condition], condition)
	}
}
