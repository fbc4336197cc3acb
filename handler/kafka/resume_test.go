package kafka_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"hash/crc32"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/handler"
)

// leaveFirstUnfinished has a consumer stop with a=slow unfinished, and pairs finished.
func leaveFirstUnfinished(c *cluster, pairs ...string) {
	c.send(0, append([]string{"a=slow"}, pairs...)...)
	r := c.newRig().start()
	r.awaitFinished(pairs...)
	r.abandon()
	c.assertCommitted(0)
}

func TestFinishedRecordsAreNotHandledAgain(t *testing.T) {
	c := newCluster(t, 1)
	leaveFirstUnfinished(c, numbered("k", 999, "")...)
	assert.Regexp(t, `^sluice 2 \S{22} 0 0 1000 0 AecH [0-9a-f]{8}$`, c.stored(t).Metadata)
	c.send(0, "b=new")
	assert.ElementsMatch(t, []string{"a=slow", "b=new"}, c.restart(nil, 1001))
	topics, err := c.admin.ListTopics(t.Context(), c.topic)
	require.NoError(t, err)
	id := topics[c.topic].ID
	assert.Equal(t, withChecksum("sluice 2 "+base64.RawURLEncoding.EncodeToString(id[:])+" 1001 0"), c.stored(t).Metadata)
}

func withChecksum(text string) string {
	return fmt.Sprintf("%s %08x", text, crc32.ChecksumIEEE([]byte(text)))
}

func TestCommitsOfEarlierReleasesResume(t *testing.T) {
	for metadata, want := range map[string][]string{
		"kgo-6f1c2a9e-0d3b-4c55-9a41-7be0c1d2e3f4": {"k1=", "k2=", "k3=", "k4="},
		"sluice 1 1 0 4 0 AQI 4325a05e":            {"k1=", "k4="},
	} {
		t.Run(metadata, func(t *testing.T) {
			c := newCluster(t, 1)
			c.send(0, numbered("k", 5, "")...)
			c.store(kadm.Offset{At: 1, LeaderEpoch: 0, Metadata: metadata})
			assert.ElementsMatch(t, want, c.restart(withOptions(atEnd()), 5))
		})
	}
}

func TestListsOfManyPartitionsAllHold(t *testing.T) {
	const partitions = 100
	c := newCluster(t, partitions)
	var commits kadm.Offsets
	var all []*kgo.Record
	for p := range int32(partitions) {
		all = append(all, records(c.topic, p, numbered("k", 4, "")...)...)
		commits.Add(kadm.Offset{Topic: c.topic, Partition: p, At: 1, Metadata: "sluice 1 1 0 4 0 AQI 4325a05e"})
	}
	c.produce(all...)
	eventually(t, func(t *assert.CollectT) { assert.NoError(t, c.admin.CommitAllOffsets(c.t.Context(), c.group, commits)) })
	calls := c.restart(nil, slices.Repeat([]int64{4}, partitions)...)
	assert.Equal(t, slices.Repeat([]string{"k1="}, partitions), calls)
}

func TestBrokerWithNoTopicIDsGetsVersion1(t *testing.T) {
	c := newCluster(t, 1)
	c.send(0, "a=slow", "b=1")
	r := c.newRig(noTopicIDs()).start()
	assert.Equal(t, withChecksum("sluice 1 0 0 2 0 AQE"), c.awaitList("AQE").Metadata)
	r.abandon()
	assert.Equal(t, []string{"a=slow"}, c.restart(withOptions(noTopicIDs()), 2))
}

func TestListOutlivesAnOwnerThatDidNotReadToItsEnd(t *testing.T) {
	c := newCluster(t, 1)
	c.send(0, "a=slow", "b=1", "c=slow", "d=1", "e=slow", "f=1")
	first := c.newRig().start()
	first.awaitFinished("b=1", "d=1", "f=1")
	first.abandon()

	second := c.newRig()
	second.cfg.Source.MaxRecords = 1
	second.letGo("a")
	second.start().awaitCalls("a=slow", "c=slow")
	second.abandon()
	c.assertCommitted(2)
	assert.ElementsMatch(t, []string{"c=slow", "e=slow"}, c.restart(nil, 6))
}

func TestFinishedRecordsAreNotHandledAgainAfterARebalance(t *testing.T) {
	c := newCluster(t, 1)
	r := c.newRig(eager())
	r.cfg.Source.DrainTimeout, r.cfg.Source.CommitInterval = 10*time.Millisecond, time.Hour
	c.send(0, "a=slow", "b=1")
	r.start().awaitFinished("b=1")
	c.rebalance()
	r.awaitOutcome(handler.Abandoned, "a=slow")
	c.send(0, "c=1")
	r.awaitCalls("a=slow", "b=1", "a=slow", "c=1")
}

func TestSupersededRecordIsHandledIfItsReplacementIsAborted(t *testing.T) {
	c := newCluster(t, 1)
	c.send(0, "a=slow", "k=1", "b=1")
	producer := c.newClient(kgo.TransactionalID(c.group))
	require.NoError(t, producer.BeginTransaction())
	require.NoError(t, producer.ProduceSync(t.Context(), records(c.topic, 0, "k=slow")...).FirstErr())
	c.send(0, "c=1")
	r := c.newRig(kgo.FetchIsolationLevel(kgo.ReadUncommitted()))
	r.cfg.Handler.Properties.DebounceTime = time.Hour
	r.start().awaitOutcome(handler.Superseded, "k=1 by k=slow")
	r.awaitAccepted(5)
	r.stopInBackground()
	r.awaitFinished("b=1", "c=1")
	r.abandon()
	require.NoError(t, producer.EndTransaction(t.Context(), kgo.TryAbort))
	assert.ElementsMatch(t, []string{"a=slow", "k=1"}, c.restart(nil, 6))
}

func TestKeyEndsAtItsLastEventThoughAnOlderOneIsReadAgain(t *testing.T) {
	inOrder := func(r *rig) {
		r.cfg.Handler.DebounceKey = func(e event) string { return e.value }
		r.cfg.Source.MaxRecords = 1
		r.cfg.Decode = func(r *kgo.Record) (event, error) { return event{string(r.Key), string(r.Value)}, nil }
	}
	for value, want := range map[string][]string{
		"broken":  {"k=broken", "k=last"},
		"garbled": {"k=garbled", "k=last", "other=1"}, // It might have had any key.
	} {
		t.Run(value, func(t *testing.T) {
			c := newCluster(t, 1)
			r := c.newRig().withDeadLetters(nil)
			held, _ := r.network.hold(kmsg.Produce)
			c.send(0, "a=slow", "b=1", "k="+value)
			r.start()
			await(t, held)
			c.send(0, "k=last", "other=1")
			r.awaitFinished("b=1", "k=last", "other=1")
			r.abandon()
			assert.Equal(t, append([]string{"a=slow"}, want...), c.restart(inOrder, 5))
		})
	}
}

func TestMetadataThatDoesNotBelongIsIgnored(t *testing.T) {
	for name, spoil := range map[string]func(*kadm.Offset){
		"a member's ID, as released": func(o *kadm.Offset) { o.Metadata = "kgo-6f1c2a9e-0d3b-4c55-9a41-7be0c1d2e3f4" },
		"none":                       func(o *kadm.Offset) { o.Metadata = "" },
		"damaged":                    func(o *kadm.Offset) { o.Metadata = strings.Replace(o.Metadata, " AQI ", " AQE ", 1) },
		"cut short":                  func(o *kadm.Offset) { o.Metadata = o.Metadata[:len(o.Metadata)-1] },
		"a later version":            func(o *kadm.Offset) { o.Metadata = withChecksum("sluice 3" + o.Metadata[8:len(o.Metadata)-9]) },
		"another epoch":              func(o *kadm.Offset) { o.LeaderEpoch = -1 },
		"another offset":             func(o *kadm.Offset) { o.At = 1 },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 1)
			leaveFirstUnfinished(c, "b=1", "c=1")
			commit := c.stored(t)
			spoil(&commit)
			c.store(commit)
			assert.ElementsMatch(t, []string{"a=slow", "b=1", "c=1"}[commit.At:], c.restart(nil, 3))
		})
	}
}

func TestListIsIgnoredWhenTheUserMovesTheOffset(t *testing.T) {
	c := newCluster(t, 1)
	leaveFirstUnfinished(c, "b=1", "c=1")
	move := kgo.AdjustFetchOffsetsFn(func(context.Context, map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
		return map[string]map[int32]kgo.Offset{c.topic: {0: kgo.NewOffset().At(1)}}, nil
	})
	assert.ElementsMatch(t, []string{"b=1", "c=1"}, c.restart(withOptions(move), 3))
}

func TestListIsIgnoredIfTheBrokerLostWhatItsWriterHadRead(t *testing.T) {
	c := newCluster(t, 1)
	leaveFirstUnfinished(c, "b=1", "c=1")
	commit := c.stored(t)
	commit.Metadata = withChecksum("sluice 1 0 0 9 0 AQI") // Its writer had read to offset 9.
	c.store(commit)
	var r *rig
	assert.ElementsMatch(t, []string{"a=slow", "b=1", "c=1"}, c.restart(func(next *rig) { r = next }, 3))
	assert.Contains(t, r.log.String(), "did not confirm")
}

func TestListHoldsOverAChangeOfLeader(t *testing.T) {
	c := newCluster(t, 1)
	fake := c.needFake()
	leaveFirstUnfinished(c, "b=1")
	fake.ShufflePartitionLeaders()
	c.send(0, "c=1")
	assert.ElementsMatch(t, []string{"a=slow", "c=1"}, c.restart(nil, 3))
}

// alternate leaves every second record of 2n unfinished, which makes the longest list.
func alternate(c *cluster, n int) *rig {
	var pairs []string
	for i := range n {
		pairs = append(pairs, fmt.Sprintf("s%d=broken", i), fmt.Sprintf("k%d=1", i))
	}
	c.send(0, pairs...)
	r := c.newRig()
	r.cfg.Handler.Properties.Backoff, r.cfg.Handler.Logger = time.Hour, slog.New(slog.DiscardHandler)
	r.cfg.Source.Logger = r.log.logger()
	r.start()
	eventually(c.t, func(t *assert.CollectT) { assert.EqualValues(t, n, r.Stats().Handled) })
	r.awaitHeartbeats()
	return r
}

func TestLongListIsCutToFit(t *testing.T) {
	const n = 1600
	c := newCluster(t, 1)
	r := alternate(c, n)
	r.abandon()
	assert.NotContains(t, r.log.String(), "refused")
	metadata := c.stored(t).Metadata
	assert.InDelta(t, 4094, len(metadata), 2)
	assert.Regexp(t, `^[ -~]*$`, metadata)
	calls := c.restart(nil, 2*n)
	assert.Subset(t, calls, append(numbered("s", n, "broken"), "k1599=1"))
	assert.Less(t, len(calls), n+100)
}

func TestOffsetIsCommittedWithoutAListThatIsRefused(t *testing.T) {
	for _, code := range []*kerr.Error{kerr.OffsetMetadataTooLarge, kerr.InvalidCommitOffsetSize} {
		t.Run(code.Message, func(t *testing.T) {
			c := newCluster(t, 1)
			refuseOver := func(limit int) {
				c.needFake().Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: code, Count: -1, When: func(r kmsg.Request) bool {
					return len(*r.(*kmsg.OffsetCommitRequest).Topics[0].Partitions[0].Metadata) > limit
				}})
			}
			refuseOver(100)
			r := alternate(c, 200)
			eventually(t, func(t *assert.CollectT) { assert.Greater(t, len(c.stored(t).Metadata), 60, "a shorter list is found") })
			r.awaitLog("refused a list of finished records")
			r.abandon()

			refuseOver(0)
			last := c.newRig()
			last.cfg.Source.CommitInterval = time.Hour
			last.cfg.Handler.Handle = func(ctx context.Context, e event) error {
				if e.key == "s100" {
					<-ctx.Done()
				}
				return ctx.Err()
			}
			last.start()
			eventually(t, func(t *assert.CollectT) { assert.Contains(t, last.had(handler.Handled), "k199=1") })
			eventually(t, func(t *assert.CollectT) { assert.EqualValues(t, 1, last.Stats().Pending) })
			last.awaitHeartbeats()
			last.abandon()
			assert.NoError(t, last.Err())
			c.assertCommitted(200)
		})
	}
}
