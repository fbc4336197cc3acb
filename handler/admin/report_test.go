package admin_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"html"
	"io/fs"
	"math"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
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

func TestEveryFieldIsShownAndIsInTheReference(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		noon := time.Date(1999, 3, 1, 13, 0, 0, 0, time.FixedZone("", 3600))
		list, page := show(t, fake{"a", handler.Stats{Enabled: true, Refused: 498, KeptFailed: 1200}, handler.Status{
			State: handler.Running, OldestPending: time.Hour, OldestEvent: "order 6", Lag: 26500 * time.Millisecond, LagEvent: "order 7",
			MaxAllowedLag: 10 * time.Second, OldestKept: time.Minute, KeptErr: errors.New("no index"),
			BusyWorkers: 2, Workers: 10, CatchUpKeys: 500, Full: true,
			Calls:       []handler.Call{{Event: "order 8", Attempt: 2, Duration: 1500 * time.Millisecond}},
			Failures:    []handler.Failure{{Event: "order 9", Attempt: 4, Final: true, Err: errors.New("no route"), Age: 90 * time.Second, Time: noon}},
			LastRefusal: handler.Failure{Err: errors.New("no room"), Time: noon, Age: time.Second},
			Source:      handler.SourceStatus{NoBrokerSince: noon, DecodeErr: errors.New("not JSON"), Err: errors.New("no permission")},
		}})
		assert.JSONEq(t, `[{"name": "a", "enabled": true, "accepted": 0, "handled": 0, "superseded": 0, "skipped": 0,
			"failed": 0, "abandoned": 0, "pending": 0, "refused": 498, "retries": 0, "partitions": 0, "debounceKeys": 0,
			"keptFailed": 1200, "keptDisabled": 0, "oldestKeptSeconds": 60, "keptError": "no index",
			"health": "crashed", "conditions": ["crashed", "disconnected", "undecodable", "refusing", "stale", "full", "behind"],
			"state": "running", "stuck": false, "failing": false, "behind": true,
			"oldestPendingSeconds": 3600, "oldestEvent": "order 6", "lagSeconds": 26.5, "lagEvent": "order 7", "maxAllowedLagSeconds": 10,
			"busyWorkers": 2, "workers": 10, "catchUpKeys": 500, "redelivered": false, "started": "2000-01-01T00:00:00Z",
			"calls": [{"event": "order 8", "attempt": 2, "runningSeconds": 1.5}],
			"failures": [{"event": "order 9", "attempt": 4, "final": true, "error": "no route",
				"time": "1999-03-01T12:00:00Z", "ageSeconds": 90}],
			"lastRefusal": {"error": "no room", "time": "1999-03-01T12:00:00Z", "ageSeconds": 1},
			"source": {"noBrokerSince": "1999-03-01T12:00:00Z", "decodeError": "not JSON", "error": "no permission"}}]`, list)
		for _, text := range []string{
			"The consumer is stopping because of an error: no permission",
			"No broker has answered since 1999-03-01 12:00:00 UTC.",
			"It can decode none of its records: not JSON",
			"Events are being refused, 498 so far. The latest was 1s ago: no room",
			"1,200 keys are kept after failures. The oldest kept key has waited for 1m0s. The last error was: no index",
			"order 7 is 26.5s behind, and the limit is 10s", "Busy workers2of 10", "1.5sorder 8 attempt 2",
			"1999-03-01 12:00:00 UTCorder 9 attempt 4, gave up no route",
		} {
			assert.Contains(t, visibleText(page), text)
		}

		reference, err := os.ReadFile("../../docs/reference/admin.md")
		require.NoError(t, err)
		for _, field := range regexp.MustCompile(`"(\w+)":`).FindAllStringSubmatch(list, -1) {
			assert.Contains(t, string(reference), "`"+field[1]+"`")
		}
	})
}

func TestAHandlerThatIsWellHasNoReasons(t *testing.T) {
	list, _ := show(t, fake{"a", handler.Stats{Enabled: true}, handler.Status{State: handler.Running}})
	fields := decode[map[string]any](t, list)
	assert.Equal(t, "healthy", fields["health"])
	assert.NotContains(t, fields, "source")
	assert.NotContains(t, fields, "lastRefusal")
}

func TestThePageSaysWhenNoWorkerIsFree(t *testing.T) {
	for _, c := range []struct {
		busy, workers int
		lag, call     time.Duration
		says          int
	}{
		{4, 4, time.Hour, time.Hour, 1},
		{4, 4, time.Hour, 0, 1},
		{3, 4, time.Hour, time.Hour, 0},
		{4, 0, time.Hour, time.Hour, 0}, // The number of workers is not known.
		{4, 4, 0, 0, 0},                 // It is busy, but keeps up.
	} {
		_, page := show(t, fake{name: "a", status: handler.Status{
			State: handler.Running, MaxAllowedLag: time.Second, BusyWorkers: c.busy, Workers: c.workers,
			Lag: c.lag, Calls: []handler.Call{{Duration: c.call}},
		}})
		assert.Equal(t, c.says, strings.Count(visibleText(page), "No worker is free"), c)
	}
}

func TestThePageSaysWhatDisablingDoes(t *testing.T) {
	for _, c := range []struct {
		status handler.Status
		inJSON int
		says   string
	}{
		{handler.Status{}, 0, "it drops events. It is switched off. Events that it skips are lost."},
		{handler.Status{CatchUpKeys: 1}, 1, "That is its limit, so the events of other keys are lost."},
		{handler.Status{CatchUpKeys: 10_000}, 10_000, "it keeps the last event of up to 10,000 keys in memory."},
		{handler.Status{CatchUpKeys: math.MaxInt}, -1, "it keeps events in memory. It is switched off. It is keeping events for 1 key,"},
		{handler.Status{CatchUpKeys: math.MaxInt, State: handler.Draining}, -1, "Events that it skips are lost."},
		{handler.Status{CatchUpKeys: 10, State: handler.Draining, Redelivered: true}, 10, "Its records wait on the broker."},
		{handler.Status{Redelivered: true}, 0, "Events that it skips are lost."}, // SkipWhileDisabled
	} {
		c.status.State = cmp.Or(c.status.State, handler.Disabled)
		list, page := show(t, fake{"a", handler.Stats{KeptDisabled: 1}, c.status})
		assert.Equal(t, c.inJSON, decode[struct{ CatchUpKeys int }](t, list).CatchUpKeys)
		assert.Contains(t, visibleText(page), c.says)
	}
}

func TestAStoppedHandlerIsNotShownAsEnabled(t *testing.T) {
	_, page := show(t, fake{"a", handler.Stats{Enabled: true}, handler.Status{State: handler.Stopped}})
	assert.NotContains(t, strings.ToLower(visibleText(page)), "able")
	assert.Contains(t, visibleText(page), "It has stopped")
}

func TestEventsAndErrorsStayTextOfBoundedLength(t *testing.T) {
	const markup = `<img src=x onerror="alert(1)">`
	long := markup + "\xff" + strings.Repeat("注", 1<<16)
	list, page := show(t, fake{name: "a", stats: handler.Stats{KeptFailed: 1}, status: handler.Status{
		State: handler.Running, Lag: time.Hour, LagEvent: markup, MaxAllowedLag: time.Second,
		KeptErr: errors.New(long), LastRefusal: handler.Failure{Err: errors.New(long)},
		Source:   handler.SourceStatus{DecodeErr: errors.New(long), Err: errors.New(long)},
		Calls:    []handler.Call{{Event: long, Duration: time.Hour}},
		Failures: []handler.Failure{{Event: long, Err: errors.New(long)}, {Err: (*fs.PathError)(nil)}},
	}})
	assert.NotContains(t, page+list, "<img")
	assert.Equal(t, 11, strings.Count(visibleText(page), markup))
	assert.Less(t, len(page), 96<<10)

	failures := decode[struct{ Failures []struct{ Error string } }](t, list).Failures
	assert.Equal(t, markup+"\uFFFD"+strings.Repeat("注", 999-len(markup))+"…", failures[0].Error)
	assert.Equal(t, "<nil>", failures[1].Error)
}
