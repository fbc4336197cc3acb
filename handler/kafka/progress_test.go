package kafka

import (
	"context"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/handler"
)

func offsetOf(p *progress) int64 {
	at, _ := p.position()
	return at.Offset
}

// Records with gaps between them are settled or superseded in any order, and the
// position is compared with the definition.
func TestProgressAgreesWithItsDefinition(t *testing.T) {
	const n = 12
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		var p progress
		var claims [n]*claim
		var heirs [n]int // 0 for a record that is handled
		var reported [n]bool
		for i := range n {
			claims[i] = p.take(&kgo.Record{Offset: int64(2 * i)})
			if i < n-1 && random.IntN(2) == 0 {
				heirs[i] = i + 1 + random.IntN(n-1-i)
			}
		}
		var settled func(int) bool
		settled = func(i int) bool { return reported[i] && (heirs[i] == 0 || settled(heirs[i])) }

		for done, i := range random.Perm(n) {
			if reported[i] = true; heirs[i] == 0 {
				p.settle(claims[i])
			} else {
				p.supersede(claims[i], claims[heirs[i]])
			}
			oldest := 0
			for oldest < n && settled(oldest) {
				oldest++
			}
			require.EqualValues(t, min(2*oldest, 2*n-1), offsetOf(&p), "seed %d", seed)
			require.Equal(t, n-1-done, p.open.Len(), "a reported record takes no memory")
		}
	}
}

// A modelLog is a partition whose records are handled by a series of owners, each of
// which crashes at a random moment, and starts from the last commit.
type modelLog struct {
	random   *rand.Rand
	keys     []string
	finished []bool         // handled or dead-lettered by any owner, or superseded by one that then was
	state    map[string]int // the record that each key was last handled at
	commit   commit
}

type modelEvent struct {
	index      int
	claim      *claim
	failed     bool // its dead letter is being written
	superseded []int
}

// own runs one owner. If crash is false, it fails nothing and runs to the end.
func (l *modelLog) own(t *testing.T, crash bool) {
	var p progress
	inherited, _ := parseMetadata(l.commit.metadata)
	p.begin(l.commit.at, inherited.doneList)
	var pending []*modelEvent
	next := int(l.commit.at.Offset)
	for next < len(l.keys) || len(pending) > 0 {
		switch step := l.random.IntN(20); {
		case step == 0 && crash:
			return
		case step < 5:
			at, _ := p.position()
			done := metadata{doneList: p.doneAfter(at)}
			l.commit = commit{at, done.encode(28 + l.random.IntN(20))}
		case step < 13 && next < len(l.keys):
			if r := (&kgo.Record{Offset: int64(next)}); p.isDone(r) {
				require.True(t, l.finished[next], "record %d was skipped", next)
				p.pass(r)
			} else {
				pending = append(pending, &modelEvent{index: next, claim: p.take(r)})
				p.setKey(pending[len(pending)-1].claim, l.keys[next])
			}
			next++
		case len(pending) > 0:
			pending = l.advance(&p, pending, crash)
		}
	}
	assert.Zero(t, p.open.Len())
	assert.Empty(t, p.newest)
}

// advance does to a random event something that a handler might do next.
func (l *modelLog) advance(p *progress, pending []*modelEvent, mayFail bool) []*modelEvent {
	i := l.random.IntN(len(pending))
	e := pending[i]
	waitsToo := func(other *modelEvent) bool { return !other.failed && l.keys[other.index] == l.keys[e.index] }
	switch heir := slices.IndexFunc(pending[i+1:], waitsToo); {
	case e.failed:
		p.settle(e.claim)
	case heir >= 0 && l.random.IntN(2) == 0:
		heir := pending[i+1+heir]
		p.supersede(e.claim, heir.claim)
		heir.superseded = slices.Concat(heir.superseded, e.superseded, []int{e.index})
		return slices.Delete(pending, i, i+1)
	case slices.ContainsFunc(pending[:i], waitsToo):
		return pending
	default:
		l.state[l.keys[e.index]] = e.index // Even a call that fails may have had its effect.
		if e.failed = mayFail && l.random.IntN(3) == 0; e.failed {
			return pending
		}
		p.settle(e.claim)
	}
	for _, index := range append(e.superseded, e.index) {
		l.finished[index] = true
	}
	return slices.Delete(pending, i, i+1)
}

func TestEveryKeyEndsAtItsLastEventThroughAnyCrashes(t *testing.T) {
	const n = 30
	for seed := range uint64(1000) {
		l := modelLog{random: rand.New(rand.NewPCG(seed, 1)), finished: make([]bool, n), state: map[string]int{}}
		last := map[string]int{}
		for i := range n {
			l.keys = append(l.keys, strconv.Itoa(l.random.IntN(8)))
			last[l.keys[i]] = i
		}
		for range l.random.IntN(12) {
			l.own(t, true)
		}
		l.own(t, false)
		require.Equal(t, last, l.state, "seed %d", seed)
		require.NotContains(t, l.finished, false, "seed %d", seed)
	}
}

func spansOf(p *progress) []span {
	at, _ := p.position()
	return p.doneAfter(at).spans
}

func TestRecordsSettledBehindOneOfTheirKeyTakeBoundedMemory(t *testing.T) {
	var p progress
	take := func(offset int64, key string) *claim {
		c := p.take(&kgo.Record{Offset: offset})
		p.setKey(c, key)
		return c
	}
	take(0, "stuck")
	failed := take(1, "k")
	const n = 2 * maxClaims
	for i := range int64(n) {
		p.settle(take(2+i, "k"))
	}
	p.settle(take(2+n, "other"))
	assert.LessOrEqual(t, p.open.Len(), maxClaims)
	assert.Empty(t, spansOf(&p))
	p.settle(failed)
	assert.Equal(t, []span{{1, 3 + n}}, spansOf(&p))
}

func TestSupersededRecordsAreListedOnlyOnceTheirReplacementIsSettled(t *testing.T) {
	for n, want := range map[int64][]span{3: {{1, 2}, {5, 6}}, 2 * maxClaims: {{1, 2}}} {
		var p progress
		p.take(&kgo.Record{Offset: 0})
		p.settle(p.take(&kgo.Record{Offset: 1}))
		last := p.take(&kgo.Record{Offset: 2})
		for i := range n - 1 {
			heir := p.take(&kgo.Record{Offset: 3 + i})
			p.supersede(last, heir)
			last = heir
		}
		p.settle(p.take(&kgo.Record{Offset: 2 + n}))
		assert.Equal(t, want, spansOf(&p))
		assert.LessOrEqual(t, len(last.replaced), maxClaims)
		p.settle(last)
		assert.Equal(t, []span{{1, 3 + n}}, spansOf(&p))
		assert.Zero(t, p.replaced)
	}
}

func TestRecordThatTookALostOffsetIsNotSkipped(t *testing.T) {
	var p progress
	at := kgo.EpochOffset{Epoch: 1}
	p.begin(at, doneList{at: at, read: kgo.EpochOffset{Epoch: 1, Offset: 10}, spans: []span{{1, 10}}})
	p.take(&kgo.Record{Offset: 0, LeaderEpoch: 1})
	assert.True(t, p.isDone(&kgo.Record{Offset: 1, LeaderEpoch: 1}))
	fresh := &kgo.Record{Offset: 1, LeaderEpoch: 2}
	assert.False(t, p.isDone(fresh))
	p.take(fresh)
	assert.Empty(t, spansOf(&p), "nor is the rest of the list passed on")
}

func TestProgressFollowsALogThatWasCutBack(t *testing.T) {
	var p progress
	_, known := p.position()
	assert.False(t, known)
	old := p.take(&kgo.Record{Offset: 100, LeaderEpoch: 1})
	fresh := p.take(&kgo.Record{Offset: 90, LeaderEpoch: 2})
	at, _ := p.position()
	assert.Equal(t, kgo.EpochOffset{Epoch: 2, Offset: 90}, at)
	p.settle(fresh)
	assert.Empty(t, spansOf(&p))
	p.settle(old)
	assert.EqualValues(t, 91, offsetOf(&p))
}

func TestDefaultMaxWait(t *testing.T) {
	maxWait := func(props *handler.Properties) time.Duration {
		return (&Config[int]{Handler: handler.Config[int]{Properties: props}}).properties().MaxWait
	}
	assert.Equal(t, 20*time.Second, maxWait(nil))
	assert.Equal(t, time.Hour, maxWait(&handler.Properties{DebounceTime: time.Second, MaxWait: time.Hour}))
	assert.Greater(t, maxWait(&handler.Properties{DebounceTime: math.MaxInt64}), time.Hour)
}

func TestStuckRecordIsLogged(t *testing.T) {
	var log strings.Builder
	m := newMember(t.Context(), Source{Group: "g", Logger: slog.New(slog.NewTextHandler(&log, nil))}, role{suspended: func() bool { return false }})
	defer m.disconnect()
	p := &partition{partitionID: partitionID{"t", 3}, conn: &connection{member: m}, backlog: []*kgo.Record{{Offset: 7}}}
	p.taking = t.Context()
	m.partitions[p.partitionID] = p
	m.takeWhatFits(false)
	p.committed = m.uncommitted(m.all())[p.partitionID]
	m.reportStuck(time.Now())
	assert.Empty(t, log.String())
	m.reportStuck(time.Now().Add(stuckAfter))
	assert.Contains(t, log.String(), `holding back commits" group=g topic=t partition=3 offset=7`)
}

// The client would keep the pause, and never fetch the partition when it came back.
func TestClosedPartitionIsNotPaused(t *testing.T) {
	m := newMember(t.Context(), Source{}, role{suspended: func() bool { return true }})
	defer m.disconnect()
	client, err := kgo.NewClient() // It has no topics, so it never connects.
	require.NoError(t, err)
	defer client.Close()
	p := &partition{conn: &connection{member: m, client: client}}
	p.taking, p.endTaking = context.WithCancel(t.Context())
	m.partitions[p.partitionID] = p
	p.endTaking()
	m.admit(true)
	assert.Empty(t, client.PauseFetchPartitions(nil))
}
