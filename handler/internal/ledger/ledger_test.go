package ledger

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/handler/internal/clock"
)

func newLedger(change func(*Settings)) *Ledger {
	s := Settings{MaxPending: math.MaxInt, QueueCap: 20_000, BufferSize: 3, CatchUpKeys: math.MaxInt, RevisitAfter: 10}
	if change != nil {
		change(&s)
	}
	return New(s, &Counts{})
}

// enter accepts an event, and lets in whatever can enter.
func enter(l *Ledger, partition, key string) *Event {
	e := &Event{Value: key, Keys: Keys{partition, key}, Emitted: time.Duration(l.accepted), Attempts: &Attempts{}}
	l.PartitionFull(e)
	l.Accept(e)
	entered(l)
	return e
}

func entered(l *Ledger) (events []*Event) {
	for l.Backlog() > 0 {
		events = append(events, l.Next())
	}
	return events
}

func TestAReplacementTakesTheAgeAndThePlaceOfTheOldEvent(t *testing.T) {
	l := newLedger(nil)
	a1, b, a2 := enter(l, "p", "a"), enter(l, "p", "b"), enter(l, "p", "a")
	require.True(t, l.Supersede(a1, a2))
	assert.False(t, l.Supersede(a1, a2))
	assert.Equal(t, []*Event{a2, b}, slices.Collect(l.pending.all()))
	assert.Equal(t, a1.Emitted, a2.Since)
	_, ready := l.Survey()
	assert.Same(t, b, ready)
}

func TestEntryIsGrantedOnlyOnceTheLastGrantIsUsedUp(t *testing.T) {
	l := newLedger(nil)
	assert.Equal(t, largestGrant, l.Grant())
	assert.Zero(t, l.Grant())
	l = newLedger(nil)
	l.in[AwaitingWorker] = l.QueueCap
	assert.Zero(t, l.Grant())
}

func TestEventsPastMaxPendingAreBufferedUntilThereIsRoomOrItDrains(t *testing.T) {
	l := newLedger(func(s *Settings) { s.MaxPending = 5 })
	for i := range 8 {
		enter(l, "p", fmt.Sprint(i))
	}
	assert.True(t, l.Full())
	l.Finish(l.Oldest(), Handled)
	l.Admit()
	assert.Len(t, entered(l), 1)
	assert.False(t, l.Full())
	l.Drain(0, true, false)
	assert.Len(t, entered(l), 2)
	assert.True(t, l.AllEntered())
}

func TestThePartitionLimitIsExactWhenPartitionsShareABucket(t *testing.T) {
	l := newLedger(func(s *Settings) { s.MaxPendingPerPartition = 2 })
	for i := range 1000 {
		assert.False(t, l.PartitionFull(&Event{Keys: enter(l, fmt.Sprint(i), "a").Keys}))
	}
	assert.True(t, l.PartitionFull(&Event{Keys: enter(l, "7", "b").Keys}))
}

func TestThePartitionLimitCountsEventsThatWereNotHashed(t *testing.T) {
	l := newLedger(func(s *Settings) { s.MaxPendingPerPartition = 10 })
	for i := range 10 {
		assert.Equal(t, i == 9, l.PartitionFull(&Event{Keys: enter(l, "p", fmt.Sprint(i)).Keys}))
	}
}

func TestAHealthyLedgerHasNoIndex(t *testing.T) {
	l := newLedger(func(s *Settings) { s.MaxPendingPerPartition = 100 })
	a := enter(l, "p", "a")
	assert.Nil(t, l.index)
	require.True(t, l.KeepFailed(a, 0, 0))
	l.Finish(enter(l, "p", "a"), Handled)
	assert.Nil(t, l.index)
	assert.Equal(t, [...]int64{Handled: 1, Superseded: 1, Abandoned: 0}, l.counts.Outcomes)
}

func TestManySmallPartitionsNeedNoIndex(t *testing.T) {
	l := newLedger(func(s *Settings) { s.MaxPendingPerPartition = 1000 })
	for i := range 10_000 {
		enter(l, fmt.Sprint(i), "a")
	}
	assert.Nil(t, l.index)
}

func TestTheIndexFreesABurstWhileOneKeyIsStillKept(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	l, before := newLedger(nil), heap()
	for i := range 20_000 {
		require.True(t, l.KeepFailed(enter(l, fmt.Sprint(i), "a"), 0, 0))
	}
	during := heap()
	for e := range l.pending.all() {
		if e != l.Oldest() {
			l.Finish(e, Handled)
		}
	}
	assert.Less(t, heap()-before, (during-before)/10)
	assert.NotNil(t, l.KeptFor(Keys{"0", "a"}))
}

func TestAPartitionHasOneRevisitAtATime(t *testing.T) {
	l := newLedger(nil)
	a, b, other := enter(l, "p", "a"), enter(l, "p", "b"), enter(l, "q", "a")
	for i, e := range []*Event{a, b, other} {
		require.True(t, l.KeepFailed(e, time.Duration(i), 0))
	}
	assert.EqualValues(t, 10, l.Revisit(9, 5))
	assert.Equal(t, clock.Never, l.Revisit(20, 5))
	assert.Equal(t, []*Event{a, other}, entered(l))
	l.Finish(a, Handled)
	l.Revisit(20, 1)
	assert.Empty(t, entered(l), "one is under way")
	l.Revisit(20, 2)
	assert.Equal(t, []*Event{b}, entered(l))
}

func TestAbandoningGivesOneOutcomeAndLeavesRunningCallsAlone(t *testing.T) {
	l := newLedger(func(s *Settings) { s.MaxPending = 3 })
	running, waiting, kept, buffered := enter(l, "a", "a"), enter(l, "b", "b"), enter(l, "c", "c"), enter(l, "d", "d")
	l.Move(running, InCall)
	l.Move(waiting, AwaitingWorker)
	require.True(t, l.KeepDisabled(kept))
	assert.Equal(t, []*Event{waiting, kept, buffered}, l.Abandon())
	assert.False(t, l.Finish(waiting, Handled))
	assert.True(t, l.Finish(running, Handled))
	assert.Equal(t, Counts{4, [...]int64{Handled: 1, Abandoned: 3}}, *l.counts)
	assert.Zero(t, l.occupied+l.in[AwaitingWorker]+l.in[Kept]+l.paused+l.reserved)
}

func TestARoundWaitsOnlyForWhatCameBeforeIt(t *testing.T) {
	l := newLedger(nil)
	before := enter(l, "p", "a")
	done := l.Round()
	l.Reported(enter(l, "p", "b"))
	enter(l, "p", "c")
	require.Equal(t, 1, l.round.owed)
	l.Reported(before)
	require.Zero(t, l.round.owed)
	<-done
}

func TestRoundsThatOverlapEndTogether(t *testing.T) {
	l := newLedger(nil)
	a := enter(l, "p", "a")
	first := l.Round()
	b := enter(l, "p", "b")
	second := l.Round()
	l.Reported(a)
	require.Equal(t, 1, l.round.owed)
	l.Reported(b)
	<-first
	<-second
	<-l.Round()
}

func TestEachCallIsSlowOnceAndTimesOutOnce(t *testing.T) {
	calls := Calls{SlowAfter: 10, Timeout: 15}
	a, b, c := &Call{Started: 0}, &Call{Started: 1}, &Call{Started: 2}
	for _, call := range []*Call{a, b, c} {
		assert.Equal(t, call.Started+10, calls.Begin(call))
	}
	calls.Running.Remove(a)
	slow, timedOut, next := calls.Overdue(11)
	assert.Equal(t, []any{[]*Call{b}, 0, time.Duration(12)}, []any{slow, len(timedOut), next})
	slow, timedOut, next = calls.Overdue(20)
	assert.Equal(t, []any{[]*Call{c}, []*Call{b, c}, clock.Never}, []any{slow, timedOut, next})
}
