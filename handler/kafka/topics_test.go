package kafka_test

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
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

			c.deleteTopic(c.topic)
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
	c.deleteTopic(c.topic)
	r.awaitLog("fetching was disturbed")
	r.letGo("a")
	c.produce(records(other, 0, "c=1")...)
	r.awaitOutcome(handler.Handled, "a=slow", "b=1", "c=1")

	c.newTopic("events", 1, nil)
	c.send(0, "d=new")
	c.awaitCommitted(1)
	assert.ElementsMatch(t, []string{"a=slow", "b=1", "c=1", "d=new"}, r.calls())
}

func TestShutdownDuringAReplacementMakesNoNewClient(t *testing.T) {
	c := newCluster(t, 1)
	var clients clientCounter
	r := c.newRig(kgo.WithHooks(&clients))
	c.send(0, "a=slow")
	r.start().awaitCalls("a=slow")
	c.recreateTopic(1)
	r.awaitLog("joining the group again")
	stopped := r.stopInBackground()
	eventually(t, func(t *assert.CollectT) { assert.Equal(t, handler.Draining, r.Status().State) })
	r.awaitHeartbeats()
	r.letGo("a")
	assert.NoError(t, await(t, stopped))
	assert.EqualValues(t, 1, clients.Load())
}

// Only the member that has the topic's one partition sees its fetches fail.
func TestTopicIsRecreatedUnderSeveralMembers(t *testing.T) {
	variants := protocols()
	variants["by name"] = byName()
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

			c.deleteTopic(c.topic)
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
	r := c.newRig(eager(), atEnd(), byName())
	r.cfg.Source.Topics = append(r.cfg.Source.Topics, other)
	c.produce(records(other, 0, "a=old")...)
	held, release := r.network.hold(kmsg.SyncGroup)
	r.start()
	await(t, held)
	c.deleteTopic(c.topic)
	release()
	eventually(t, func(t *assert.CollectT) { assert.Equal(t, []int64{1}, c.committed(t, other)) })
	assert.NotContains(t, r.log.String(), "finding where to start")

	c.newTopic("events", 1, nil)
	c.send(0, "b=new")
	r.awaitCalls("b=new")
}

func TestTopicWithNoIDIsReadFromItsStartOnceItIsBack(t *testing.T) {
	c := newCluster(t, 1)
	r := c.newRig(noTopicIDs(), atEnd()).start()
	c.awaitCommitted(0)
	c.send(0, "a=1", "b=1")
	c.awaitCommitted(2)
	assert.Empty(t, c.stored(t).Metadata)
	c.deleteTopic(c.topic)
	r.awaitLog("was deleted")
	c.newTopic("events", 1, nil)
	c.send(0, "c=new", "d=new", "e=new")
	r.awaitCalls("a=1", "b=1", "c=new", "d=new", "e=new")
}

// A consumer with a backlog fetches nothing, so it does not learn that its topic has gone.
func TestCommitForADeletedTopicIsNotUsedForTheNewOne(t *testing.T) {
	old, fresh := numbered("old", 200, "slow"), numbered("new", 100, "1")
	leaveObsoleteCommit := func(t *testing.T) (*cluster, *rig) {
		c := newCluster(t, 1)
		c.send(0, old...)
		r := c.newRig(byName())
		r.cfg.Source.MaxRecords, r.cfg.Source.DrainTimeout = 10, 10*time.Millisecond
		r.start().awaitAccepted(10)
		r.awaitHeartbeats()
		c.recreateTopic(1)
		c.send(0, fresh...)
		r.letGo(old[:50]...)
		c.awaitCommitted(50)
		return c, r
	}
	t.Run("after a restart", func(t *testing.T) {
		c, r := leaveObsoleteCommit(t)
		r.abandon()
		assert.ElementsMatch(t, fresh, c.restart(withOptions(atEnd()), 100))
	})
	t.Run("by a receiver", func(t *testing.T) {
		c, r := leaveObsoleteCommit(t)
		r.abandon()
		first, err := c.newReceiver(c.source()).Flux().BlockFirst(t.Context())
		require.NoError(t, err)
		assert.Equal(t, "new0", string(first.Key))
	})
	t.Run("by the same consumer", func(t *testing.T) {
		_, r := leaveObsoleteCommit(t)
		r.letGo(old[50:]...)
		eventually(t, func(t *assert.CollectT) { assert.Subset(t, r.calls(), fresh) })
	})
	t.Run("unless someone has moved it since", func(t *testing.T) {
		c, r := leaveObsoleteCommit(t)
		r.abandon()
		commit := c.stored(t)
		commit.At = 98
		c.store(commit)
		assert.ElementsMatch(t, fresh[98:], c.restart(nil, 100))
	})
}

func TestStandbyStartsAtTheCommitOfATopicThatWasRecreatedEarlier(t *testing.T) {
	for name, protocol := range protocols() {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 1)
			var rigs []*rig
			for range 3 {
				rigs = append(rigs, c.newRig(protocol).start())
			}
			calls := func() (all []string) {
				for _, r := range rigs {
					all = append(all, r.calls()...)
				}
				return all
			}
			if name != "server-side" { // That kind of group is described by another request.
				eventually(t, func(t *assert.CollectT) { assert.Len(t, c.members(t), 3) })
			}
			c.send(0, "a=old")
			c.awaitCommitted(1)
			c.recreateTopic(1)
			want := []string{"a=old", "b=1", "c=1"}
			c.send(0, want[1:]...)
			c.awaitCommitted(2)

			for i := range 2 {
				owner := slices.IndexFunc(rigs, func(r *rig) bool { return slices.Contains(r.calls(), want[len(want)-1]) })
				require.NoError(t, rigs[owner].stop())
				want = append(want, fmt.Sprint("d=", i))
				c.send(0, want[len(want)-1])
				c.awaitCommitted(int64(3 + i))
			}
			assert.ElementsMatch(t, want, calls())
		})
	}
}

// The group's leader reads nothing here, and still has to learn of the new partitions.
func TestTopicIsRecreatedWithAnotherNumberOfPartitions(t *testing.T) {
	c := newCluster(t, 3)
	first, second := c.newRig(atEnd()).start(), c.newRig(atEnd()).start()
	c.awaitCommitted(0, 0, 0)
	for _, partitions := range []int32{1, 4} {
		c.recreateTopic(partitions)
		pair := fmt.Sprint("k=", partitions)
		c.send(partitions-1, pair)
		eventually(t, func(t *assert.CollectT) { assert.Contains(t, append(first.calls(), second.calls()...), pair) })
	}
}

func TestStaleMetadataMakesNothingBeReadAgain(t *testing.T) {
	unknown := func(c *cluster, key kmsg.Key, count int) *kfake.FaultHandle {
		return c.needFake().Fault(kfake.Fault{Keys: []kmsg.Key{key}, Topic: c.topic, Err: kerr.UnknownTopicOrPartition, Count: count})
	}
	t.Run("while reading", func(t *testing.T) {
		c := newCluster(t, 1)
		r := c.newRig(kgo.MetadataMinAge(200 * time.Millisecond))
		c.send(0, "a=1", "b=slow", "c=1")
		r.start().awaitFinished("a=1", "c=1")
		members := c.members(t)
		lookups := unknown(c, kmsg.Metadata, 2)
		unknown(c, kmsg.Fetch, 1)
		eventually(t, func(t *assert.CollectT) { assert.Equal(t, 2, lookups.Hits()) })
		c.send(0, "d=1")
		r.awaitFinished("a=1", "c=1", "d=1")
		r.letGo("b")
		c.awaitCommitted(4)
		assert.ElementsMatch(t, []string{"a=1", "b=slow", "c=1", "d=1"}, r.calls())
		assert.Equal(t, members, c.members(t))
	})
	for name, committed := range map[string]bool{"at the start": true, "at the start, with no commit": false} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 1)
			c.needFake()
			c.send(0, "a=old")
			if committed {
				c.restart(nil, 1)
			}
			var once sync.Once
			r := c.newRig(atEnd(), kgo.OnOffsetsFetched(func(context.Context, *kgo.Client, *kmsg.OffsetFetchResponse) error {
				once.Do(func() { unknown(c, kmsg.Metadata, 4) })
				return nil
			})).start()
			r.awaitLog("could not be started earlier")
			c.awaitCommitted(1)
			c.send(0, "b=1")
			c.awaitCommitted(2)
			assert.Equal(t, []string{"b=1"}, r.calls())
		})
	}
}

func TestShutdownDoesNotWaitToCommitToADeletedTopic(t *testing.T) {
	c := newCluster(t, 1)
	c.send(0, "a=slow")
	r := c.newRig().start()
	r.awaitCalls("a=slow")
	c.deleteTopic(c.topic)
	r.letGo("a")
	assert.NoError(t, r.stop())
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
			assert.NotContains(t, r.log.String(), "joining the group again")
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
