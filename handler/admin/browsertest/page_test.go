package browsertest

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/admin"
)

// TestPage runs every test in one browser, because starting it takes longer than they do.
func TestPage(t *testing.T) {
	ctx := startBrowser(t)
	for _, c := range []struct {
		name string
		test func(tab)
	}{
		{"each state is told apart", testStates},
		{"users' text stays text and fits a phone", testAwkwardText},
		{"it keeps itself up to date", testLiveUpdate},
		{"it draws the rate and the backlog", testCharts},
		{"it says when the service stops answering", testOutage},
		{"each button switches its handler", testButtons},
		{"a slow double click switches once", testDoubleClick},
		{"a press keeps the focus", testFocus},
		{"the buttons work without scripts", testWithoutScripts},
		{"a password", testPassword},
		{"a proxy that rewrites Host", testProxy},
		{"a form on another origin is refused", testOtherOrigin},
	} {
		t.Run(c.name, func(t *testing.T) { c.test(tab{t, ctx}) })
	}
}

func (t tab) assertFitsAPhone() {
	t.Helper()
	run(t, chromedp.EmulateViewport(340, 700))
	assert.True(t, eval[bool](t, "document.documentElement.scrollWidth <= document.documentElement.clientWidth"))
}

func testStates(t tab) {
	switches := handler.NewDisablingService()
	url := serve(t, admin.NoAuthoriser, switches, handlersInEachState(t, switches)...)
	t.open(url)

	states := []string{"healthy", "behind", "failing", "stuck", "disabled", "draining", "stopped", "enabled"}
	assert.Equal(t, states, t.texts(".state"))
	assert.Equal(t, states, t.texts("nav b"))
	shapes := eval[[]string](t, `[...document.querySelectorAll(".state path")].map(e => e.getAttribute("d"))`)
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(shapes))), len(states))
	assert.Equal(t, "1 stuck, 1 failing, 1 behind, 1 disabled · Handlers", run(t, chromedp.Title()))

	for row, want := range [][]string{
		{},
		{"The event order-4 has been pending for 26s, and the limit is 10s."},
		{
			"The call for order-0 failed 4s ago, one of at least 5 in the last minute: POST /payments: 503 Service Unavailable",
			"The event order-0 has been pending for 26s, and the limit is 10s.",
		},
		{"The call for order-0 has been running for 24s, and holds up its partition."},
		{"It is switched off. Events that it skips are lost."},
		{"It is shutting down, with 1 left to finish.", "The event order-2 has been pending for 26s, and the limit is 10s."},
		{"It has been shut down, and refuses new events."},
		{"This handler reports only its counts, so its health is not known."},
	} {
		assert.Equal(t, want, t.texts(fmt.Sprintf("#row%d .findings li", row)))
	}
	assert.Empty(t, t.texts("#row6 button"))
	assert.Equal(t, []string{"3"}, t.texts("#row4 .counts .bad"), "the skipped events are marked")
	assert.Empty(t, eval[[]string](t, `performance.getEntriesByType("resource").map(e => e.name).filter(url => url !== location.href)`))

	t.click("#row2 .failures summary")
	t.click("#row3 .calls summary")
	t.screenshot("states-desktop.png")
	t.assertFitsAPhone()
	t.screenshot("states-phone.png")
}

const markup = `<img src=x onerror="document.title='run'">`

func testAwkwardText(t tab) {
	switches := handler.NewDisablingService()
	f := newFake(t, switches, markup+"AVeryLongNameWithNoPlaceToBreakItAtAllHoweverHardOneLooks")
	t.open(serve(t, admin.NoAuthoriser, switches, f, newFake(t, switches, "bad\xffbyte\nand a line")))
	long := markup + fmt.Sprintf("%0400d", 0)
	f.change(func(stats *handler.Stats, status *handler.Status) {
		*stats = handler.Stats{Accepted: math.MaxInt64, Handled: 9_876_543_210, Superseded: 1_234_567_890, Pending: 1_000_000}
		status.Calls = []handler.Call{{Event: long, Attempt: 1, Duration: 1000 * time.Hour}}
		status.Failures = []handler.Failure{{Event: markup, Attempt: 1, Err: errors.New(long)}}
	})
	t.refresh()
	t.awaitText(".findings", long)
	assert.Equal(t, []string{f.name, "bad\uFFFDbyte\nand a line"}, t.texts("h2"))
	assert.Equal(t, []string{long, long}, t.texts("samp"))
	assert.Empty(t, t.texts("img"))
	assert.Equal(t, []string{"9,223,372,036,854,775,807", "1,000,000", "9,876,543,210"}, t.texts(".counts dd")[:3])

	eval[bool](t, `document.querySelectorAll("details").forEach(e => e.open = true), true`)
	const brokenOrOverflowing = `[...document.querySelectorAll("dd")].filter(dd => {
		const range = document.createRange();
		range.selectNodeContents(dd);
		return range.getClientRects().length !== 1 || dd.scrollWidth > dd.clientWidth;
	}).map(dd => dd.textContent)`
	assert.Empty(t, eval[[]string](t, brokenOrOverflowing))
	t.screenshot("text-desktop.png")
	t.assertFitsAPhone()
	assert.Empty(t, eval[[]string](t, brokenOrOverflowing))
	t.screenshot("text-phone.png")
}

func testLiveUpdate(t tab) {
	switches := handler.NewDisablingService()
	f := newFake(t, switches, "orders")
	t.open(serve(t, admin.NoAuthoriser, switches, f))
	t.click(".failures summary")
	f.change(func(_ *handler.Stats, status *handler.Status) {
		status.Failures = []handler.Failure{{Event: "order-1", Attempt: 1, Err: errors.New("refused")}}
	})
	t.awaitText(".state", "failing") // Only the page's own timer fetches this.
	assert.Equal(t, []string{"refused"}, t.texts(".failures[open] samp"))

	eval[bool](t, `getSelection().selectAllChildren(document.querySelector(".failures samp")), true`)
	f.change(func(_ *handler.Stats, status *handler.Status) {
		status.Failures = []handler.Failure{{Event: "order-1", Attempt: 1, Err: errors.New("refused"), Age: time.Hour}}
	})
	t.refresh()
	t.awaitText(".state", "healthy")
	assert.Empty(t, t.texts(".findings li"))
	assert.Equal(t, "refused", eval[string](t, "getSelection().toString()"))
}

func testCharts(t tab) {
	switches := handler.NewDisablingService()
	f := newFake(t, switches, "orders")
	t.open(serve(t, admin.NoAuthoriser, switches, f))
	t.stopClock()
	// This pushes the samples that were taken in real time off the charts.
	t.advance(time.Hour)
	t.refresh()
	t.awaitText(".rate b", "0")
	t.awaitText(".scale", "collecting")
	// The page's own timer may fetch at any moment, so the counts change only while
	// the clock stands at the time of the last sample.
	step := func(accepted, handled int64) {
		f.change(func(stats *handler.Stats, _ *handler.Status) {
			*stats = handler.Stats{Accepted: accepted, Handled: handled, Pending: accepted - handled}
		})
		t.refresh()
		t.awaitText(".counts dd", fmt.Sprint(accepted))
		t.advance(10 * time.Second)
		t.refresh()
		t.awaitText(".backlog b", fmt.Sprint(accepted-handled))
	}
	step(100, 90)
	step(300, 250)
	step(500, 300)
	assert.Equal(t, []string{"5", "20", "200"}, t.texts("figure b"))
	assert.Equal(t, []string{"last 1 min, peak 20", "last 1 min, peak 200"}, t.texts(".scale"))
	const backlogLine = `document.querySelector(".backlog path").getAttribute("d")`
	assert.Regexp(t, `L66\.\d+ 95L83\.\d+ 75L100 0$`, eval[string](t, backlogLine))
	t.screenshot("charts-desktop.png")

	step(7, 0) // The service has restarted.
	assert.Equal(t, []string{"–", "–", "7"}, t.texts("figure b"))
	assert.Regexp(t, `M100 96\.5h0$`, eval[string](t, backlogLine))
}

func testOutage(t tab) {
	var instead atomic.Pointer[http.HandlerFunc]
	breakable := func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if answer := instead.Load(); answer != nil {
				(*answer)(w, r)
				return
			}
			next.ServeHTTP(w, r)
		})
	}
	switches := handler.NewDisablingService()
	t.open(serve(t, breakable, switches, newFake(t, switches, "orders")))
	t.stopClock()

	answerWith := func(answer http.HandlerFunc) {
		instead.Store(&answer)
		t.refresh()
	}
	answerWith(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	t.awaitText("#outage", "not answering")
	answerWith(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	t.awaitText("#outage", "answered 502")
	answerWith(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html><h1>Log in</h1>") })
	t.awaitText("#outage", "sign in")

	// A service that hangs is noticed by a timeout, which is shortened here.
	eval[bool](t, `window.realTimeout = AbortSignal.timeout; AbortSignal.timeout = () => realTimeout.call(AbortSignal, 50); true`)
	answerWith(func(_ http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm() // The server notices that a client has left only once the body is read.
		<-r.Context().Done()
	})
	t.awaitText("#outage", "not answering")
	t.advance(5 * time.Minute)
	t.awaitText("#age", "Updated 5 min ago")
	assert.Equal(t, "Out of date · Handlers", run(t, chromedp.Title()))
	t.click("[name=disable]")
	t.awaitText("#refusal", "The request to disable “orders” failed.")
	t.screenshot("outage-desktop.png")
	t.assertFitsAPhone()
	t.screenshot("outage-phone.png")

	eval[bool](t, "AbortSignal.timeout = realTimeout, true")
	instead.Store(nil)
	t.refresh()
	t.awaitText("#age", "Updated 0 s ago")
	require.Equal(t, []string{""}, t.texts("#outage"))
	assert.Empty(t, t.texts(".stale"))
}
