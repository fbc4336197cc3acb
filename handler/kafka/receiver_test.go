package kafka_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler/kafka"
	"github.com/sluice/sluice/operators"
)

func (c *cluster) newReceiver(source kafka.Source) *kafka.Receiver {
	source.Logger = new(logBuffer).logger()
	receiver, err := kafka.NewReceiver(c.t.Context(), source)
	require.NoError(c.t, err)
	c.t.Cleanup(func() { _ = receiver.Shutdown(c.t.Context()) })
	return receiver
}

func take(t *testing.T, ch <-chan kafka.Record, n int) (taken []kafka.Record) {
	for range n {
		taken = append(taken, await(t, ch))
	}
	return taken
}

func TestReceiverCommitsWhatIsAcknowledged(t *testing.T) {
	c := newCluster(t, 1)
	c.send(0, numbered("k", 6, "")...)
	source := c.source()
	source.MaxRecords = 4
	receiver := c.newReceiver(source)
	ch, wait := receiver.Flux().Chan(t.Context())
	got := take(t, ch, 4)
	got[3].Ack()
	got[3].Ack()
	got = append(got, await(t, ch))
	c.awaitCommitted(0)
	assert.Never(t, func() bool {
		select {
		case <-ch:
			return true
		default:
			return false
		}
	}, 100*time.Millisecond, 5*time.Millisecond, "a second Ack makes no room")
	got[0].Ack()
	got[1].Ack()
	got = append(got, await(t, ch))
	c.awaitCommitted(2)
	_, err := receiver.Flux().Collect(t.Context())
	assert.ErrorContains(t, err, "only one subscription")

	stopped := make(chan error)
	go func() { stopped <- receiver.Shutdown(t.Context()) }()
	require.NoError(t, wait(), "it completes before the last acknowledgements")
	for i, record := range got {
		assert.EqualValues(t, i, record.Offset)
		record.Ack()
	}
	require.NoError(t, await(t, stopped))
	c.assertCommitted(6)
	assert.Empty(t, c.members(t))
}

func TestReceiverAfterACancel(t *testing.T) {
	c := newCluster(t, 1)
	c.send(0, numbered("k", 10, "")...)
	receiver := c.newReceiver(c.source())
	got, err := receiver.Flux().Transform(operators.Take[kafka.Record](3)).Collect(t.Context())
	require.NoError(t, err)
	got[0].Ack()
	got[2].Ack()
	began := time.Now()
	require.NoError(t, receiver.Shutdown(t.Context()))
	assert.Less(t, time.Since(began), patience/2)
	c.assertCommitted(1)
}

func TestLateAckChangesNothing(t *testing.T) {
	c := newCluster(t, 1)
	c.send(0, "a=1", "b=1")
	source := c.source(eager())
	source.DrainTimeout = 10 * time.Millisecond
	receiver := c.newReceiver(source)
	ch, wait := receiver.Flux().Chan(t.Context())
	old := take(t, ch, 2)
	c.rebalance()
	again := take(t, ch, 2)
	old[0].Ack()
	old[1].Ack()
	again[0].Ack()
	require.NoError(t, receiver.Shutdown(t.Context()))
	require.NoError(t, wait())
	c.assertCommitted(1)
}

func TestReceiverFailsWithTheClient(t *testing.T) {
	c := newCluster(t, 1)
	_, err := c.newReceiver(c.source(kgo.SessionTimeout(100 * time.Millisecond))).Flux().Collect(t.Context())
	assert.ErrorIs(t, err, kerr.InvalidSessionTimeout)
}

func TestReceiveTransformAndProduce(t *testing.T) {
	c := newCluster(t, 1)
	c.send(0, "a=x", "b=y", "c=z")
	receiver, client, topic := c.newReceiver(c.source()), c.newClient(), c.newTopic("upper", 1, nil)
	ctx, copied := t.Context(), make(chan error)
	go func() {
		err := kafka.Produce(ctx, receiver.Flux(), kafka.Destination[kafka.Record]{
			Client: client,
			Topic:  topic,
			Encode: func(r kafka.Record) (*kgo.Record, error) {
				return kgo.KeyStringRecord(string(r.Key), strings.ToUpper(string(r.Value))), nil
			},
			OnWritten: kafka.Record.Ack,
		})
		copied <- err
	}()
	c.awaitCommitted(3)
	require.NoError(t, receiver.Shutdown(ctx))
	require.NoError(t, await(t, copied))
	for i, record := range c.read(topic, 3) {
		assert.Equal(t, "XYZ"[i:i+1], string(record.Value))
	}
}

func TestReceiverUnderRetryReadsWhatWasNotAcknowledged(t *testing.T) {
	c := newCluster(t, 1)
	c.send(0, "a=1", "b=broken", "c=1")
	receiver := c.newReceiver(c.source())
	var seen []string
	process := func(failures int) flux.Flux[string] {
		return flux.Pipe2(receiver.Flux(),
			operators.TryMap(func(r kafka.Record) (string, error) {
				if seen = append(seen, string(r.Key)); string(r.Value) == "broken" && failures > 0 {
					failures--
					return "", errBroken
				}
				r.Ack()
				return string(r.Key), nil
			}),
			operators.RetryWhen[string](operators.Backoff(2, time.Millisecond)),
		)
	}
	began := time.Now()
	_, err := process(3).Collect(t.Context())
	assert.ErrorIs(t, err, errBroken, "the real error comes through")
	got, err := process(1).Transform(operators.Take[string](2)).Collect(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"b", "c"}, got)
	assert.Equal(t, []string{"a", "b", "b", "b", "b", "b", "c"}, seen)
	assert.Less(t, time.Since(began), patience/2, "it does not wait for DrainTimeout")

	require.NoError(t, receiver.Shutdown(t.Context()))
	c.assertCommitted(3)
	c.send(0, "d=1")
	late, err := receiver.Flux().Collect(t.Context())
	assert.NoError(t, err)
	assert.Empty(t, late)
	assert.Empty(t, c.members(t))
}

func TestReceiverThatCannotJoinAgainSaysWhy(t *testing.T) {
	c := newCluster(t, 1)
	c.send(0, "a=1")
	var link network
	receiver := c.newReceiver(c.source(link.option()))
	_, err := receiver.Flux().BlockFirst(t.Context())
	require.NoError(t, err)
	link.refuseNew(true)
	_, err = receiver.Flux().BlockFirst(t.Context())
	assert.ErrorContains(t, err, "no broker answered")
	link.refuseNew(false)
	record, err := receiver.Flux().BlockFirst(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "a", string(record.Key))
}

func TestReceiverReadsEverythingFromItsCommit(t *testing.T) {
	c := newCluster(t, 1)
	leaveFirstUnfinished(c, "b=1")
	got, err := c.newReceiver(c.source()).Flux().Transform(operators.Take[kafka.Record](2)).Collect(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "b", string(got[1].Key))
	eventually(t, func(t *assert.CollectT) {
		assert.Regexp(t, `^sluice 2 \S+ 0 0 \S+$`, c.stored(t).Metadata, "the list no longer holds")
	})
}

type recordPool struct{ returned atomic.Int64 }

func (*recordPool) GetRecords(n int) []kgo.Record { return make([]kgo.Record, n) }

func (p *recordPool) PutRecords([]kgo.Record) { p.returned.Add(1) }

func TestPooledRecordsCanBeRecycled(t *testing.T) {
	c := newCluster(t, 1)
	c.send(0, "a=1")
	var pool recordPool
	record, err := c.newReceiver(c.source(kgo.WithPools(&pool))).Flux().BlockFirst(t.Context())
	require.NoError(t, err)
	record.Recycle()
	assert.EqualValues(t, 1, pool.returned.Load())
}
