package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/admin"
	"github.com/sluice/sluice/handler/metrics"
	"github.com/sluice/sluice/scheduler"
)

type (
	productEvent interface{ product() string }
	renamed      struct{ id, name string }
	deleted      struct{ id string }
)

func (e renamed) product() string { return e.id }
func (e deleted) product() string { return e.id }

type service struct {
	publisher *handler.Publisher
	switches  *handler.DisablingService
	search    *handler.DebouncingParallelHandler[renamed]      // gets one type of event
	cache     *handler.DebouncingParallelHandler[productEvent] // gets all that implement the interface
}

func newService(ctx context.Context, props *handler.Properties) (_ *service, err error) {
	s := &service{publisher: handler.NewPublisher(), switches: handler.NewDisablingService()}
	if s.search, err = start[renamed](ctx, s, "search", props, 200*time.Millisecond); err != nil {
		return nil, err
	}
	if s.cache, err = start[productEvent](ctx, s, "cache", props, 5*time.Millisecond); err != nil {
		return nil, err
	}
	return s, nil
}

// start registers a handler whose work, in place of a call to another system, is a wait.
func start[E productEvent](
	ctx context.Context, s *service, name string, props *handler.Properties, work time.Duration,
) (*handler.DebouncingParallelHandler[E], error) {
	h, err := handler.New(ctx, handler.Config[E]{
		Name:         name,
		PartitionKey: E.product,
		Handle:       func(ctx context.Context, _ E) error { return scheduler.Sleep(ctx, work) },
		OnOutcome: func(_ context.Context, r handler.Result[E]) {
			fmt.Printf("%s: %s %#v\n", name, r.Outcome, r.Event)
		},
		Properties: props,
		Disabling:  s.switches,
	})
	if err != nil {
		return nil, err
	}
	return h, handler.Register(s.publisher, h)
}

func (s *service) routes() (http.Handler, error) {
	controls, err := admin.New(admin.NoAuthoriser, s.switches, s.search, s.cache)
	if err != nil {
		return nil, err
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.NewCollector(s.search, s.cache))

	mux := http.NewServeMux()
	mux.Handle("/admin/", http.StripPrefix("/admin", controls))
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("PUT /products/{id}", func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, 4096)
		if name := r.PostFormValue("name"); name != "" {
			s.publish(w, renamed{r.PathValue("id"), name})
		} else {
			http.Error(w, "the body must be a form with a name, of at most 4 KiB", http.StatusBadRequest)
		}
	})
	mux.HandleFunc("DELETE /products/{id}", func(w http.ResponseWriter, r *http.Request) {
		s.publish(w, deleted{r.PathValue("id")})
	})
	return mux, nil
}

func (s *service) publish(w http.ResponseWriter, e productEvent) {
	switch err := s.publisher.Publish(e); {
	case err == nil:
		w.WriteHeader(http.StatusAccepted)
		fmt.Fprintln(w, "accepted")
	case errors.Is(err, handler.ErrFull), errors.Is(err, handler.ErrClosed):
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	default:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

func (s *service) printTotals() {
	for _, h := range []admin.Managed{s.search, s.cache} {
		t := h.Stats()
		fmt.Printf("%s accepted %d: handled %d, superseded %d, skipped %d, failed %d, abandoned %d, pending %d\n",
			h.Name(), t.Accepted, t.Handled, t.Superseded, t.Skipped, t.Failed, t.Abandoned, t.Pending)
	}
}
