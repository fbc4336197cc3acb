package kafka_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/handler"
)

const startWarning = "could not start reading new partitions"

// refuse fails requests of a kind for one partition of the test's topic, until mend is called.
func (c *cluster) refuse(key kmsg.Key, partition int32, code *kerr.Error) (mend func()) {
	var mended atomic.Bool
	c.needFake().Fault(kfake.Fault{
		Keys: []kmsg.Key{key}, Topic: c.topic, Partitions: []int32{partition}, Err: code, Count: -1,
		When: func(kmsg.Request) bool { return !mended.Load() },
	})
	return func() { mended.Store(true) }
}

// fewRetries makes the client report an error soon, where it would try again by itself.
func fewRetries() kgo.Opt { return kgo.RequestRetries(1) }

func TestPartitionThatCannotStartLeavesTheRunningOnesAlone(t *testing.T) {
	for key, code := range map[kmsg.Key]*kerr.Error{
		kmsg.ListOffsets: kerr.LeaderNotAvailable, kmsg.OffsetCommit: kerr.CoordinatorLoadInProgress,
	} {
		t.Run(key.Name(), func(t *testing.T) {
			c := newCluster(t, 1)
			mend := c.refuse(key, 1, code)
			r := c.newRig(atEnd(), fewRetries(), kgo.MetadataMaxAge(50*time.Millisecond)).start()
			c.awaitCommitted(0)
			c.send(0, "a=slow")
			r.awaitCalls("a=slow")
			_, err := c.admin.CreatePartitions(t.Context(), 1, c.topic)
			require.NoError(t, err)
			r.awaitLog(startWarning)

			c.newClient(kgo.ConsumerGroup(c.group), kgo.ConsumeTopics(c.newTopic("other", 1, nil))) // A rebalance is not held up.
			eventually(t, func(t *assert.CollectT) {
				groups, err := c.admin.DescribeGroups(c.t.Context(), c.group)
				require.NoError(t, err)
				assert.Len(t, groups[c.group].Members, 2)
				assert.Equal(t, "Stable", groups[c.group].State)
			})
			c.send(0, "b=1")
			r.letGo("a")
			r.awaitOutcome(handler.Handled, "a=slow", "b=1")
			c.awaitCommitted(2)
			mend()
			c.awaitCommitted(2, 0)
			assert.Equal(t, []string{"a=slow", "b=1"}, r.calls())
		})
	}
}

func TestStartThatWasFoundIsKeptWhileAnotherIsLookedUp(t *testing.T) {
	c := newCluster(t, 2)
	c.send(0, "a=old")
	c.send(1, "b=old")
	mend := c.refuse(kmsg.ListOffsets, 1, kerr.LeaderNotAvailable)
	r := c.newRig(atEnd(), fewRetries()).start()
	r.awaitLog(startWarning)
	c.send(0, "a=1")
	mend()
	c.awaitCommitted(2, 1)
	assert.Equal(t, []string{"a=1"}, r.calls())
}

func TestShutdownDoesNotWaitForAStart(t *testing.T) {
	for name, protocol := range protocols() {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 1)
			c.refuse(kmsg.ListOffsets, 0, kerr.LeaderNotAvailable)
			r := c.newRig(protocol, atEnd(), fewRetries()).start()
			r.awaitLog(startWarning)
			require.NoError(t, r.stop())
			assert.NotContains(t, r.log.String(), "could not leave")
		})
	}
}

func TestTopicThatIsDeletedDuringAStartIsReadOnceItIsBack(t *testing.T) {
	c := newCluster(t, 1)
	mend := c.refuse(kmsg.ListOffsets, 0, kerr.LeaderNotAvailable)
	r := c.newRig(atEnd(), fewRetries(), kgo.MetadataMaxAge(50*time.Millisecond)).start()
	r.awaitLog(startWarning)
	c.deleteTopic(c.topic)
	mend()
	r.awaitHeartbeats()
	c.newTopic("events", 1, nil)
	c.send(0, "a=1")
	r.awaitCalls("a=1")
}

func TestNothingIsReadUntilTheStartIsCommitted(t *testing.T) {
	c := newCluster(t, 1)
	c.send(0, "a=old")
	mend := c.refuse(kmsg.OffsetCommit, 0, kerr.CoordinatorLoadInProgress)
	r := c.newRig(atEnd(), fewRetries())
	r.cfg.Source.CommitInterval = time.Hour
	r.start().awaitLog("COORDINATOR_LOAD_IN_PROGRESS")
	c.send(0, "a=1")
	r.awaitHeartbeats()
	require.Empty(t, r.calls())
	mend()
	r.awaitCalls("a=1")
	c.assertCommitted(1)
}

func TestStartThatIsRefusedForGoodStopsTheConsumer(t *testing.T) {
	for _, key := range []kmsg.Key{kmsg.ListOffsets, kmsg.OffsetCommit} {
		t.Run(key.Name(), func(t *testing.T) {
			c := newCluster(t, 1)
			c.refuse(key, 0, kerr.TopicAuthorizationFailed)
			r := c.newRig(atEnd()).start()
			await(t, r.Done())
			assert.ErrorIs(t, r.Err(), kerr.TopicAuthorizationFailed)
		})
	}
}

func TestNoPartitionIsReadBeforeItsOwnStartIsCommitted(t *testing.T) {
	c := newCluster(t, 1)
	slow, sound := c.newTopic("slow", 1, nil), c.newTopic("sound", 1, nil)
	mend := c.refuse(kmsg.OffsetCommit, 0, kerr.UnknownTopicOrPartition)
	timeouts := c.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Topic: slow, Err: kerr.RequestTimedOut, Count: -1})
	r := c.newRig(atEnd(), fewRetries())
	r.cfg.Source.Topics = append(r.cfg.Source.Topics, slow, sound)
	r.start().awaitLog(startWarning)
	c.send(0, "a=slow")
	c.produce(records(slow, 0, "b=slow")...)
	c.produce(records(sound, 0, "c=1")...)
	r.awaitFinished("c=1")
	assert.Equal(t, []string{"c=1"}, r.calls())

	timeouts.Remove()
	r.awaitCalls("c=1", "b=slow")
	mend()
	r.awaitCalls("c=1", "b=slow", "a=slow")
	r.abandon()
	assert.Equal(t, []string{"a=slow"}, c.restart(withOptions(atEnd()), 1))
}
