package kafka_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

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

func encodeInt(n int) (*kgo.Record, error) { return kgo.StringRecord(strconv.Itoa(n)), nil }

func TestProduceKeepsToDemand(t *testing.T) {
	c := newCluster(t, 1)
	var link network
	held, release := link.hold(kmsg.Produce)
	var emitted, written atomic.Int64
	client := c.newClient(link.option(), kgo.MaxBufferedRecords(20), kgo.ProducerLinger(0))
	done := make(chan error)
	go func() {
		done <- kafka.Produce(t.Context(),
			flux.Range(0, 200).Transform(operators.DoOnNext(func(int) { emitted.Add(1) })),
			kafka.Destination[int]{Client: client, Topic: c.topic, Encode: encodeInt, OnWritten: func(int) { written.Add(1) }})
	}()
	await(t, held)
	eventually(t, func(t *assert.CollectT) { assert.EqualValues(t, 21, emitted.Load()) })
	assert.Zero(t, written.Load())
	release()
	require.NoError(t, await(t, done))
	assert.EqualValues(t, 200, written.Load())
	for i, record := range c.read(c.topic, 200) {
		require.Equal(t, strconv.Itoa(i), string(record.Value))
	}
}

func TestProduceErrors(t *testing.T) {
	c := newCluster(t, 1)
	endless := flux.Concat(flux.Just(1), flux.Never[int]())
	good := kafka.Destination[int]{Client: c.client, Topic: c.topic, Encode: encodeInt}
	encoding := func(encode func(int) (*kgo.Record, error)) kafka.Destination[int] {
		return kafka.Destination[int]{Client: c.client, Topic: c.topic, Encode: encode}
	}
	for want, to := range map[string]kafka.Destination[int]{
		"Client must not be nil":    {Encode: encodeInt},
		"Encode must not be nil":    encoding(nil),
		"Encode: broken":            encoding(func(int) (*kgo.Record, error) { return nil, errBroken }),
		"Encode returned no record": encoding(func(int) (*kgo.Record, error) { return nil, nil }),
		"panic: in Encode":          encoding(func(int) (*kgo.Record, error) { panic("in Encode") }),
		"MESSAGE_TOO_LARGE":         encoding(func(int) (*kgo.Record, error) { return kgo.SliceRecord(make([]byte, 2<<20)), nil }),
		"panic: in OnWritten":       {Client: c.client, Topic: c.topic, Encode: encodeInt, OnWritten: func(int) { panic("in OnWritten") }},
	} {
		assert.ErrorContains(t, kafka.Produce(t.Context(), endless, to), want)
	}

	written := 0
	good.OnWritten = func(int) { written++ }
	assert.ErrorIs(t, kafka.Produce(t.Context(), flux.Concat(flux.Just(1, 2), flux.Error[int](errBroken)), good), errBroken)
	assert.Equal(t, 2, written, "writes under way are waited for")
}

func TestProduceReturnsWhenItsContextEnds(t *testing.T) {
	c := newCluster(t, 1)
	var link network
	held, release := link.hold(kmsg.Produce)
	defer release()
	ctx, cancel := context.WithCancelCause(t.Context())
	cause := errors.New("no longer wanted")
	go func() {
		<-held
		cancel(cause)
	}()
	to := kafka.Destination[int]{Client: c.newClient(link.option()), Topic: c.topic, Encode: encodeInt}
	assert.ErrorIs(t, kafka.Produce(ctx, flux.Just(1), to), cause)
}
