package metrics_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/metrics"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

const scrapeInterval, recorded = 30 * time.Second, 20 * time.Minute

func read(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile("../../docs/" + page)
	require.NoError(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func alertRules(t *testing.T) string {
	t.Helper()
	block := regexp.MustCompile("(?s)```yaml\n(groups:.*?)```").FindStringSubmatch(read(t, "operations.md"))
	require.NotNil(t, block)
	return block[1]
}

// startTroubled returns a real handler for each kind of trouble, and one that is well.
func startTroubled(ctx context.Context, t *testing.T) (all []*handler.DebouncingParallelHandler[string]) {
	for name, change := range map[string]func(*handler.Config[string]){
		"well": func(*handler.Config[string]) {},
		"kept": func(c *handler.Config[string]) {
			c.Handle = func(context.Context, string) error { return errors.New("down") }
		},
		"refusing": func(c *handler.Config[string]) { c.Properties.MaxPending, c.Properties.BufferSize = 1, 1 },
		"skipping": func(c *handler.Config[string]) { c.Properties.Enable = map[string]bool{"skipping": false} },
		"hung": func(c *handler.Config[string]) {
			c.Properties.AttemptTimeout = 0
			c.Handle = func(ctx context.Context, _ string) error { return scheduler.Sleep(ctx, time.Hour) }
		},
	} {
		cfg := config(name)
		cfg.Properties = handler.DefaultProperties()
		change(&cfg)
		h, err := handler.New(ctx, cfg)
		require.NoError(t, err)
		all = append(all, h)
	}
	return all
}

// record scrapes those handlers and a stopped consumer under traffic, and returns the values of each series.
func record(t *testing.T) map[string][]string {
	values := map[string][]string{}
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		stopped := handler.Status{State: handler.Stopped, Source: handler.SourceStatus{Err: errors.New("no permission")}}
		registry := prometheus.NewRegistry()
		registry.MustRegister(metrics.NewCollector(withStatus{fixed{name: "consumer"}, stopped}))
		handlers := startTroubled(ctx, t)
		for _, h := range handlers {
			registry.MustRegister(metrics.NewCollector(h))
		}
		for vt.Elapsed() <= recorded {
			for _, h := range handlers {
				for _, e := range []string{"a", "b", "c"} {
					_ = h.TryEmit(e) // One handler is meant to refuse.
				}
			}
			vt.Advance(scrapeInterval)
			for line := range strings.Lines(assert.HTTPBody(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP, "GET", "/", nil)) {
				if series, value, _ := strings.Cut(strings.TrimSpace(line), " "); series != "#" {
					values[series] = append(values[series], value)
				}
			}
		}
		for _, h := range handlers {
			_ = h.Shutdown(ctx) // Some are meant to lose events.
		}
	})
	return values
}

func TestTheAlertsUseRealNamesAndLabels(t *testing.T) {
	series := slices.Collect(maps.Keys(record(t)))
	selectors := regexp.MustCompile(`(sluice_\w+)(?:\{(\w+)=~?"([^"]*)"\})?`).FindAllStringSubmatch(alertRules(t), -1)
	require.NotEmpty(t, selectors)
	for _, selector := range selectors {
		name, label := selector[1], selector[2]
		for value := range strings.SplitSeq(selector[3], "|") {
			assert.True(t, slices.ContainsFunc(series, func(s string) bool {
				return strings.HasPrefix(s, name+"{") && (label == "" || strings.Contains(s, fmt.Sprintf("%s=%q", label, value)))
			}), "no series for %s with %q", selector[0], value)
		}
	}
}

func TestTheAlertsFireForTheHandlersInTrouble(t *testing.T) {
	if _, err := exec.LookPath("promtool"); err != nil {
		t.Skip("evaluating the rules needs Prometheus's promtool")
	}
	type object = map[string]any
	var input, firing []object
	for series, values := range record(t) {
		input = append(input, object{"series": series, "values": strings.Join(values, " ")})
	}
	for alert, name := range map[string]string{
		"HandlerKeepingKeys": "kept", "HandlerRefusing": "refusing", "HandlerLosingEvents": "skipping",
		"HandlerDown": "consumer", "HandlerSlow": "hung", "HandlerFailing": "kept",
	} {
		firing = append(firing, object{"labels": fmt.Sprintf(`{alertname=%q, handler=%q}`, alert, name), "value": 1})
	}
	test, err := json.Marshal(object{"rule_files": []string{"rules.yml"}, "tests": []object{{
		"interval": scrapeInterval.String(), "input_series": input,
		"promql_expr_test": []object{{
			"expr": `max by (alertname, handler) (ALERTS{alertstate="firing"})`, "eval_time": recorded.String(), "exp_samples": firing,
		}},
	}}})
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "rules.yml"), []byte(alertRules(t)), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "test.yml"), test, 0o600)) // JSON is YAML.
	out, err := exec.CommandContext(t.Context(), "promtool", "test", "rules", filepath.Join(dir, "test.yml")).CombinedOutput()
	assert.NoError(t, err, string(out))
}
