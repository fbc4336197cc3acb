package browsertest

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/admin"
)

// A front stands between the browser and a service that has one handler, and can answer in its place.
type front struct {
	service  http.Handler
	switches *handler.DisablingService
	instead  atomic.Pointer[http.HandlerFunc]
}

func openBehindFront(t tab) *front {
	f := &front{switches: handler.NewDisablingService()}
	f.service = mount(t, admin.Options{}, admin.NoAuthoriser, f.switches, newFake(t, f.switches, "orders"))
	f.mend()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*f.instead.Load())(w, r) }))
	t.Cleanup(server.Close)
	t.open(server.URL + mountPath)
	return f
}

func (f *front) answerWith(answer http.HandlerFunc) { f.instead.Store(&answer) }
func (f *front) mend()                              { f.answerWith(f.service.ServeHTTP) }

func testOutage(t tab) {
	f := openBehindFront(t)
	t.stopClock()
	f.answerWith(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	t.refresh()
	t.awaitText("#outage", "not answering")
	t.advance(5 * time.Minute)
	t.awaitText("#age", "Updated 5 min ago")
	assert.Equal(t, "Out of date · Handlers", run(t, chromedp.Title()))

	const unconfirmed = "The request to disable “orders” was not confirmed"
	t.click("[name=disable]")
	t.awaitText("#refusal", unconfirmed)
	run(t, chromedp.KeyEvent(kb.Escape))
	assert.Equal(t, []string{""}, t.texts("#refusal p"))
	t.click("[name=disable]")
	t.awaitText("#refusal", unconfirmed)
	t.screenshot("outage-desktop.png")
	t.assertFitsAPhone()
	t.screenshot("outage-phone.png")

	f.mend()
	t.refresh()
	t.awaitText("#age", "Updated 0 s ago")
	assert.Equal(t, []string{"", "", "", ""}, t.texts("#outage, .notice p"))
	assert.Empty(t, t.texts(".outdated"))

	// A slow answer is first reported as none, and is shown when it comes.
	held, release := context.WithCancel(t.Context())
	f.answerWith(func(w http.ResponseWriter, r *http.Request) {
		<-held.Done()
		f.service.ServeHTTP(w, r)
	})
	t.hurry()
	t.refresh()
	t.awaitText("#outage", "not answering")
	f.answerWith(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	assert.NoError(t, f.switches.Disable("orders"))
	release()
	t.awaitText(".state", "disabled")
	t.open("about:blank") // This ends the requests that hang.
}

func testProxyAnswers(t tab) {
	f := openBehindFront(t)
	with := func(code int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(code)
			fmt.Fprint(w, body)
		}
	}
	for _, c := range []struct {
		answer http.HandlerFunc
		says   string
	}{
		{with(502, `{"error": {"code": 7, "message": "no upstream"}}`), "The service answered 502 Bad Gateway: no upstream."},
		{http.RedirectHandler("/sign-in", http.StatusFound).ServeHTTP, "The service redirects to another page. Reload it to sign in."},
		{with(403, `{"error": {"code": 7}}`), "The service answered 403 Forbidden."},
		{with(503, ""), "The service answered 503 Service Unavailable."},
		{http.RedirectHandler("http://"+proxyHost+".invalid/", http.StatusSeeOther).ServeHTTP, "The service redirects to another page."},
		{with(500, "null"), "The service answered 500 Internal Server Error."},
		{with(200, `{"ok": true}`), "The service answered 200 OK, but not with this page."},
	} {
		f.answerWith(c.answer)
		t.refresh()
		t.awaitText("#outage", c.says)
		t.click("[name=disable]")
		t.awaitText("#refusal", c.says)
	}
}

func testRestart(t tab) {
	f := openBehindFront(t)
	t.click("[name=disable]")
	t.awaitText(".state", "disabled")
	assert.Equal(t, []string{""}, t.texts("#restart p"))

	switches := handler.NewDisablingService()
	f.answerWith(mount(t, admin.Options{}, admin.NoAuthoriser, switches, newFake(t, switches, "orders")).ServeHTTP)
	t.refresh()
	t.awaitText(".state", "healthy")
	t.awaitText("#restart", "The service restarted at "+t.texts(".started time")[0])
	t.screenshot("restart-desktop.png")

	f.mend()
	t.refresh()
	t.awaitText("#restart", "Another instance")
	t.click("#restart button")
	assert.Equal(t, []string{""}, t.texts("#restart p"))
}

func testSlowPress(t tab) {
	f := openBehindFront(t)
	var presses atomic.Int64
	held, release := context.WithCancel(t.Context())
	f.answerWith(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			presses.Add(1)
			<-held.Done()
		}
		f.service.ServeHTTP(w, r)
	})
	t.stopClock()
	// A request is given up on by the browser's own timer, which the test cannot move.
	eval[bool](t, `{ const real = AbortSignal.timeout; AbortSignal.timeout = ms => real.call(AbortSignal, window.patience = ms); } true`)
	t.hurry()
	t.click("[name=disable]")
	assert.GreaterOrEqual(t, eval[int](t, "patience"), 20_000)
	t.advance(10 * time.Second)
	t.refresh()
	t.awaitText("#age", "Updated 0 s ago")
	t.click("[name=disable]")
	assert.Equal(t, []string{"Disabling…", "Disabling “orders”…", ""}, t.texts("[name=disable], footer p"))
	t.screenshot("pressed-desktop.png")

	release()
	t.awaitText(".state", "disabled")
	assert.Equal(t, []string{"Enable", "Disabled", "", ""}, t.texts(".switch button, footer p"))
	assert.EqualValues(t, 1, presses.Load())
}

func testLostAnswer(t tab) {
	f := openBehindFront(t)
	f.answerWith(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			w.WriteHeader(http.StatusGatewayTimeout)
			return
		}
		f.service.ServeHTTP(w, r)
	})
	t.click("[name=disable]")
	t.awaitText("#refusal", "was not confirmed, and may still take effect. The service answered 504 Gateway Timeout.")
	assert.NoError(t, f.switches.Disable("orders")) // The request arrives after all.
	t.refresh()
	t.awaitText(".state", "disabled")
	assert.Equal(t, []string{""}, t.texts("#refusal p"))
}

func testSubPath(t tab) {
	switches := handler.NewDisablingService()
	service := httptest.NewServer(mount(t, admin.Options{}, admin.NoAuthoriser, switches, newFake(t, switches, "orders")))
	t.Cleanup(service.Close)
	routes := http.NewServeMux()
	routes.Handle("/shop/", http.StripPrefix("/shop", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: service.Listener.Addr().String()})))
	proxy := httptest.NewServer(routes)
	t.Cleanup(proxy.Close)

	t.open(proxy.URL + "/shop/ops/admin")
	t.click("[name=disable]")
	t.awaitText(".state", "disabled")
}
