package kafka_test

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/sluice/sluice/handler"
)

func TestRecreatedTopicIsReadFromItsStart(t *testing.T) {
	variants := protocols()
	variants["pattern"] = kgo.ConsumeRegex()
	for name, variant := range variants {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 2)
			r := c.newRig(variant, atEnd()).start()
			c.awaitCommitted(0, 0)
			c.send(0, "a=1", "b=1")
			c.awaitCommitted(2, 0)

			c.deleteTopic()
			c.newTopic("events", 3, nil)
			c.send(0, "c=new")
			c.send(2, "d=new")
			r.awaitCalls("a=1", "b=1", "c=new", "d=new")
			c.awaitCommitted(1, 0, 1)
			assert.NoError(t, r.stop())
			assert.Less(t, strings.Count(r.log.String(), "\n"), 40)
		})
	}
}

func TestDeletedTopicIsAwaitedOnceItsWorkHasFinished(t *testing.T) {
	c := newCluster(t, 1)
	other := c.newTopic("other", 1, nil)
	r := c.newRig()
	r.cfg.Source.Topics = append(r.cfg.Source.Topics, other)
	r.cfg.Handler.Properties.DebounceTime = 10 * time.Millisecond
	c.send(0, "a=slow", "b=1")
	r.start().awaitCalls("a=slow", "b=1")
	c.deleteTopic()
	r.awaitLog("topic was deleted")
	r.letGo("a")
	c.produce(records(other, 0, "c=1")...)
	r.awaitOutcome(handler.Handled, "a=slow", "b=1", "c=1")

	c.newTopic("events", 1, nil)
	c.send(0, "d=new")
	c.awaitCommitted(1)
	assert.ElementsMatch(t, []string{"a=slow", "b=1", "c=1", "d=new"}, r.calls())
}

// Only the member that has the topic's one partition sees its fetches fail.
func TestTopicIsRecreatedUnderSeveralMembers(t *testing.T) {
	variants := protocols()
	variants["by name"] = kgo.MaxVersions(kversion.V3_9_0())
	for name, variant := range variants {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 1)
			other := c.newTopic("other", 1, nil)
			var rigs []*rig
			for range 2 {
				r := c.newRig(variant, atEnd())
				r.cfg.Source.Topics = append(r.cfg.Source.Topics, other)
				rigs = append(rigs, r.start())
				c.awaitCommitted(0)
				eventually(t, func(t *assert.CollectT) { assert.Equal(t, []int64{0}, c.committed(t, other)) })
			}
			awaitCall := func(pair string) {
				eventually(t, func(t *assert.CollectT) { assert.Contains(t, append(rigs[0].calls(), rigs[1].calls()...), pair) })
			}
			c.send(0, "a=1")
			c.awaitCommitted(1)

			c.deleteTopic()
			c.produce(records(other, 0, "b=1")...)
			awaitCall("b=1")
			c.newTopic("events", 1, nil)
			c.send(0, "c=new", "d=new")
			awaitCall("c=new")
			c.awaitCommitted(2)
		})
	}
}

func TestDeletedTopicThatIsStillAssignedHoldsUpNoOther(t *testing.T) {
	c := newCluster(t, 1)
	other := c.newTopic("other", 1, nil)
	r := c.newRig(eager(), atEnd(), kgo.MaxVersions(kversion.V3_9_0()))
	r.cfg.Source.Topics = append(r.cfg.Source.Topics, other)
	c.produce(records(other, 0, "a=old")...)
	held, release := r.network.hold(kmsg.SyncGroup)
	r.start()
	await(t, held)
	c.deleteTopic()
	release()
	eventually(t, func(t *assert.CollectT) { assert.Equal(t, []int64{1}, c.committed(t, other)) })
	r.awaitLog("topic was deleted")
	assert.NotContains(t, r.log.String(), "finding where to start")
}

// Before Kafka 4.2, a commit that was meant for the old topic can land on the new one.
func TestCommitForADeletedTopicIsNotUsedForTheNewOne(t *testing.T) {
	c := newCluster(t, 1)
	fake := c.needFake()
	c.send(0, "a=slow", "b=1")
	r := c.newRig().start()
	old := c.awaitList("AQE")
	c.deleteTopic()
	r.awaitLog("topic was deleted")
	r.letGo("a")
	r.awaitFinished("a=slow", "b=1")
	_, release := r.network.hold(kmsg.JoinGroup)
	fake.ControlKey(int16(kmsg.OffsetFetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		asked := request.(*kmsg.OffsetFetchRequest).Groups[0]
		response := request.ResponseKind().(*kmsg.OffsetFetchResponse)
		response.Groups = []kmsg.OffsetFetchResponseGroup{{Group: c.group, Topics: []kmsg.OffsetFetchResponseGroupTopic{{
			Topic: c.topic, TopicID: asked.Topics[0].TopicID,
			Partitions: []kmsg.OffsetFetchResponseGroupTopicPartition{
				{Offset: old.At, LeaderEpoch: old.LeaderEpoch, Metadata: &old.Metadata},
			},
		}}}}
		return response, nil, true
	})
	c.newTopic("events", 1, nil)
	c.send(0, "c=new", "d=new", "e=new")
	release()
	r.awaitCalls("a=slow", "b=1", "c=new", "d=new", "e=new")
}

func TestFetchErrorsThatPassAreLoggedAndSummarised(t *testing.T) {
	for _, code := range []*kerr.Error{kerr.KafkaStorageError, kerr.UnknownTopicID} {
		t.Run(code.Message, func(t *testing.T) {
			c := newCluster(t, 1)
			c.send(0, "a=1")
			c.needFake().Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: c.topic, Err: code, Count: 20})
			r := c.newRig().start()
			r.awaitCalls("a=1")
			require.NoError(t, r.stop())
			assert.Equal(t, 6, strings.Count(r.log.String(), code.Message))
			assert.Regexp(t, "fetching was disturbed.*"+code.Message+".* count=15\n", r.log.String())
			assert.NotContains(t, r.log.String(), "topic was deleted")
		})
	}
}

type truncatingDecompressor struct{}

func (truncatingDecompressor) Decompress([]byte, kgo.CompressionCodecType) ([]byte, error) {
	return nil, io.ErrUnexpectedEOF
}

func TestBatchThatCanNeverBeReadStopsTheConsumer(t *testing.T) {
	for want, arrange := range map[string]func(*rig){
		"unexpected EOF":          withOptions(kgo.WithDecompressor(truncatingDecompressor{})),
		"MaxDecompressBatchBytes": withOptions(kgo.MaxDecompressBatchBytes(1<<20), kgo.ProducerBatchMaxBytes(1<<19)),
		"CORRUPT_MESSAGE": func(r *rig) {
			r.cluster.needFake().Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: r.cluster.topic, Err: kerr.CorruptMessage, Count: -1})
		},
	} {
		t.Run(want, func(t *testing.T) {
			c := newCluster(t, 1)
			producer := c.newClient(kgo.ProducerBatchMaxBytes(4 << 20))
			require.NoError(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: c.topic, Value: make([]byte, 2<<20)}).FirstErr())
			r := c.newRig()
			arrange(r)
			await(t, r.start().Done())
			assert.ErrorContains(t, r.Err(), want)
			assert.ErrorContains(t, r.Err(), "partition 0")
		})
	}
}
