package kafka_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func atEnd() kgo.Opt { return kgo.ConsumeStartOffset(kgo.NewOffset().AtEnd()) }

func withOptions(options ...kgo.Opt) func(*rig) {
	return func(r *rig) { r.cfg.Source.Options = append(r.cfg.Source.Options, options...) }
}

func TestQuietPartitionMissesNothingOverARestart(t *testing.T) {
	for name, protocol := range protocols() {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 2)
			c.send(0, "a=old")
			c.send(1, "b=old")
			r := c.newRig(protocol, atEnd())
			r.cfg.Source.CommitInterval = time.Hour
			r.start()
			c.awaitCommitted(1, 1) // At once, so that a crash loses nothing either.
			c.send(0, "a=1")
			r.awaitCalls("a=1")
			require.NoError(t, r.stop())
			c.send(0, "a=2")
			c.send(1, "b=2")
			assert.ElementsMatch(t, []string{"a=2", "b=2"}, c.restart(withOptions(protocol, atEnd()), 3, 2))
		})
	}
}

// A plain client shows what each kind of offset means.
func TestEveryKindOfStartIsCommittedWhereTheClientWouldStart(t *testing.T) {
	base, offset := time.Now().Add(-time.Hour), kgo.NewOffset()
	for name, test := range map[string]struct {
		start kgo.Offset
		want  int64
	}{
		"end":              {offset.AtEnd(), 10},
		"before the end":   {offset.AtEnd().Relative(-3), 7},
		"before the start": {offset.AtEnd().Relative(-30), 2},
		"after the start":  {offset.AtStart().Relative(3), 5},
		"after the end":    {offset.AtStart().Relative(30), 10},
		"exact":            {offset.At(3).Relative(1), 4},
		"exact, deleted":   {offset.At(1), 2},
		"time":             {offset.AfterMilli(base.Add(6 * time.Minute).UnixMilli()), 6},
		"time to come":     {offset.AfterMilli(time.Now().Add(-time.Minute).UnixMilli()), 10},
		"lookback":         {kgo.LookbackOffset(90 * time.Second), 8},
		"no reset":         {kgo.NoResetOffset(), 10},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 1)
			for i := range 10 {
				c.produce(&kgo.Record{Topic: c.topic, Timestamp: base.Add(time.Duration(i) * time.Minute)})
			}
			c.deleteBefore(2)
			r := c.newRig(kgo.ConsumeStartOffset(test.start))
			r.cfg.Handler.Properties.Enable = map[string]bool{"rig": false}
			r.start()
			c.awaitCommitted(test.want)

			if test.want < 10 {
				plain := c.newClient(kgo.ConsumeTopics(c.topic), kgo.ConsumeStartOffset(test.start))
				assert.Equal(t, test.want, plain.PollRecords(t.Context(), 1).Records()[0].Offset)
			}
		})
	}
}

func TestStartAtACommitThatIsMissingStopsTheConsumer(t *testing.T) {
	c := newCluster(t, 1)
	r := c.newRig(kgo.ConsumeStartOffset(kgo.NewOffset().AtCommitted())).start()
	await(t, r.Done())
	assert.ErrorContains(t, r.Err(), "no prior committed offset")
}

type clientCounter struct{ atomic.Int64 }

func (c *clientCounter) OnNewClient(*kgo.Client) { c.Add(1) }

func TestUsersOwnOffsetFunctionsStillRun(t *testing.T) {
	c := newCluster(t, 2)
	c.send(0, "a=0", "b=1")
	c.send(1, "c=0", "d=1")
	var clients clientCounter
	var fetched atomic.Bool
	r := c.newRig(atEnd(), kgo.WithHooks(&clients),
		kgo.OnOffsetsFetched(func(context.Context, *kgo.Client, *kmsg.OffsetFetchResponse) error {
			fetched.Store(true)
			return nil
		}),
		kgo.AdjustFetchOffsetsFn(func(_ context.Context, all map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			assert.True(t, fetched.Load())
			assert.Equal(t, kgo.NewOffset().AtEnd(), all[c.topic][1])
			all[c.topic][1] = kgo.NewOffset().At(1)
			return all, nil
		}),
	).start()
	c.awaitCommitted(2, 2)
	assert.Equal(t, []string{"d=1"}, r.calls())
	assert.EqualValues(t, 1, clients.Load(), "hooks see one client")
}

func TestPartitionMadeAfterTheStartIsReadWhole(t *testing.T) {
	c := newCluster(t, 1)
	c.send(0, "a=old")
	r := c.newRig(atEnd(), kgo.MetadataMaxAge(50*time.Millisecond)).start()
	c.awaitCommitted(1)
	_, release := r.network.hold(kmsg.JoinGroup)
	created, err := c.admin.CreatePartitions(t.Context(), 1, c.topic)
	require.NoError(t, errors.Join(err, created.Error()))
	eventually(t, func(t *assert.CollectT) {
		c.client.ForceMetadataRefresh()
		assert.NoError(t, c.client.ProduceSync(c.t.Context(), records(c.topic, 1, "b=new")...).FirstErr())
	})
	release()
	c.awaitCommitted(1, 1)
	assert.Equal(t, []string{"b=new"}, r.calls())
}

func TestRecordsDeletedPastTheCommitAreLogged(t *testing.T) {
	for name, test := range map[string]struct {
		options []kgo.Opt
		deleted int64
		want    []string
	}{
		"some":             {nil, 4, []string{"k4=", "k5="}},
		"all":              {nil, 6, nil},
		"reset to the end": {[]kgo.Opt{kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd())}, 4, nil},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 1)
			c.send(0, numbered("k", 6, "")...)
			c.store(kadm.Offset{At: 1, LeaderEpoch: -1})
			c.deleteBefore(test.deleted)
			r := c.newRig(test.options...).start()
			c.awaitCommitted(6)
			assert.ElementsMatch(t, test.want, r.calls())
			assert.Contains(t, r.log.String(), fmt.Sprintf("partition=0 first=1 last=%d\n", test.deleted-1))
			assert.Equal(t, 1, strings.Count(r.log.String(), "records were deleted before they were read"))
		})
	}
}

func TestDeletedRecordsStopAConsumerThatMustNotReset(t *testing.T) {
	c := newCluster(t, 1)
	c.send(0, numbered("k", 6, "")...)
	c.store(kadm.Offset{At: 1, LeaderEpoch: -1})
	c.deleteBefore(4)
	r := c.newRig(kgo.ConsumeResetOffset(kgo.NoResetOffset())).start()
	await(t, r.Done())
	assert.ErrorIs(t, r.Err(), kerr.OffsetOutOfRange)
	c.assertCommitted(1)
}

func TestRecordsDeletedUnderARunningConsumerAreLogged(t *testing.T) {
	c := newCluster(t, 1)
	r := c.newRig()
	r.cfg.Source.MaxRecords = 1
	c.send(0, "a=slow", "b=1")
	r.start().awaitCalls("a=slow")
	r.awaitHeartbeats()
	c.send(0, "c=lost", "d=lost", "e=1") // The partition is paused by now.
	c.deleteBefore(4)
	r.awaitHeartbeats()
	r.letGo("a")
	c.awaitCommitted(5)
	assert.Equal(t, []string{"a=slow", "b=1", "e=1"}, r.calls())
	assert.Contains(t, r.log.String(), "partition=0 first=2 last=3\n")
}

func TestPartitionWhoseOffsetCouldNotBeFetchedIsStillRead(t *testing.T) {
	for name, protocol := range protocols() {
		for _, key := range []kmsg.Key{kmsg.OffsetFetch, kmsg.ListOffsets} {
			t.Run(name+"/"+key.Name(), func(t *testing.T) {
				c := newCluster(t, 2)
				c.send(0, "a=1")
				c.send(1, "b=1")
				fault := c.needFake().Fault(kfake.Fault{Keys: []kmsg.Key{key}, Topic: c.topic, Partitions: []int32{1}})
				r := c.newRig(protocol, kgo.ConsumeStartOffset(kgo.NewOffset().AtEnd().Relative(-1))).start()
				r.awaitCalls("a=1", "b=1")
				assert.Equal(t, 1, fault.Hits())
			})
		}
	}
}
