package ledger

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func eventOf(key string) *Event {
	return &Event{Keys: Keys{key, key}, Attempts: &Attempts{}}
}

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

func TestPendingEventsAreAListThatEndsInAQueue(t *testing.T) {
	var p pendingEvents
	a, b, c, d := eventOf("a"), eventOf("b"), eventOf("c"), eventOf("d")
	for _, e := range []*Event{a, b, c, d} {
		p.add(e)
	}
	assert.Same(t, a, p.dequeue())
	assert.Same(t, b, p.dequeue())
	p.remove(b)
	p.remove(c)
	assert.Equal(t, []*Event{a, d}, slices.Collect(p.all()))
	assert.Equal(t, 1, p.queued)
	for e := range p.all() {
		p.remove(e)
	}
	assert.Zero(t, p)
}

func TestLimitsGrantOneBatchAtATime(t *testing.T) {
	l := limits{props: Limits{MaxPending: 1_000_000, QueueCap: 20_000}}
	assert.Equal(t, largestBatch, l.grant())
	assert.Zero(t, l.grant())
	l = limits{props: Limits{MaxPending: 1_000_000, QueueCap: 20_000}, awaitingWorker: 20_000}
	assert.Zero(t, l.grant())
}

func TestLimitsAdmitUpToMaxPendingUntilTheyAreLifted(t *testing.T) {
	l := limits{props: Limits{MaxPending: 5, QueueCap: 1, BufferSize: 3}, active: 8, buffered: 8}
	l.admit()
	assert.Equal(t, 3, l.buffered)
	assert.True(t, l.full())
	l.active--
	l.admit()
	assert.Equal(t, 2, l.buffered)
	assert.False(t, l.full())
	l.lifted = true
	l.admit()
	assert.Zero(t, l.buffered)
}

func TestPartitionLimitWakesOnlyThePartitionThatHasRoom(t *testing.T) {
	p := partitionLimit{limit: 1}
	p.add("a", +2) // Kept events that return can take a partition past its limit.
	p.add("b", +1)
	a, b := p.wait("a"), p.wait("b")
	p.add("a", -1)
	assert.False(t, isClosed(a))
	p.add("a", -1)
	assert.Equal(t, []bool{true, false, false, true}, []bool{isClosed(a), isClosed(b), p.full("a"), p.full("b")})
	assert.Len(t, p.active.entries, 1)
	p.wakeAll()
	assert.True(t, isClosed(b))
}

func TestCatchUpPassesAKeysPlaceToItsNextEvent(t *testing.T) {
	c := catchUp{limit: 1}
	a1, a2, b := eventOf("a"), eventOf("a"), eventOf("b")
	c.note(a1)
	c.note(b)
	require.True(t, c.reserve(a1))
	a1.Place = Kept
	assert.Same(t, a1, c.note(a2))
	c.forget(a1)
	assert.False(t, c.reserve(b))
	assert.True(t, c.reserve(a2))
	c.forget(a2)
	assert.True(t, c.reserve(b))
}

func TestCatchUpFreesABurstWhileOneKeyIsStillPending(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	c, burst := catchUp{limit: 1}, make([]*Event, 50_000)
	for i := range burst {
		burst[i] = eventOf(fmt.Sprint(i))
	}
	before := heap()
	for _, e := range burst {
		c.note(e)
	}
	during := heap()
	for _, e := range burst[1:] {
		c.forget(e)
	}
	assert.Less(t, heap()-before, (during-before)/10)
	assert.Same(t, burst[0], c.latestOf(burst[0]))
}

func TestLedgerGivesOneOutcomeAndLeavesRunningCallsAlone(t *testing.T) {
	var stats Counts
	tr := New(Limits{MaxPending: 3, QueueCap: 1, BufferSize: 1, CatchUpKeys: 1}, &stats)
	running, waiting, setAside, buffered := eventOf("a"), eventOf("b"), eventOf("c"), eventOf("d")
	for _, e := range []*Event{running, waiting, setAside, buffered} {
		tr.Accept(e)
	}
	for tr.HasNext() {
		tr.Next()
	}
	tr.Move(running, InCall)
	tr.Move(waiting, AwaitingWorker)
	require.True(t, tr.Keep(setAside))
	assert.Equal(t, []int{3, 1, 1}, []int{tr.limits.active, tr.limits.buffered, tr.limits.awaitingWorker})

	assert.Equal(t, []*Event{waiting, setAside, buffered}, tr.Abandon())
	assert.False(t, tr.RecordOutcome(waiting, Handled))
	assert.True(t, tr.RecordOutcome(running, Handled))
	assert.Equal(t, Counts{4, [...]int64{Handled: 1, Abandoned: 3}}, stats)
	assert.Zero(t, tr.limits.active)
}

func TestRunningCallsAreOverdueOnce(t *testing.T) {
	var calls RunningCalls
	a, b, c := eventOf("a"), eventOf("b"), eventOf("c")
	for i, e := range []*Event{a, b, c} {
		calls.Begin(e, time.Duration(i), 0, nil)
	}
	calls.End(a, nil)
	overdue, next, more := calls.NewlyOverdue(11, 10)
	assert.Equal(t, []any{[]RunningCall{{b, 1, 10}}, time.Duration(1), true}, []any{overdue, next, more})
	overdue, _, more = calls.NewlyOverdue(20, 10)
	assert.Equal(t, []RunningCall{{c, 1, 18}}, overdue)
	assert.False(t, more)
	calls.End(c, nil)
	assert.Equal(t, []*Event{b}, calls.Events)
}

func TestAnEndingIsOverOnceItHasACauseAndNoWork(t *testing.T) {
	e := Ending{Busy: 1, Done: make(chan struct{})}
	assert.False(t, e.WorkDone())
	e.Cause, e.Busy = errors.New("closed"), 2
	assert.False(t, e.WorkDone())
	assert.True(t, e.WorkDone())
	assert.True(t, isClosed(e.Done))
	e.Busy++
	assert.False(t, e.WorkDone(), "a late event does not end it again")
}
