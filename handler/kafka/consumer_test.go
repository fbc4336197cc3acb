package kafka_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/admin"
	"github.com/sluice/sluice/handler/kafka"
	"github.com/sluice/sluice/handler/metrics"
	"github.com/sluice/sluice/operators"
)

var (
	_ admin.Managed      = (*kafka.Consumer[event])(nil)
	_ metrics.Observable = (*kafka.Consumer[event])(nil)
)

func TestCommitStopsAtUnfinishedWork(t *testing.T) {
	c := newCluster(t, 1)
	c.send(0, "a=0", "b=1", "c=2", "d=3", "e=4", "f=5", "g=slow", "h=7")
	r := c.newRig().start()
	r.awaitOutcome(handler.Handled, "a=0", "b=1", "c=2", "d=3", "e=4", "f=5", "h=7")
	r.awaitHeartbeats()
	c.awaitCommitted(6)
	r.letGo("g")
	c.awaitCommitted(8)
}

func TestOffsetsWithGaps(t *testing.T) {
	c := newCluster(t, 1)
	producer := c.newClient(kgo.TransactionalID(c.group))
	for _, pair := range []string{"a=slow", "b=aborted", "c=slow"} { // Each is followed by a marker.
		require.NoError(t, producer.BeginTransaction())
		require.NoError(t, producer.ProduceSync(t.Context(), records(c.topic, 0, pair)...).FirstErr())
		require.NoError(t, producer.EndTransaction(t.Context(), pair != "b=aborted"))
	}
	r := c.newRig().start()
	r.awaitCalls("a=slow", "c=slow")
	c.awaitCommitted(0)
	r.letGo("a")
	c.awaitCommitted(4)
	r.letGo("c")
	c.awaitCommitted(6)
}

func TestAbortedRecordSupersedesNothing(t *testing.T) {
	write := func(t *testing.T) *cluster {
		c := newCluster(t, 1)
		producer := c.newClient(kgo.TransactionalID(c.group))
		for _, pair := range []string{"k=committed", "k=aborted", "last=1"} {
			require.NoError(t, producer.BeginTransaction())
			require.NoError(t, producer.ProduceSync(t.Context(), records(c.topic, 0, pair)...).FirstErr())
			require.NoError(t, producer.EndTransaction(t.Context(), pair != "k=aborted"))
		}
		return c
	}
	for want, options := range map[string][]kgo.Opt{"k=committed": nil, "k=aborted": {kgo.FetchIsolationLevel(kgo.ReadUncommitted())}} {
		t.Run(want, func(t *testing.T) {
			r := write(t).newRig(options...)
			r.cfg.Handler.Properties.DebounceTime = time.Hour
			r.start().awaitAccepted(int64(2 + len(options)))
			require.NoError(t, r.stop())
			assert.ElementsMatch(t, []string{want, "last=1"}, r.calls())
		})
	}
	t.Run("receiver", func(t *testing.T) {
		c := write(t)
		got, err := c.newReceiver(c.source()).Flux().Transform(operators.Take[kafka.Record](2)).Collect(t.Context())
		require.NoError(t, err)
		assert.Equal(t, "last", string(got[1].Key))
	})
}

func TestSupersededRecordSettlesWithItsReplacement(t *testing.T) {
	c := newCluster(t, 1)
	r := c.newRig()
	r.cfg.Handler.Properties.DebounceTime = time.Hour
	r.cfg.Decode = func(record *kgo.Record) (event, error) {
		if string(record.Key) == "noise" {
			return event{}, fmt.Errorf("not ours: %w", kafka.ErrIgnore)
		}
		return decode(record)
	}
	c.send(0, "noise=", "k=1", "noise=", "k=2", "k=slow")
	r.start().awaitOutcome(handler.Superseded, "k=1 by k=2", "k=2 by k=slow")
	stopped := r.stopInBackground()
	r.awaitCalls("k=slow")
	r.awaitHeartbeats()
	c.awaitCommitted(1)
	r.letGo("k")
	require.NoError(t, await(t, stopped))
	c.assertCommitted(5)
}

func TestKeyThatNeverGoesQuietIsStillCommitted(t *testing.T) {
	c := newCluster(t, 1)
	r := c.newRig()
	r.cfg.Handler.Properties.DebounceTime = 100 * time.Millisecond
	r.start()
	eventually(t, func(t *assert.CollectT) {
		c.send(0, "k=again")
		offsets := c.committed(t, c.topic)
		assert.True(t, len(offsets) == 1 && offsets[0] > 0)
	})
	assert.Zero(t, r.cfg.Handler.Properties.MaxWait, "the user's properties are not changed")
}

func TestKeysOfOnePartitionRunAtOnceAndEachInOrder(t *testing.T) {
	c := newCluster(t, 1)
	r := c.newRig()
	r.cfg.Handler.DebounceKey = func(e event) string { return e.value }
	c.send(0, "a=slow", "b=slow", "c=slow")
	r.start().awaitCalls("a=slow", "b=slow", "c=slow")
	c.send(0, "a=1", "a=2", "a=3", "d=1")
	r.awaitOutcome(handler.Handled, "d=1")
	assert.Len(t, r.calls(), 4)
	r.letGo("a", "b", "c")
	c.awaitCommitted(7)
	assert.Equal(t, []string{"d=1", "a=1", "a=2", "a=3"}, r.calls()[3:])
}

func TestSeveralTopicsTombstonesAndRecordsWithNoKey(t *testing.T) {
	c := newCluster(t, 2)
	other := c.newTopic("other", 1, nil)
	r := c.newRig()
	r.cfg.Source.Topics = []string{c.topic, other}
	r.cfg.Decode = func(record *kgo.Record) (event, error) {
		switch {
		case record.Value == nil:
			return event{string(record.Key), "deleted"}, nil
		case record.Key == nil:
			return event{fmt.Sprint("#", record.Offset), string(record.Value)}, nil
		}
		return decode(record)
	}
	c.send(0, "a=slow")
	c.produce(
		&kgo.Record{Topic: c.topic, Partition: 1, Key: []byte("b")},
		&kgo.Record{Topic: other, Value: []byte("x")},
		&kgo.Record{Topic: other, Value: []byte("y")},
	)
	r.start().awaitOutcome(handler.Handled, "b=deleted", "#0=x", "#1=y")
	c.awaitCommitted(0, 1)
	r.letGo("a")
	require.NoError(t, r.stop())
	c.assertCommitted(1, 1)
	assert.Equal(t, []int64{2}, c.committed(t, other))
}

func TestShutdownFlushesCommitsAndLeaves(t *testing.T) {
	c := newCluster(t, 2)
	r := c.newRig()
	r.cfg.Handler.Properties.DebounceTime, r.cfg.Source.CommitInterval = time.Hour, time.Hour
	r.cfg.Handler.Properties.MaxPending = 1 // It must not hold records back from the flush.
	c.send(0, "a=1", "b=slow")
	c.send(1, "c=1")
	r.start().awaitAccepted(3)
	stopped := r.stopInBackground()
	r.awaitCalls("a=1", "b=slow", "c=1")
	c.send(1, "d=late")
	r.awaitHeartbeats()
	assert.Empty(t, stopped)
	r.letGo("b")
	require.NoError(t, await(t, stopped))
	assert.ElementsMatch(t, []string{"a=1", "b=slow", "c=1"}, r.had(handler.Handled))
	c.assertCommitted(2, 1)
	assert.Empty(t, c.members(t))
	assert.NoError(t, r.stop(), "a second time")
	assert.NoError(t, r.Err())
}

func TestAbandonedRecordIsReadAgain(t *testing.T) {
	c := newCluster(t, 1)
	c.send(0, "a=1", "b=slow", "c=deaf", "d=1")
	first := c.newRig().start()
	first.awaitCalls("a=1", "b=slow", "c=deaf", "d=1")
	first.awaitFinished("a=1", "d=1")
	first.abandon()
	first.awaitOutcome(handler.Abandoned, "b=slow")
	c.assertCommitted(1)

	second := c.newRig()
	second.letGo("b", "c")
	second.start()
	c.awaitCommitted(4)
	assert.ElementsMatch(t, []string{"b=slow", "c=deaf"}, second.calls())
}

func TestBrokerOutage(t *testing.T) {
	c := newCluster(t, 1)
	r := c.newRig(kgo.RequestRetries(2)).withDeadLetters(nil)
	c.send(0, "a=1", "b=slow")
	r.start().awaitCalls("a=1", "b=slow")
	c.awaitCommitted(1)

	r.network.setDown(true)
	r.letGo("b")
	c.send(0, "c=1", "d=garbled", "e=1")
	r.awaitLog("the network is down")
	r.awaitLog("fetching was disturbed") // The outage has outlasted the session.
	c.assertCommitted(1)

	r.network.setDown(false)
	c.awaitCommitted(5)
	assert.Subset(t, r.had(handler.Handled), []string{"a=1", "b=slow", "c=1", "e=1"})
	assert.Equal(t, "d", string(c.read(r.cfg.DeadLetterTopic, 1)[0].Key))
	assert.NoError(t, r.stop())
}

func TestShutdownInAnOutageKeepsToItsContext(t *testing.T) {
	c := newCluster(t, 1)
	r := c.newRig().withDeadLetters(nil)
	held, _ := r.network.hold(kmsg.Produce)
	c.send(0, "a=broken")
	r.start()
	await(t, held)
	c.awaitCommitted(0)
	r.network.setDown(true)
	began := time.Now()
	r.abandon()
	assert.Less(t, time.Since(began), 15*time.Second)
	c.assertCommitted(0)
}

func TestHooksStatsAndContext(t *testing.T) {
	type key struct{}
	c := newCluster(t, 1)
	r := c.newRig()
	var attempts atomic.Int64
	r.cfg.OnFailure = kafka.Skip
	r.cfg.Handler.LogIdentifier = func(e event) string { return strings.ToUpper(e.key) + "!" }
	r.cfg.Handler.OnOutcome = func(ctx context.Context, result handler.Result[event]) {
		assert.Equal(t, "value", ctx.Value(key{}))
		r.onOutcome(ctx, result)
		panic("in the hook")
	}
	ctx, cancel := context.WithCancel(context.WithValue(t.Context(), key{}, "value"))
	consumer, err := kafka.NewConsumer(ctx, r.cfg)
	require.NoError(t, err)
	r.Consumer = consumer
	cancel()
	defer r.Observe(func(attempt handler.Attempt) {
		assert.Greater(t, attempt.Lag, time.Hour-time.Minute, "it is counted from the record's timestamp")
		attempts.Add(1)
	})()

	all := records(c.topic, 0, "a=1", "b=broken", "c=garbled")
	for _, record := range all {
		record.Timestamp = time.Now().Add(-time.Hour)
	}
	c.produce(all...)
	c.awaitCommitted(3)
	require.NoError(t, r.stop())
	assert.Equal(t, "rig", r.Name())
	assert.Equal(t, handler.Stats{Accepted: 2, Handled: 1, Failed: 1, Refused: 1, Retries: 1, Enabled: true}, r.Stats())
	assert.EqualValues(t, 3, attempts.Load())
	assert.Equal(t, []string{"b=broken"}, r.had(handler.Failed))
	assert.Contains(t, r.log.String(), "event=B!")
	assert.Equal(t, 2, strings.Count(r.log.String(), "skipped record"))
}
