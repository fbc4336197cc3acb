package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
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
	index     *dependency
	search    *handler.DebouncingParallelHandler[renamed]      // gets one type of event
	cache     *handler.DebouncingParallelHandler[productEvent] // gets all that implement the interface
}

func newService(ctx context.Context, props *handler.Properties, m mode) (_ *service, err error) {
	s := &service{
		publisher: handler.NewPublisher(),
		switches:  handler.NewDisablingService(),
		// A slow call is long enough to put the next event behind, but too short to count as stuck.
		index: newDependency(m, props.MaxAllowedLag/10*9),
	}
	if s.search, err = start[renamed](ctx, s, "search", props, s.index.call); err != nil {
		return nil, err
	}
	evict := func(ctx context.Context) error { return scheduler.Sleep(ctx, 5*time.Millisecond) }
	if s.cache, err = start[productEvent](ctx, s, "cache", props, evict); err != nil {
		return nil, err
	}
	return s, nil
}

// start registers a handler that calls work for each event.
func start[E productEvent](
	ctx context.Context, s *service, name string, props *handler.Properties, work func(context.Context) error,
) (*handler.DebouncingParallelHandler[E], error) {
	h, err := handler.New(ctx, handler.Config[E]{
		Name:          name,
		PartitionKey:  E.product,
		Handle:        func(ctx context.Context, _ E) error { return work(ctx) },
		LogIdentifier: func(e E) string { return "product " + e.product() },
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
	// There is no redirect, which would lose the prefix of a proxy in front.
	mux.Handle("/{$}", controls)
	mux.Handle("/admin", http.StripPrefix("/admin", controls))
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
	mux.HandleFunc("PUT /dependency/{mode}", func(w http.ResponseWriter, r *http.Request) {
		m, err := parseMode(r.PathValue("mode"))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		s.index.setMode(m)
		fmt.Fprintln(w, "done")
	})
	mux.HandleFunc("POST /search/overload", s.overload)
	mux.HandleFunc("POST /search/shutdown", func(w http.ResponseWriter, r *http.Request) {
		// Draining outlasts the request. The publisher's Shutdown will repeat any error.
		go func() { _ = s.search.Shutdown(context.WithoutCancel(r.Context())) }()
		w.WriteHeader(http.StatusAccepted)
		fmt.Fprintln(w, "shutting down")
	})
	return mux, nil
}

// overload renames a thousand products at once, for the search handler alone.
func (s *service) overload(w http.ResponseWriter, _ *http.Request) {
	const events = 1000
	refused := 0
	for n := range events {
		if s.search.TryEmit(renamed{fmt.Sprint("imported-", n), "Tea"}) != nil {
			refused++
		}
	}
	fmt.Fprintf(w, "%d of %d events were refused\n", refused, events)
}

// sendTraffic renames a random product five times a second, until ctx ends.
func (s *service) sendTraffic(ctx context.Context) {
	for n := 1; scheduler.Sleep(ctx, 200*time.Millisecond) == nil; n++ {
		id := strconv.Itoa(rand.N(100))                             //nolint:gosec // It is no secret.
		_ = s.publisher.Publish(renamed{id, fmt.Sprint("Tea ", n)}) // A handler logs and counts what it refuses.
	}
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
