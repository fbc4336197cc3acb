package browsertest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// proxyHost leads to this machine, but is not a name that browsers count as secure.
const proxyHost = "ops.test"

func startBrowser(t *testing.T) context.Context {
	t.Helper()
	options := []chromedp.ExecAllocatorOption{
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP "+proxyHost+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	}
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox) // Chromium will not start as root with it.
	}
	ctx, stopWaiting := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(stopWaiting)
	ctx, quit := chromedp.NewContext(ctx, chromedp.WithAllocatorOptions(options...))
	t.Cleanup(quit)
	require.NoError(t, chromedp.Do(ctx), "starting Chromium")
	return ctx
}

// A tab is the browser, as one test uses it. A step that cannot be taken ends the test.
type tab struct {
	*testing.T
	ctx context.Context
}

func run[R any](t tab, action chromedp.Action[R]) R {
	t.Helper()
	result, err := chromedp.Run(t.ctx, action)
	require.NoError(t, err)
	return result
}

func eval[R any](t tab, script string) R {
	t.Helper()
	return run(t, chromedp.Evaluate[R](script, chromedp.EvalAwaitPromise))
}

func (t tab) open(url string) {
	t.Helper()
	run(t, chromedp.EmulateViewport(1180, 900))
	run(t, chromedp.Navigate(url))
}

func (t tab) texts(selector string) []string {
	t.Helper()
	return eval[[]string](t, fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.textContent.trim())`, selector))
}

// click is quicker than chromedp.Click, which scrolls and moves the mouse.
func (t tab) click(selector string) {
	t.Helper()
	eval[bool](t, fmt.Sprintf(`document.querySelector(%q).click(), true`, selector))
}

// awaitText waits until the first element that matches contains want.
func (t tab) awaitText(selector, want string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		text, err := chromedp.Run(t.ctx, chromedp.Evaluate[string](fmt.Sprintf(`document.querySelector(%q).textContent`, selector)))
		assert.NoError(c, err)
		assert.Contains(c, text, want)
	}, 30*time.Second, 10*time.Millisecond, selector)
}

// refresh makes the page fetch its figures now, as it does when its tab is shown again.
func (t tab) refresh() {
	t.Helper()
	eval[bool](t, `document.dispatchEvent(new Event("visibilitychange"))`)
}

// stopClock makes the page's Date.now stand still, except when advance moves it.
func (t tab) stopClock() {
	t.Helper()
	eval[bool](t, `window.now = Date.now(); Date.now = () => now; true`)
}

func (t tab) advance(d time.Duration) {
	t.Helper()
	eval[float64](t, fmt.Sprint("now += ", d.Milliseconds()))
}

// hurry makes the page's timers from now on a hundred times as fast. A request is still given its full time.
func (t tab) hurry() {
	t.Helper()
	eval[bool](t, `{ const real = setTimeout; window.setTimeout = (f, ms) => real(f, ms / 100); } true`)
}

func (t tab) screenshot(name string) {
	t.Helper()
	require.NoError(t, os.WriteFile(filepath.Join(t.ArtifactDir(), name), run(t, chromedp.FullScreenshot(100)), 0o600))
}
