package browsertest

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/admin"
)

func testButtons(t tab) {
	names := []string{"..", markup, "bad\xffbyte\nand a line", "orders/eu west", "search", "search", "Überweisung 注文"}
	switches := handler.NewDisablingService()
	var handlers []admin.Managed
	for _, name := range names {
		handlers = append(handlers, newFake(t, switches, name))
	}
	t.open(serve(t, admin.NoAuthoriser, switches, handlers...))
	for i, name := range names {
		row := fmt.Sprint("#row", i)
		t.click(row + " [name=disable]")
		t.awaitText(row+" .state", "disabled")
		assert.Equal(t, []string{name}, switches.Disabled())
		t.click(row + " [name=enable]")
		t.awaitText(row+" .state", "healthy")
		assert.Empty(t, switches.Disabled())
	}
}

func testRevisit(t tab) {
	switches := handler.NewDisablingService()
	f := newFake(t, switches, "orders")
	f.stats.KeptFailed, f.status.KeptErr = 3, errors.New("no such index")
	t.open(serve(t, admin.NoAuthoriser, switches, f))
	run(t, chromedp.Focus("[name=revisit]"))
	for _, c := range []struct {
		failures []handler.Failure
		state    string
	}{{[]handler.Failure{{Err: errors.New("refused")}}, "failing"}, {nil, "stale"}} {
		f.change(func(_ *handler.Stats, status *handler.Status) { status.Failures = c.failures })
		t.refresh()
		t.awaitText(".state", c.state)
		assert.Equal(t, "Revisit now", eval[string](t, "document.activeElement.textContent"), "as findings come and go above it")
	}
	run(t, chromedp.KeyEvent("\r"))
	t.awaitText(".state", "healthy")
	t.awaitText("#progress", "The kept keys of “orders” are now due for a revisit.")
}

func testDisableWhileDraining(t tab) {
	switches := handler.NewDisablingService()
	f := newFake(t, switches, "orders")
	f.status.State, f.status.CatchUpKeys = handler.Draining, math.MaxInt
	t.open(serve(t, admin.NoAuthoriser, switches, f))
	assert.Equal(t, []string{"It is shutting down, so while disabled it drops the events that are left."}, t.texts(".heading small"))
	t.click("[name=disable]")
	t.awaitText(".findings", "It is switched off. Events that it skips are lost.")
}

func testDoubleClick(t tab) {
	switches := handler.NewDisablingService()
	t.open(serve(t, admin.NoAuthoriser, switches, newFake(t, switches, "orders"), newFake(t, switches, "search")))
	eval[bool](t, `window.presses = 0; addEventListener("submit", () => presses++); true`)
	presses := 0
	for _, width := range []int64{1180, 340} {
		run(t, chromedp.EmulateViewport(width, 900))
		for _, c := range []struct{ button, state string }{{"disable", "disabled"}, {"enable", "healthy"}} {
			spot := eval[struct{ X, Y float64 }](t, `document.querySelector("#row0 [name=`+c.button+`]").getBoundingClientRect().toJSON()`)
			for range 2 {
				run(t, chromedp.MouseClickXY(spot.X+10, spot.Y+10))
				t.awaitText("#row0 .state", c.state)
			}
			presses++
			assert.Equal(t, presses, eval[int](t, "presses"))
		}
	}
}

func testFocus(t tab) {
	switches := handler.NewDisablingService()
	t.open(serve(t, admin.NoAuthoriser, switches, newFake(t, switches, "orders"), newFake(t, switches, "search")))
	run(t, chromedp.Focus("#row1 [name=disable]"))
	run(t, chromedp.KeyEvent("\r"))
	t.awaitText("#row1 .state", "disabled")
	assert.Equal(t, []string{"Disabled"}, t.texts("#row1 :focus"))
}

func testWithoutScripts(t tab) {
	disableScripts := func(disable bool) {
		_, err := chromedp.Call(t.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: disable})
		require.NoError(t, err)
	}
	disableScripts(true)
	defer disableScripts(false)
	switches := handler.NewDisablingService()
	t.open(serve(t, admin.NoAuthoriser, switches, newFake(t, switches, "orders")))
	assert.Equal(t, []string{"Refresh"}, t.texts("#age a"))
	run(t, chromedp.Click("[name=disable]"))
	t.awaitText("#row0:target .state", "disabled")
}

func testPassword(t tab) {
	var signedOut atomic.Bool
	requirePassword := func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch _, password, _ := r.BasicAuth(); {
			case signedOut.Load():
				http.Error(w, "signed out", http.StatusUnauthorized)
			case password != "sesame":
				w.Header().Set("WWW-Authenticate", `Basic realm="handlers"`)
				http.Error(w, "wrong password", http.StatusUnauthorized)
			default:
				next.ServeHTTP(w, r)
			}
		})
	}
	switches := handler.NewDisablingService()
	page := serve(t, requirePassword, switches, newFake(t, switches, "orders"))
	_, err := chromedp.Run(t.ctx, chromedp.Navigate(strings.Replace(page, "//", "//operator:guess@", 1)))
	require.ErrorContains(t, err, "ERR_INVALID_AUTH_CREDENTIALS")

	t.open(strings.Replace(page, "//", "//operator:sesame@", 1))
	t.click("[name=disable]")
	t.awaitText(".state", "disabled")
	require.NoError(t, switches.Enable("orders"))
	t.refresh()
	t.awaitText(".state", "healthy")

	signedOut.Store(true)
	t.refresh()
	t.awaitText("#outage", "Reload it to sign in.")
}

func testProxy(t tab) {
	for _, trusted := range []bool{false, true} {
		var upstream *url.URL
		proxy := httptest.NewUnstartedServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(upstream) }})
		origin := "http://" + strings.Replace(proxy.Listener.Addr().String(), "127.0.0.1", proxyHost, 1)
		var options admin.Options
		if trusted {
			options.TrustedOrigins = []string{origin}
		}
		switches := handler.NewDisablingService()
		service := httptest.NewServer(mount(t, options, admin.NoAuthoriser, switches, newFake(t, switches, "orders")))
		t.Cleanup(service.Close)
		upstream = &url.URL{Scheme: "http", Host: service.Listener.Addr().String()}
		proxy.Start()
		t.Cleanup(proxy.Close)

		t.open(origin + mountPath)
		t.click("[name=disable]")
		if trusted {
			t.awaitText(".state", "disabled")
		} else {
			t.awaitText("#refusal", "add it to admin.Options.TrustedOrigins")
			assert.Empty(t, switches.Disabled())
			run(t, chromedp.Focus("#refusal button"))
			run(t, chromedp.KeyEvent("\r"))
			assert.Equal(t, []string{""}, t.texts("#refusal p"))
		}
	}
}

func testOtherOrigin(t tab) {
	switches := handler.NewDisablingService()
	page := serve(t, admin.NoAuthoriser, switches, newFake(t, switches, "orders"))
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method="post" action="%shandlers/orders/disable"><button>Go</button></form>`, page)
	}))
	defer other.Close()
	t.open(other.URL)
	response, err := chromedp.RunResponse(t.ctx, chromedp.Click("button"))
	require.NoError(t, err)
	assert.EqualValues(t, http.StatusForbidden, response.Status)
	assert.Empty(t, switches.Disabled())
}
