package browsertest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/admin"
	"github.com/sluice/sluice/virtualtime"
)

const markup = `<img src=x onerror="document.title='run'">`

// names are in the order of the page.
var names = []string{"..", markup, "bad\xffbyte\nand a line", "orders/eu west", "search", "search", "Überweisung 注文"}

// serve mounts an admin whose handlers have had some events, and returns its URL.
func serve(t *testing.T, switches *handler.DisablingService) string {
	t.Helper()
	vt := virtualtime.New()
	ctx := vt.Context(context.Background())
	var handlers []admin.Managed
	for i, name := range names {
		h, err := handler.New(ctx, handler.Config[int]{
			Name:         name,
			PartitionKey: func(n int) string { return fmt.Sprint(n % 40) },
			Handle: func(_ context.Context, n int) error {
				if n == 299 {
					return errors.New("failed")
				}
				return nil
			},
			Disabling: switches,
			Logger:    slog.New(slog.DiscardHandler),
		})
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, h.Shutdown(ctx)) })
		for n := range 100 * i {
			require.NoError(t, h.Emit(ctx, n))
		}
		handlers = append(handlers, h)
	}
	vt.Advance(15 * time.Second)
	controls, err := admin.New(admin.NoAuthoriser, switches, handlers...)
	require.NoError(t, err)
	mux := http.NewServeMux()
	mux.Handle("/ops/admin/", http.StripPrefix("/ops/admin", controls))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL + "/ops/admin/"
}

func startBrowser(t *testing.T) context.Context {
	t.Helper()
	options := []chromedp.ExecAllocatorOption{
		chromedp.DisableGPU,
		chromedp.WindowSize(1180, 900),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	}
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox) // Chromium will not start as root with it.
	}
	ctx, stopWaiting := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(stopWaiting)
	ctx, quit := chromedp.NewContext(ctx, chromedp.WithAllocatorOptions(options...))
	t.Cleanup(quit)
	require.NoError(t, chromedp.Do(ctx), "starting Chromium")
	return ctx
}

func run[T any](ctx context.Context, t *testing.T, action chromedp.Action[T]) T {
	t.Helper()
	result, err := chromedp.Run(ctx, action)
	require.NoError(t, err)
	return result
}

func texts(ctx context.Context, t *testing.T, selector string) []string {
	t.Helper()
	return run(ctx, t, chromedp.Evaluate[[]string](fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => e.textContent)", selector)))
}

// follow clicks, and returns the status of the page that this leads to.
func follow(ctx context.Context, t *testing.T, selector string) int {
	t.Helper()
	response, err := chromedp.RunResponse(ctx, chromedp.Click(selector))
	require.NoError(t, err)
	return int(response.Status)
}

func screenshot(ctx context.Context, t *testing.T, name string) {
	t.Helper()
	require.NoError(t, os.WriteFile(filepath.Join(t.ArtifactDir(), name), run(ctx, t, chromedp.FullScreenshot(100)), 0o600))
}

func TestPage(t *testing.T) {
	switches := handler.NewDisablingService()
	page := serve(t, switches)
	ctx := startBrowser(t)
	run(ctx, t, chromedp.Navigate(page))

	t.Run("names are text", func(t *testing.T) {
		assert.Equal(t, []string{"..", markup, "bad\uFFFDbyte\nand a line", "orders/eu west", "search", "search", "Überweisung 注文"},
			texts(ctx, t, "h2"))
		assert.Empty(t, texts(ctx, t, "img"))
		assert.Equal(t, []string{"300", "0", "39", "260", "0", "1", "0", "0", "3", "40", "40"}, texts(ctx, t, "#row3 dd"))
	})

	t.Run("each button switches its handler", func(t *testing.T) {
		for i, name := range names {
			row := fmt.Sprint("#row", i)
			require.Equal(t, http.StatusOK, follow(ctx, t, row+" button"))
			assert.Equal(t, []string{name}, switches.Disabled())
			assert.Equal(t, []string{"disabled", "Enable"}, texts(ctx, t, row+" :is(.state, button)"))
			require.Equal(t, http.StatusOK, follow(ctx, t, row+" button"))
			assert.Empty(t, switches.Disabled())
			assert.Equal(t, []string{"enabled", "Disable"}, texts(ctx, t, row+" :is(.state, button)"))
		}
	})

	t.Run("refresh shows a change made elsewhere", func(t *testing.T) {
		require.NoError(t, switches.Disable("search"))
		require.Equal(t, http.StatusOK, follow(ctx, t, "header a"))
		assert.Equal(t, []string{"search", "search"}, texts(ctx, t, ".disabled h2"))
		screenshot(ctx, t, "desktop.png")
	})

	t.Run("it fits a phone", func(t *testing.T) {
		run(ctx, t, chromedp.EmulateViewport(360, 700))
		assert.True(t, run(ctx, t, chromedp.Evaluate[bool]("document.documentElement.scrollWidth <= innerWidth")))
		screenshot(ctx, t, "phone.png")
	})

	t.Run("a form on another origin is refused", func(t *testing.T) {
		other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `<!doctype html><form method="post" action="%shandlers/search/enable"><button>Go</button></form>`, page)
		}))
		defer other.Close()
		run(ctx, t, chromedp.Navigate(other.URL))
		assert.Equal(t, http.StatusForbidden, follow(ctx, t, "button"))
		assert.False(t, switches.IsEnabled("search"))
	})
}
