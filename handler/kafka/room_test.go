package kafka_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/kafka"
)

func TestBackpressure(t *testing.T) {
	for name, limit := range map[string]func(*kafka.Source){
		"records": func(s *kafka.Source) { s.MaxRecords = 8 },
		"bytes":   func(s *kafka.Source) { s.MaxRecords, s.MaxBytes = 16, 17_000 },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 1)
			r := c.newRig()
			limit(&r.cfg.Source)
			pairs := numbered("k", 100, "slow")
			c.send(0, pairs...)
			r.start().awaitAccepted(8)
			members := c.members(t)
			r.awaitHeartbeats()
			assert.EqualValues(t, 8, r.Stats().Accepted)
			r.letGo(pairs...)
			c.awaitCommitted(100)
			assert.ElementsMatch(t, pairs, r.calls())
			assert.Equal(t, members, c.members(t))
		})
	}
}

func TestStuckRecordsDoNotStopTheRest(t *testing.T) {
	c := newCluster(t, 2)
	r := c.newRig()
	r.cfg.Source.MaxRecords = 8
	stuck, free := numbered("stuck", 20, "slow"), numbered("free", 30, "")
	c.send(0, stuck...)
	r.start().awaitAccepted(4)
	c.send(1, append([]string{"first=slow"}, free...)...)
	r.awaitOutcome(handler.Handled, free...)
	c.awaitCommitted(0, 0)
	r.letGo(append(stuck, "first")...)
	c.awaitCommitted(20, 31)
	assert.Len(t, r.calls(), 51, "pausing neither loses nor repeats a record")
}

func TestBurstLongerThanTheLimit(t *testing.T) {
	c := newCluster(t, 1)
	r := c.newRig()
	r.cfg.Source.MaxRecords, r.cfg.Handler.Properties.DebounceTime = 8, time.Hour
	c.send(0, append(slices.Repeat([]string{"k=old"}, 199), "k=last")...)
	r.start().awaitAccepted(200)
	require.NoError(t, r.stop())
	assert.Equal(t, []string{"k=last"}, r.calls())
	c.assertCommitted(200)
}

func TestHealthyPartitionsFlowHoweverManyAreStuck(t *testing.T) {
	const partitions, limit = 8, 100
	for _, stuck := range []int32{2, 7} {
		t.Run(fmt.Sprint(stuck), func(t *testing.T) {
			c := newCluster(t, partitions)
			r := c.newRig()
			r.cfg.Source.MaxRecords, r.cfg.Handler.Properties.Backoff = limit, time.Hour
			r.start()
			for p := range stuck { // One at a time, so that each takes all that it can.
				before := r.Stats().Accepted
				c.send(p, numbered("stuck", 200, "broken")...)
				eventually(t, func(t *assert.CollectT) { assert.Greater(t, r.Stats().Accepted, before) })
			}
			want := make([]int64, partitions)
			for p := stuck; p < partitions; p++ {
				c.send(p, numbered("healthy", 200, "1")...)
				want[p] = 200
			}
			c.awaitCommitted(want...)
			assert.LessOrEqual(t, r.Stats().Pending, int64(limit))
		})
	}
}

func TestNewPartitionFlowsBesideOneThatTookAllTheRoom(t *testing.T) {
	c := newCluster(t, 1)
	r := c.newRig(kgo.MetadataMaxAge(50 * time.Millisecond))
	r.cfg.Source.MaxRecords, r.cfg.Source.Topics = 8, []string{c.topic, c.group + "-later"}
	c.send(0, numbered("stuck", 20, "slow")...)
	r.start().awaitAccepted(8)
	healthy := numbered("healthy", 20, "1")
	c.produce(records(c.newTopic("later", 1, nil), 0, healthy...)...)
	r.awaitOutcome(handler.Handled, healthy...)
}

func TestLimitsCanBeAsLargeAsAnInt(t *testing.T) {
	c := newCluster(t, 2)
	c.compressing()(kgo.KeyStringRecord("a", strings.Repeat("1", 1000)))
	r := c.newRig()
	r.cfg.Source.MaxRecords, r.cfg.Source.MaxBytes = math.MaxInt, math.MaxInt
	r.start().awaitAccepted(1)
}
