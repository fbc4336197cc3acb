package browsertest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/admin"
)

// A fake is a handler whose figures the test sets. Only its switch is real.
type fake struct {
	name     string
	switches *handler.DisablingService

	mu     sync.Mutex
	stats  handler.Stats
	status handler.Status
}

func (f *fake) Name() string { return f.name }

func (f *fake) Stats() handler.Stats {
	f.mu.Lock()
	defer f.mu.Unlock()
	stats := f.stats
	stats.Enabled = f.switches.IsEnabled(f.name)
	return stats
}

func (f *fake) Status() handler.Status {
	f.mu.Lock()
	defer f.mu.Unlock()
	status := f.status
	if status.State == handler.Running && !f.switches.IsEnabled(f.name) {
		status.State = handler.Disabled
	}
	return status
}

// RevisitNow succeeds at once.
func (f *fake) RevisitNow() {
	f.change(func(stats *handler.Stats, _ *handler.Status) { stats.KeptFailed = 0 })
}

func (f *fake) change(change func(*handler.Stats, *handler.Status)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(&f.stats, &f.status)
}

func newFake(t testing.TB, switches *handler.DisablingService, name string) *fake {
	t.Helper()
	// A real pipeline registers the name with the switches.
	_, err := handler.NewPipeline(handler.Config[int]{
		Name:         name,
		PartitionKey: func(n int) string { return fmt.Sprint(n) },
		Handle:       func(context.Context, int) error { return errors.ErrUnsupported },
		Disabling:    switches,
		Logger:       slog.New(slog.DiscardHandler),
	})
	require.NoError(t, err)
	return &fake{name: name, switches: switches, status: handler.Status{State: handler.Running, MaxAllowedLag: 10 * time.Second, Workers: 10}}
}

const mountPath = "/ops/admin/"

func mount(t testing.TB, options admin.Options, authorise admin.Authoriser, switches *handler.DisablingService, handlers ...admin.Managed) http.Handler {
	t.Helper()
	controls, err := options.New(authorise, switches, handlers...)
	require.NoError(t, err)
	mux := http.NewServeMux()
	mux.Handle(mountPath, http.StripPrefix("/ops/admin", controls))
	mux.Handle("/ops/admin", http.StripPrefix("/ops/admin", controls))
	return mux
}

// serve returns the address of the handlers' admin page.
func serve(t testing.TB, authorise admin.Authoriser, switches *handler.DisablingService, handlers ...admin.Managed) string {
	t.Helper()
	server := httptest.NewServer(mount(t, admin.Options{}, authorise, switches, handlers...))
	t.Cleanup(server.Close)
	return server.URL + mountPath
}
