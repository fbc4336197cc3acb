package metrics_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/metrics"
	"github.com/sluice/sluice/virtualtime"
)

func Example() {
	virtualtime.Simulate(func(ctx context.Context, _ *virtualtime.Scheduler) {
		orders, err := handler.New(ctx, handler.Config[string]{
			Name:         "orders",
			PartitionKey: func(id string) string { return id },
			Handle:       func(context.Context, string) error { return nil },
			Logger:       slog.New(slog.DiscardHandler),
		})
		if err != nil {
			log.Fatal(err)
		}

		registry := prometheus.NewRegistry()
		registry.MustRegister(metrics.NewCollector(orders))
		mux := http.NewServeMux()
		mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))

		for _, id := range []string{"o1", "o1", "o2"} {
			if err := orders.Emit(ctx, id); err != nil {
				log.Fatal(err)
			}
		}
		if err := orders.Shutdown(ctx); err != nil {
			log.Fatal(err)
		}
		response := httptest.NewRecorder()
		mux.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		for line := range strings.Lines(response.Body.String()) {
			if strings.HasPrefix(line, "sluice_handler_outcomes_total") {
				fmt.Print(line)
			}
		}
	})
	// Output:
	// sluice_handler_outcomes_total{handler="orders",outcome="abandoned"} 0
	// sluice_handler_outcomes_total{handler="orders",outcome="failed"} 0
	// sluice_handler_outcomes_total{handler="orders",outcome="handled"} 2
	// sluice_handler_outcomes_total{handler="orders",outcome="skipped"} 0
	// sluice_handler_outcomes_total{handler="orders",outcome="superseded"} 1
}
