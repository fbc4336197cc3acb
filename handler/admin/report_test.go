package admin_test

import (
	"encoding/json"
	"errors"
	"html"
	"io/fs"
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/admin"
)

type fake struct {
	name   string
	stats  handler.Stats
	status handler.Status
}

func (f fake) Name() string           { return f.name }
func (f fake) Stats() handler.Stats   { return f.stats }
func (f fake) Status() handler.Status { return f.status }

// show returns the JSON and the page of an admin that has one handler.
func show(t *testing.T, m admin.Managed) (list, page string) {
	t.Helper()
	_, switches := open(t, m.Name())
	h, err := admin.New(admin.NoAuthoriser, switches, m)
	require.NoError(t, err)
	page = send(h, "GET", "/", "").Body.String()
	require.Contains(t, page, "</html>", "the template failed")
	return send(h, "GET", "/handlers", "").Body.String(), page
}

func decode[T any](t *testing.T, list string) T {
	t.Helper()
	var all []T
	require.NoError(t, json.Unmarshal([]byte(list), &all))
	require.Len(t, all, 1)
	return all[0]
}

// visibleText returns the words that a reader of the page sees.
func visibleText(page string) string {
	markup := regexp.MustCompile(`(?s)<style.*</style>|<script.*</script>|<[^>]*>`)
	return strings.Join(strings.Fields(html.UnescapeString(markup.ReplaceAllString(page, ""))), " ")
}

func TestTheStatusIsInAddedFields(t *testing.T) {
	list, page := show(t, fake{"a", handler.Stats{Enabled: true}, handler.Status{
		State: handler.Running, OldestPending: 26500 * time.Millisecond, OldestEvent: "order 7", MaxAllowedLag: 10 * time.Second,
		BusyWorkers: 2, Workers: 10, CatchUpKeys: 500,
		Calls: []handler.Call{{Event: "order 8", Attempt: 2, Duration: 1500 * time.Millisecond}},
		Failures: []handler.Failure{{
			Event: "order 9", Attempt: 4, Final: true, Err: errors.New("no route"), Age: 90 * time.Second,
			Time: time.Date(2026, 3, 1, 13, 0, 0, 0, time.FixedZone("", 3600)),
		}},
	}})
	assert.JSONEq(t, `[{"name": "a", "enabled": true, "accepted": 0, "handled": 0, "superseded": 0, "skipped": 0,
		"failed": 0, "abandoned": 0, "pending": 0, "refused": 0, "retries": 0, "partitions": 0, "debounceKeys": 0,
		"health": "behind", "state": "running", "stuck": false, "failing": false, "behind": true,
		"oldestPendingSeconds": 26.5, "oldestEvent": "order 7", "maxAllowedLagSeconds": 10,
		"busyWorkers": 2, "workers": 10, "catchUpKeys": 500,
		"calls": [{"event": "order 8", "attempt": 2, "runningSeconds": 1.5}],
		"failures": [{"event": "order 9", "attempt": 4, "final": true, "error": "no route",
			"time": "2026-03-01T12:00:00Z", "ageSeconds": 90}]}]`, list)
	for _, text := range []string{
		"order 7 has been pending for 26.5s, and the limit is 10s", "Busy workers2of 10", "1.5sorder 8 attempt 2",
		"1m30s agoorder 9 attempt 4, gave up, 2026-03-01 12:00:00 UTC no route",
	} {
		assert.Contains(t, visibleText(page), text)
	}
}

func TestHealth(t *testing.T) {
	const limit, over = 10 * time.Second, 10*time.Second + 1
	type verdict struct {
		Health                 string
		Stuck, Failing, Behind bool
	}
	for name, c := range map[string]struct {
		state                       handler.State
		limit, oldest, call, failed time.Duration
		want                        verdict
	}{
		"idle":                   {handler.Running, limit, 0, 0, 0, verdict{Health: "healthy"}},
		"at every limit":         {handler.Running, limit, limit, limit, time.Minute, verdict{Health: "healthy"}},
		"behind":                 {handler.Running, limit, over, 1, 0, verdict{Health: "behind", Behind: true}},
		"failing and behind":     {handler.Running, limit, over, 0, time.Minute - 1, verdict{"failing", false, true, true}},
		"everything":             {handler.Running, limit, over, over, 1, verdict{"stuck", true, true, true}},
		"no lag is allowed":      {handler.Running, 0, time.Hour, time.Hour, 0, verdict{Health: "behind", Behind: true}},
		"keeping events":         {handler.Disabled, limit, time.Hour, 0, 0, verdict{Health: "disabled"}},
		"disabled after failing": {handler.Disabled, limit, 0, 0, 1, verdict{Health: "disabled", Failing: true}},
		"disabled while stuck":   {handler.Disabled, limit, over, over, 0, verdict{Health: "stuck", Stuck: true}},
		"draining a backlog":     {handler.Draining, limit, over, 1, 0, verdict{Health: "draining", Behind: true}},
		"stuck while draining":   {handler.Draining, limit, over, over, 0, verdict{"stuck", true, false, true}},
		"stopped after failing":  {handler.Stopped, limit, 0, 0, 1, verdict{Health: "stopped"}},
	} {
		status := handler.Status{State: c.state, MaxAllowedLag: c.limit, OldestPending: c.oldest}
		if c.call > 0 {
			status.Calls = []handler.Call{{Duration: c.call}}
		}
		if c.failed > 0 {
			status.Failures = []handler.Failure{{Err: errors.New("failed"), Age: c.failed}}
		}
		list, page := show(t, fake{"a", handler.Stats{Enabled: c.state != handler.Disabled}, status})
		assert.Equal(t, c.want, decode[verdict](t, list), name)
		assert.Contains(t, page, `<section id="row0" class="`+c.want.Health+`"`, name)
	}
}

func TestThePageSaysWhatDisablingDoes(t *testing.T) {
	for _, c := range []struct {
		keys, inJSON int
		says         string
	}{
		{0, 0, "it drops events. It is switched off. Events that it skips are lost."},
		{1, 1, "it keeps the last event of up to 1 key. It is switched off. The events that it keeps will be handled"},
		{10_000, 10_000, "it keeps the last event of up to 10,000 keys."},
		{math.MaxInt, -1, "it keeps events."},
	} {
		list, page := show(t, fake{name: "a", status: handler.Status{State: handler.Disabled, CatchUpKeys: c.keys}})
		assert.Equal(t, c.inJSON, decode[struct{ CatchUpKeys int }](t, list).CatchUpKeys)
		assert.Contains(t, visibleText(page), c.says)
	}
}

func TestADisabledHandlerThatDrainsLosesOnlyWhatItKeptInMemory(t *testing.T) {
	for keys, lost := range map[int]bool{10: true, math.MaxInt: false} {
		_, page := show(t, fake{name: "a", status: handler.Status{State: handler.Draining, CatchUpKeys: keys}})
		assert.Equal(t, lost, strings.Contains(page, "Events that it skips are lost."), keys)
	}
}

func TestAStoppedHandlerIsNotShownAsEnabled(t *testing.T) {
	_, page := show(t, fake{"a", handler.Stats{Enabled: true}, handler.Status{State: handler.Stopped}})
	assert.NotContains(t, strings.ToLower(visibleText(page)), "able")
	assert.Contains(t, visibleText(page), "It has been shut down")
}

func TestEventsAndErrorsStayTextOfBoundedLength(t *testing.T) {
	const markup = `<img src=x onerror="alert(1)">`
	long := markup + "\xff" + strings.Repeat("注", 1<<20)
	list, page := show(t, fake{name: "a", status: handler.Status{
		State: handler.Running, OldestPending: time.Hour, OldestEvent: markup, MaxAllowedLag: time.Second,
		Calls:    []handler.Call{{Event: long, Duration: time.Hour}},
		Failures: []handler.Failure{{Event: long, Err: errors.New(long)}, {Err: (*fs.PathError)(nil)}},
	}})
	assert.NotContains(t, page+list, "<img")
	assert.Equal(t, 7, strings.Count(visibleText(page), markup))
	assert.Less(t, len(page), 64<<10)

	failures := decode[struct{ Failures []struct{ Error string } }](t, list).Failures
	assert.Equal(t, markup+"\uFFFD"+strings.Repeat("注", 999-len(markup))+"…", failures[0].Error)
	assert.Equal(t, "<nil>", failures[1].Error)
}
