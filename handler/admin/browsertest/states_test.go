package browsertest

import (
	"errors"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/admin"
)

// handlersInEachState returns, in the order of the page, handlers that are healthy,
// behind, failing, stuck, disabled, draining and stopped, and one that has no Status.
func handlersInEachState(t tab, switches *handler.DisablingService) []admin.Managed {
	var all []*fake
	for _, name := range []string{"audit", "billing", "checkout", "delivery", "email", "fraud", "gifts", "history"} {
		f := newFake(t, switches, name)
		f.stats = handler.Stats{Accepted: 48_211, Handled: 31_007, Superseded: 17_201, Pending: 3, Partitions: 40, DebounceKeys: 40}
		all = append(all, f)
	}
	all[0].status.CatchUpKeys = 10_000
	all[1].status.OldestPending, all[1].status.OldestEvent = 26*time.Second, "order-10"
	for range 10 {
		all[2].status.Failures = append(all[2].status.Failures, handler.Failure{
			Event: "order-2", Attempt: 1, Err: errors.New("POST /payments: 503 Service Unavailable"), Age: 200 * time.Millisecond,
		})
	}
	all[3].status.Calls = []handler.Call{{Event: "order-0", Attempt: 1, Duration: 70 * time.Second}}
	all[4].stats.Skipped = 3
	require.NoError(t, switches.Disable("email"))
	all[5].status.State = handler.Draining
	all[6].status.State = handler.Stopped
	return []admin.Managed{all[0], all[1], all[2], all[3], all[4], all[5], all[6], struct{ admin.Managed }{all[7]}}
}
