package metrics_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/admin/health"
	"github.com/sluice/sluice/handler/metrics"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// scrape returns each series as "name/label value/...", with a histogram as its
// count and sum. The registry is one that checks Collect against Describe.
func scrape(t *testing.T, collectors ...prometheus.Collector) map[string]float64 {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(collectors...)
	families, err := registry.Gather()
	require.NoError(t, err)
	series := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			name := strings.TrimPrefix(family.GetName(), "sluice_handler_")
			for _, label := range m.GetLabel() {
				name += "/" + label.GetValue()
			}
			if h := m.GetHistogram(); h != nil {
				series[name+" count"], series[name+" sum"] = float64(h.GetSampleCount()), h.GetSampleSum()
			} else {
				series[name] = m.GetCounter().GetValue() + m.GetGauge().GetValue()
			}
		}
	}
	return series
}

type fixed struct {
	name  string
	stats handler.Stats
}

func (f fixed) Name() string                         { return f.name }
func (f fixed) Stats() handler.Stats                 { return f.stats }
func (f fixed) Status() handler.Status               { return handler.Status{} }
func (f fixed) Observe(func(handler.Attempt)) func() { return func() {} }

type withStatus struct {
	fixed
	status handler.Status
}

func (w withStatus) Status() handler.Status { return w.status }

// config is for a handler whose calls take 250 ms, and fail for the event "bad".
func config(name string) handler.Config[string] {
	return handler.Config[string]{
		Name:         name,
		PartitionKey: func(s string) string { return s },
		Handle: func(ctx context.Context, s string) error {
			if err := scheduler.Sleep(ctx, 250*time.Millisecond); err != nil || s != "bad" {
				return err
			}
			return errors.New("bad")
		},
		Logger: slog.New(slog.DiscardHandler),
	}
}

func TestEveryStatHasItsSeriesAndPassesLint(t *testing.T) {
	c := metrics.NewCollector(fixed{"h", handler.Stats{
		Accepted: 21, Handled: 1, Superseded: 2, Skipped: 3, Failed: 4, Abandoned: 5, Pending: 6,
		Refused: 7, Retries: 8, Partitions: 9, DebounceKeys: 10, KeptFailed: 11, KeptDisabled: 12, Enabled: true,
	}})
	assert.Subset(t, scrape(t, c), map[string]float64{
		"accepted_total/h": 21, "outcomes_total/h/handled": 1, "outcomes_total/h/superseded": 2,
		"outcomes_total/h/skipped": 3, "outcomes_total/h/failed": 4, "outcomes_total/h/abandoned": 5,
		"pending_events/h": 6, "refusals_total/h": 7, "retries_total/h": 8,
		"live_partitions/h": 9, "live_debounce_keys/h": 10, "enabled/h": 1,
		"kept_events/h/failed": 11, "kept_events/h/disabled": 12,
		"lag_seconds/h count": 0, "lag_seconds/h sum": 0,
		"call_duration_seconds/h/success count": 0, "call_duration_seconds/h/success sum": 0,
		"call_duration_seconds/h/error count": 0, "call_duration_seconds/h/error sum": 0,
	})
	problems, err := testutil.CollectAndLint(c)
	require.NoError(t, err)
	assert.Empty(t, problems)
}

func TestTheStatusOfHandlersThatShareANameIsTheWorst(t *testing.T) {
	c := metrics.NewCollector(
		withStatus{fixed{name: "idle"}, handler.Status{MaxAllowedLag: time.Minute}},
		withStatus{fixed{name: "twin"}, handler.Status{
			OldestPending: 26 * time.Second, OldestEvent: "a", BusyWorkers: 3, Workers: 3, OldestKept: time.Second, Full: true, MaxAllowedLag: 5 * time.Second,
			Calls: []handler.Call{{Event: "a", Duration: 1500 * time.Millisecond}, {Event: "b", Duration: time.Millisecond}},
		}},
		withStatus{fixed{name: "twin"}, handler.Status{
			OldestPending: time.Second, BusyWorkers: 1, Workers: 2, MaxAllowedLag: 10 * time.Second,
			Calls: []handler.Call{{Event: "c", Duration: time.Second}},
		}},
	)
	assert.Subset(t, scrape(t, c), map[string]float64{
		"oldest_pending_age_seconds/idle": 0, "longest_running_call_seconds/idle": 0,
		"busy_workers/idle": 0, "max_allowed_lag_seconds/idle": 60,
		"oldest_pending_age_seconds/twin": 26, "longest_running_call_seconds/twin": 1.5,
		"busy_workers/twin": 4, "max_allowed_lag_seconds/twin": 5, "workers/twin": 5, "oldest_kept_age_seconds/twin": 1,
		"health/healthy/idle": 1, "health/full/idle": 0, "health/healthy/twin": 0, "health/full/twin": 1,
	})
	problems, err := testutil.CollectAndLint(c)
	require.NoError(t, err)
	assert.Empty(t, problems)
}

func TestLagIsPerEventAndDurationPerCall(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		h, err := handler.New(ctx, config("h"))
		require.NoError(t, err)
		c := metrics.NewCollector(h)
		idle := scrape(t, c)
		for _, e := range []string{"good", "good", "bad"} {
			require.NoError(t, h.Emit(ctx, e))
		}
		vt.Advance(time.Second)
		assert.Subset(t, scrape(t, c), map[string]float64{"pending_events/h": 2, "live_partitions/h": 2})
		vt.Advance(35 * time.Second)
		done := scrape(t, c)
		assert.Subset(t, done, map[string]float64{
			"lag_seconds/h count": 2, "lag_seconds/h sum": 4,
			"call_duration_seconds/h/success count": 1, "call_duration_seconds/h/success sum": 0.25,
			"call_duration_seconds/h/error count": 4, "call_duration_seconds/h/error sum": 1,
			"retries_total/h": 3, "kept_events/h/failed": 1, "pending_events/h": 1, "live_partitions/h": 0,
		})
		assert.Len(t, done, len(idle), "events added series")

		c.Close()
		require.NoError(t, h.Emit(ctx, "good"))
		require.ErrorIs(t, h.Shutdown(ctx), handler.ErrLost)
		assert.Subset(t, scrape(t, c), map[string]float64{"lag_seconds/h count": 2, "outcomes_total/h/handled": 2})
	})
}

func TestATimestampInTheFutureIsNoLag(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, _ *virtualtime.Scheduler) {
		cfg := config("h")
		cfg.Timestamp = func(string) time.Time { return scheduler.Now(ctx).Add(time.Hour) }
		p, err := handler.NewPipeline(cfg)
		require.NoError(t, err)
		c := metrics.NewCollector(p)
		_, err = p.CreateFlux(flux.Just("good")).Collect(ctx)
		require.NoError(t, err)
		assert.Subset(t, scrape(t, c), map[string]float64{"lag_seconds/h count": 1, "lag_seconds/h sum": 0})
	})
}

func TestHandlersThatShareALabelAreAddedUp(t *testing.T) {
	on, off := handler.Stats{Accepted: 1, Enabled: true}, handler.Stats{Accepted: 2}
	c := metrics.NewCollector(
		fixed{"twin", on}, fixed{"twin", on}, fixed{"caf\xe9", off}, fixed{"caf\xe8", on}, fixed{"\"注文\"\n", on},
	)
	assert.Subset(t, scrape(t, c), map[string]float64{
		"accepted_total/twin": 2, "enabled/twin": 1,
		"accepted_total/caf\uFFFD": 3, "enabled/caf\uFFFD": 0,
		"accepted_total/\"注文\"\n": 1,
	})
}

func TestCollectorsShareARegistryUnlessTheyShareAName(t *testing.T) {
	a, b := metrics.NewCollector(fixed{name: "a"}), metrics.NewCollector(fixed{name: "b"})
	assert.Subset(t, scrape(t, a, b, metrics.NewCollector()), map[string]float64{"enabled/a": 0, "enabled/b": 0})
	registry := prometheus.NewRegistry()
	registry.MustRegister(a)
	assert.Error(t, registry.Register(metrics.NewCollector(fixed{name: "a"}, fixed{name: "c"})))
}

func TestTheDocsListEveryMetricAndCondition(t *testing.T) {
	reference := read(t, "reference/metrics.md")
	for series := range scrape(t, metrics.NewCollector(fixed{name: "h"})) {
		name, _, _ := strings.Cut(series, "/")
		assert.Contains(t, reference, "`"+name+"`")
	}
	for _, condition := range health.All() {
		assert.Contains(t, read(t, "operations.md"), "`"+condition+"`")
	}
}

func TestNilHandler(t *testing.T) {
	assert.PanicsWithValue(t, "metrics.NewCollector: handlers[1] must not be nil", func() { metrics.NewCollector(fixed{}, nil) })
}

func TestEveryScrapeOfABusyHandlerAddsUp(t *testing.T) {
	cfg := config("h")
	cfg.Handle = func(context.Context, string) error { return nil }
	cfg.Properties = handler.DefaultProperties()
	cfg.Properties.DebounceTime = 0
	h, err := handler.New(t.Context(), cfg)
	require.NoError(t, err)
	c := metrics.NewCollector(h)
	var wg sync.WaitGroup
	wg.Go(func() {
		for i := range 2000 {
			assert.NoError(t, h.Emit(t.Context(), string(rune('a'+i%26))))
		}
	})
	for range 20 {
		s := scrape(t, c)
		assert.InDelta(t, s["accepted_total/h"],
			s["pending_events/h"]+s["outcomes_total/h/handled"]+s["outcomes_total/h/superseded"], 0)
	}
	wg.Wait()
	require.NoError(t, h.Shutdown(t.Context()))
	assert.InDelta(t, h.Stats().Handled, scrape(t, c)["lag_seconds/h count"], 0)
}
