package browsertest

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/admin"
	"github.com/sluice/sluice/handler/admin/health"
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
		{"it says in words what a proxy answered", testProxyAnswers},
		{"it says when the service has restarted", testRestart},
		{"it opens under a sub-path, with no final slash", testSubPath},
		{"the failures hold still while they are read", testReadingFailures},
		{"kept keys can be revisited", testRevisit},
		{"a slow press is in progress, and then done", testSlowPress},
		{"a press whose answer is lost shows the true state", testLostAnswer},
		{"it says what disabling does to a handler that is draining", testDisableWhileDraining},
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

	const (
		stuck = "The call for order-0 has been running for 24s, and holds up its partition. " +
			"No worker is free, so every partition waits."
		keptUntil = "to handle when it is enabled. If the service stops first, they are lost."
		full      = "It is at its limits, so new events are refused or have to wait."
	)
	var badges []string
	for row, want := range []struct {
		badges   string
		findings []string
	}{
		{"healthy", []string{}},
		{"behind", []string{
			"The event order-4 is 24s behind, and the limit is 10s. No worker is free, so every partition waits.",
		}},
		{"failing", []string{
			"The call for order-0 failed 4s ago: POST /payments: 503 Service Unavailable",
			"The event order-0 is 24s behind, and the limit is 10s.",
		}},
		{"stuck", []string{stuck, "The event order-0 is 24s behind, and the limit is 10s."}},
		{"disabled", []string{"It is switched off. It is keeping events for 3 keys, " + keptUntil}},
		{"draining", []string{
			"It is shutting down, with 1 left to finish.",
			"The event order-2 is 24s behind, and the limit is 10s. No worker is free, so every partition waits.",
		}},
		{"stopped", []string{"It has stopped, and takes no new events."}},
		{"stale", []string{"3 keys are kept after failures. The oldest kept key has waited for 26s. The last error was: no such index"}},
		{"refusing", []string{"Events are being refused, 498 so far. The latest was 1s ago: " + handler.ErrFull.Error(), full}},
		{"full", []string{full}},
		{"stuck, disabled", []string{stuck, "It is switched off. It is keeping events for 0 keys, " + keptUntil}},
		{"crashed, stopped", []string{
			"The consumer has stopped because of an error: TOPIC_AUTHORIZATION_FAILED", "It has stopped, and takes no new events.",
		}},
		{"disconnected", []string{"No broker has answered since 2020-03-01 12:00:00 UTC."}},
		{"undecodable", []string{"It can decode none of its records: invalid character 'x'"}},
	} {
		badges = append(badges, want.badges)
		assert.Equal(t, want.badges, strings.Join(t.texts(fmt.Sprintf("#row%d .state", row)), ", "))
		assert.Equal(t, want.findings, t.texts(fmt.Sprintf("#row%d .findings p", row)))
	}
	assert.Equal(t, badges, t.texts("nav b"))
	shapes := eval[[]string](t, `[...document.querySelectorAll(".state path")].map(e => e.getAttribute("d"))`)
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(shapes))), len(health.All()))
	assert.Contains(t, run(t, chromedp.Title()), "1 behind, 1 failing, 2 stuck, 2 disabled, ")
	assert.Empty(t, t.texts("#row6 .switch button"))
	assert.Equal(t, []string{"498"}, t.texts("#row8 .counts .bad"), "the refused events are marked")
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

func testReadingFailures(t tab) {
	switches := handler.NewDisablingService()
	f := newFake(t, switches, "orders")
	fail := func(n int, kept int64) {
		f.change(func(stats *handler.Stats, status *handler.Status) {
			stats.Accepted, stats.KeptFailed = int64(n), kept
			status.Failures = append([]handler.Failure{{Event: fmt.Sprint("order-", n), Err: errors.New("refused")}}, status.Failures...)
		})
		t.refresh()
		t.awaitText(".counts dd", fmt.Sprint(n))
	}
	t.open(serve(t, admin.NoAuthoriser, switches, f, newFake(t, switches, "search"), newFake(t, switches, "users")))
	run(t, chromedp.EmulateViewport(1180, 600))
	fail(1, 0)
	run(t, chromedp.Focus("#row0 .failures summary"))
	run(t, chromedp.KeyEvent("\r"))
	const position = `document.querySelector(".failures li").getBoundingClientRect().top`
	t.awaitText(".hold:not([hidden])", "holds still")
	before := eval[float64](t, position)

	fail(2, 0)
	fail(3, 7) // A finding appears above the list.
	assert.Equal(t, []string{"order-1"}, t.texts(".failures code"))
	assert.InDelta(t, before, eval[float64](t, position), 1)
	assert.Equal(t, []string{"Latest failures (3)"}, t.texts(":focus"))
	t.screenshot("reading-desktop.png")

	run(t, chromedp.KeyEvent("\t\r"))
	assert.Equal(t, []string{"order-3", "order-2", "order-1"}, t.texts(".failures code"))
	fail(4, 0)
	assert.Equal(t, []string{"Show newer"}, t.texts(":focus"))
	t.click(".failures summary")
	t.awaitText(".failures code", "order-4")
}
