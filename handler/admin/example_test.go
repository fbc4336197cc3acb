package admin_test

import (
	"context"
	"crypto/subtle"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/admin"
)

// requirePassword is basic authentication, which browsers prompt for.
func requirePassword(password string) admin.Authoriser {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if _, given, ok := r.BasicAuth(); !ok || subtle.ConstantTimeCompare([]byte(given), []byte(password)) != 1 {
				w.Header().Set("WWW-Authenticate", `Basic realm="handlers"`)
				http.Error(w, "wrong password", http.StatusUnauthorized)
				return
			}
			next.ServeHTTP(w, r)
		})
	}
}

func Example() {
	ctx := context.Background()
	switches := handler.NewDisablingService()
	orders, err := handler.New(ctx, handler.Config[string]{
		Name:         "orders",
		PartitionKey: func(id string) string { return id },
		Handle:       func(context.Context, string) error { return nil },
		Disabling:    switches,
		Logger:       slog.New(slog.DiscardHandler),
	})
	if err != nil {
		log.Fatal(err)
	}

	controls, err := admin.New(requirePassword("open sesame"), switches, orders)
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/admin/", http.StripPrefix("/admin", controls))
	mux.Handle("/admin", http.StripPrefix("/admin", controls)) // ServeMux's redirect would lose a proxy's prefix.

	for _, password := range []string{"guess", "open sesame"} {
		request := httptest.NewRequest(http.MethodPost, "/admin/handlers/orders/disable", nil)
		request.SetBasicAuth("operator", password)
		response := httptest.NewRecorder()
		mux.ServeHTTP(response, request)
		fmt.Println(response.Code, "disabled:", switches.Disabled())
	}
	if err := orders.Shutdown(ctx); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 401 disabled: []
	// 200 disabled: [orders]
}

// A proxy serves the page at http://ops.example.com, and rewrites the Host header.
func ExampleOptions() {
	switches := handler.NewDisablingService()
	orders, err := handler.NewPipeline(handler.Config[string]{
		Name:         "orders",
		PartitionKey: func(id string) string { return id },
		Handle:       func(context.Context, string) error { return nil },
		Disabling:    switches,
		Logger:       slog.New(slog.DiscardHandler),
	})
	if err != nil {
		log.Fatal(err)
	}

	options := admin.Options{TrustedOrigins: []string{"http://ops.example.com"}}
	controls, err := options.New(requirePassword("open sesame"), switches, orders)
	if err != nil {
		log.Fatal(err)
	}

	for _, origin := range []string{"http://elsewhere.example.com", "http://ops.example.com"} {
		request := httptest.NewRequest(http.MethodPost, "http://orders-service:8080/handlers/orders/disable", nil)
		request.SetBasicAuth("operator", "open sesame")
		request.Header.Set("Origin", origin)
		response := httptest.NewRecorder()
		controls.ServeHTTP(response, request)
		fmt.Println(response.Code, "disabled:", switches.Disabled())
	}
	// Output:
	// 403 disabled: []
	// 200 disabled: [orders]
}
