package main

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/handler/config"
)

func TestEachStateCanBeBroughtAbout(t *testing.T) {
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.DiscardHandler))
	defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
	os.Stdout = nil // Each outcome is printed, and writing to a nil file does nothing.
	synctest.Test(t, func(t *testing.T) {
		props, err := config.Defaults(defaults, "application.yml").Load("myconf.handler")
		require.NoError(t, err)
		s, err := newService(t.Context(), props, healthy)
		require.NoError(t, err)
		routes, err := s.routes()
		require.NoError(t, err)
		send := func(method, path string) *httptest.ResponseRecorder {
			w := httptest.NewRecorder()
			// As behind a proxy, which serves it under a path of its own.
			http.StripPrefix("/shop", routes).ServeHTTP(w, httptest.NewRequest(method, "/shop"+path, nil))
			require.Equal(t, 2, w.Code/100, w.Body.String())
			return w
		}
		expect := func(after time.Duration, health string) {
			t.Helper()
			time.Sleep(after)
			synctest.Wait()
			var handlers []struct{ Health string }
			require.NoError(t, json.Unmarshal(send("GET", "/admin/handlers").Body.Bytes(), &handlers))
			assert.Equal(t, []struct{ Health string }{{"healthy"}, {health}}, handlers, "cache and search")
		}
		tryMode := func(m mode) {
			send("PUT", "/dependency/"+string(m))
			require.NoError(t, s.publisher.Publish(renamed{"1", "Tea"}))
		}

		for _, path := range []string{"/", "/admin", "/admin/"} {
			assert.Contains(t, send("GET", path).Body.String(), "<h1>Handlers</h1>")
		}

		tryMode(slow)
		expect(3*time.Second, "healthy")
		require.NoError(t, s.publisher.Publish(renamed{"1", "Green tea"})) // It waits for the first call.
		expect(12500*time.Millisecond, "behind")
		expect(5*time.Second, "healthy")

		tryMode(hung)
		expect(time.Minute, "stuck")
		assert.Subset(t, strings.Split(send("GET", "/metrics").Body.String(), "\n"), []string{
			`sluice_handler_oldest_pending_age_seconds{handler="search"} 60`,
			`sluice_handler_longest_running_call_seconds{handler="search"} 58`,
			`sluice_handler_busy_workers{handler="search"} 1`,
		})
		send("PUT", "/dependency/healthy")
		expect(time.Second, "healthy")

		tryMode(failing)
		expect(3*time.Second, "failing")
		send("PUT", "/dependency/healthy")
		expect(6*time.Second, "healthy")

		tryMode(failing)
		expect(10*time.Second, "failing")
		send("PUT", "/dependency/healthy")
		require.NoError(t, s.publisher.Publish(renamed{"2", "Jam"}))
		expect(6*time.Second, "stale")
		send("POST", "/admin/handlers/search/revisit")
		expect(time.Second, "healthy")

		assert.Equal(t, "500 of 1000 events were refused\n", send("POST", "/search/overload").Body.String())
		expect(time.Second, "refusing")
		expect(30*time.Second, "healthy")

		send("POST", "/admin/handlers/search/disable")
		tryMode(healthy)
		expect(time.Minute, "disabled")
		send("POST", "/admin/handlers/search/enable")
		expect(time.Second, "healthy")

		tryMode(slow)
		send("POST", "/search/shutdown")
		expect(time.Second, "draining")
		expect(time.Minute, "stopped")
		require.NoError(t, s.publisher.Shutdown(t.Context()))
	})
}
