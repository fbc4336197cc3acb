package kafka

import (
	"log/slog"
	"math"
	"math/rand/v2"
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

func TestProgressFollowsALogThatWasCutBack(t *testing.T) {
	var p progress
	_, known := p.position()
	assert.False(t, known)
	old := p.take(&kgo.Record{Offset: 100, LeaderEpoch: 1})
	fresh := p.take(&kgo.Record{Offset: 90, LeaderEpoch: 2})
	at, _ := p.position()
	assert.Equal(t, kgo.EpochOffset{Epoch: 2, Offset: 90}, at)
	p.settle(fresh)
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
	m := newMember(t.Context(), Source{Group: "g", Logger: slog.New(slog.NewTextHandler(&log, nil))}, nil)
	defer m.disconnect()
	p := &partition{partitionID: partitionID{"t", 3}, member: m}
	m.partitions[p.partitionID] = p
	p.take(&kgo.Record{Offset: 7})
	m.noteCommitted(m.uncommitted())
	m.reportStuck(time.Now())
	assert.Empty(t, log.String())
	m.reportStuck(time.Now().Add(stuckAfter))
	assert.Contains(t, log.String(), `holding back commits" group=g topic=t partition=3 offset=7`)
}
