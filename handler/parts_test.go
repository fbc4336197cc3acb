package handler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

// These tests try each part alone, with no pipeline.

func eventOf(key string) *event {
	return &event{keys: keys{key, key}, attempts: &attempts{}}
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
	for _, e := range []*event{a, b, c, d} {
		p.add(e)
	}
	assert.Same(t, a, p.dequeue())
	assert.Same(t, b, p.dequeue())
	p.remove(b)
	p.remove(c)
	assert.Equal(t, []*event{a, d}, slices.Collect(p.all()))
	assert.Equal(t, 1, p.queued)
	for e := range p.all() {
		p.remove(e)
	}
	assert.Zero(t, p)
}

func TestLimitsGrantOneBatchAtATime(t *testing.T) {
	l := limits{props: DefaultProperties()}
	assert.Equal(t, largestBatch, l.grant())
	assert.Zero(t, l.grant())
	l = limits{props: DefaultProperties(), awaitingWorker: 20_000}
	assert.Zero(t, l.grant())
}

func TestLimitsAdmitUpToMaxPendingUntilTheyAreLifted(t *testing.T) {
	l := limits{props: &Properties{MaxPending: 5, QueueCap: 1, BufferSize: 3}, active: 8, buffered: 8}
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
	a1.place = kept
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
	c, burst := catchUp{limit: 1}, make([]*event, 50_000)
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

func TestTrackerGivesOneOutcomeAndLeavesRunningCallsAlone(t *testing.T) {
	var stats Stats
	tr := newTracker(&Properties{MaxPending: 3, QueueCap: 1, BufferSize: 1, CatchUpKeys: 1}, &stats)
	running, waiting, setAside, buffered := eventOf("a"), eventOf("b"), eventOf("c"), eventOf("d")
	for _, e := range []*event{running, waiting, setAside, buffered} {
		tr.accept(e)
	}
	for tr.hasNext() {
		tr.next()
	}
	tr.move(running, inCall)
	tr.move(waiting, awaitingWorker)
	require.True(t, tr.keep(setAside))
	assert.Equal(t, []int{3, 1, 1}, []int{tr.limits.active, tr.limits.buffered, tr.limits.awaitingWorker})

	assert.Equal(t, []*event{waiting, setAside, buffered}, tr.abandon())
	assert.False(t, tr.recordOutcome(waiting, Handled))
	assert.True(t, tr.recordOutcome(running, Handled))
	assert.Equal(t, Stats{Accepted: 4, Handled: 1, Abandoned: 3}, stats)
	assert.Zero(t, tr.limits.active)
}

func TestRunningCallsAreOverdueOnce(t *testing.T) {
	var calls runningCalls
	a, b, c := eventOf("a"), eventOf("b"), eventOf("c")
	for i, e := range []*event{a, b, c} {
		calls.begin(e, time.Duration(i), 0, nil)
	}
	calls.end(a, nil)
	overdue, next, more := calls.newlyOverdue(11, 10)
	assert.Equal(t, []any{[]runningCall{{b, 1, 10}}, time.Duration(1), true}, []any{overdue, next, more})
	overdue, _, more = calls.newlyOverdue(20, 10)
	assert.Equal(t, []runningCall{{c, 1, 18}}, overdue)
	assert.False(t, more)
	calls.end(c, nil)
	assert.Equal(t, []*event{b}, calls.events)
}

func TestAnEndingIsOverOnceItHasACauseAndNoWork(t *testing.T) {
	e := ending{busy: 1, done: make(chan struct{})}
	assert.False(t, e.workDone())
	e.cause, e.busy = ErrClosed, 2
	assert.False(t, e.workDone())
	assert.True(t, e.workDone())
	assert.True(t, isClosed(e.done))
	e.busy++
	assert.False(t, e.workDone(), "a late event does not end it again")
}

func TestADeadlineKeepsItsFirstErrorAndAnEarlierDeadlineOfItsParent(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		parent, _, releaseParent := withDeadline(ctx, time.Second)
		defer releaseParent()
		child, d, release := withDeadline(parent, time.Minute)
		defer release()
		at, _ := child.Deadline()
		assert.Equal(t, scheduler.Now(ctx).Add(time.Second), at)
		d.end(context.Canceled)
		vt.Advance(time.Hour)
		assert.Equal(t, []error{context.DeadlineExceeded, context.Canceled}, []error{parent.Err(), child.Err()})
	})
}

func TestTheSummariserCountsEachMessageApart(t *testing.T) {
	var s summariser
	ctx := virtualtime.New().Context(t.Context())
	written := 0
	for range 25 {
		written += len(s.add(ctx, warning{message: "often"}, nil))
	}
	assert.Equal(t, warningsAtOnce, written)
	assert.Len(t, s.add(ctx, warning{message: "seldom"}, nil), 1)
	s.open()
	assert.Equal(t, []warning{{"often", []slog.Attr{slog.Int("count", 15)}}}, s.close())
}

func TestTheLoggerTellsAPanicFromGoexit(t *testing.T) {
	var text strings.Builder
	exited := make(chan struct{})
	l := logger{&logbook{out: slog.New(slog.NewTextHandler(&text, nil))}, t.Context(), func() {}, func() { close(exited) }}
	l.protect("Timestamp", func() { panic(errors.New("boom")) })
	assert.Contains(t, text.String(), `msg="hook panicked" hook=Timestamp`)
	assert.False(t, isClosed(exited))
	go l.protect("Timestamp", runtime.Goexit)
	<-exited
}
