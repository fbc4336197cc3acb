package metrics

import (
	"math"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/handler"
)

// A reporter is a handler that has the optional Status method.
type reporter interface{ Status() handler.Status }

// statusGauges are the series that come from the Status of the handlers that have one name.
type statusGauges struct {
	reporters                                    []reporter
	oldestPending, longestCall, busy, allowedLag *prometheus.Desc
}

func newStatusGauges(labels prometheus.Labels) statusGauges {
	desc := func(name, help string) *prometheus.Desc { return prometheus.NewDesc(prefix+name, help, nil, labels) }
	return statusGauges{
		oldestPending: desc("oldest_pending_age_seconds", "The age of the oldest event that has no outcome yet, or 0 if there is none."),
		longestCall:   desc("longest_running_call_seconds", "How long the oldest running call of Handle has run, or 0 if there is none."),
		busy:          desc("busy_workers", "Calls of Handle that are running."),
		allowedLag:    desc("max_allowed_lag_seconds", "The property MaxAllowedLag, for alerts to compare with."),
	}
}

func (g *statusGauges) collect(ch chan<- prometheus.Metric) {
	if len(g.reporters) == 0 {
		return // Zeros would claim that all is well.
	}
	var oldestPending, longestCall time.Duration
	busy, allowedLag := 0, time.Duration(math.MaxInt64)
	for _, r := range g.reporters {
		status := r.Status()
		oldestPending = max(oldestPending, status.OldestPending)
		if len(status.Calls) > 0 {
			longestCall = max(longestCall, status.Calls[0].Duration)
		}
		busy += status.BusyWorkers
		allowedLag = min(allowedLag, status.MaxAllowedLag)
	}
	ch <- prometheus.MustNewConstMetric(g.oldestPending, prometheus.GaugeValue, oldestPending.Seconds())
	ch <- prometheus.MustNewConstMetric(g.longestCall, prometheus.GaugeValue, longestCall.Seconds())
	ch <- prometheus.MustNewConstMetric(g.busy, prometheus.GaugeValue, float64(busy))
	ch <- prometheus.MustNewConstMetric(g.allowedLag, prometheus.GaugeValue, allowedLag.Seconds())
}
