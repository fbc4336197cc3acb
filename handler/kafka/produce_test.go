package kafka_test

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler/kafka"
	"github.com/sluice/sluice/operators"
)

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

func TestCancellingOneProduceDoesNotFailAnother(t *testing.T) {
	c := newCluster(t, 1)
	var link network
	client := c.newClient(link.option(), kgo.MaxBufferedRecords(2), kgo.ProducerLinger(0))
	link.setDown(true) // Nothing has been sent, so the client would obey a cancel.
	produce := func(ctx context.Context, n, buffered int) <-chan error {
		done, encoded := make(chan error, 1), make(chan struct{})
		go func() {
			done <- kafka.Produce(ctx, flux.Just(n), kafka.Destination[int]{
				Client: client,
				Topic:  c.topic,
				Encode: func(n int) (*kgo.Record, error) {
					defer close(encoded)
					return &kgo.Record{Value: []byte(strconv.Itoa(n)), Context: ctx}, nil
				},
			})
		}()
		await(t, encoded)
		eventually(t, func(t *assert.CollectT) { assert.EqualValues(t, buffered, client.BufferedProduceRecords()) })
		return done
	}
	ctx, cancel := context.WithCancel(t.Context())
	first, other := produce(ctx, 1, 1), produce(t.Context(), 2, 2)
	blocked := produce(ctx, 3, 3) // The client counts a record that waits for room.
	cancel()
	assert.ErrorIs(t, await(t, first), context.Canceled)
	assert.ErrorIs(t, await(t, blocked), context.Canceled)
	link.setDown(false)
	require.NoError(t, await(t, other))
	assert.Equal(t, "2", string(c.read(c.topic, 2)[1].Value))
}

func TestProduceRefusesAClientThatWouldMislead(t *testing.T) {
	c := newCluster(t, 1)
	produce := func(to kafka.Destination[int]) error { return kafka.Produce(t.Context(), flux.Just(1), to) }

	to := kafka.Destination[int]{Topic: c.topic, Encode: encodeInt}
	to.Client = c.newClient(kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite())
	assert.NoError(t, produce(to))
	to.OnWritten = func(int) { assert.Fail(t, "nothing was acknowledged") }
	assert.ErrorContains(t, produce(to), "OnWritten needs acknowledged writes, but Destination.Client has kgo.NoAck")

	to = kafka.Destination[int]{Topic: c.topic, Encode: encodeInt}
	to.Client = c.newClient(kgo.DefaultProduceTopic(c.topic), kgo.DefaultProduceTopicAlways())
	assert.NoError(t, produce(to))
	to.Topic = "other"
	assert.ErrorContains(t, produce(to), `topic "other" would get nothing`)
	to.Topic, to.Encode = "", func(int) (*kgo.Record, error) { return &kgo.Record{Topic: "own"}, nil }
	assert.ErrorContains(t, produce(to), `topic "own" would get nothing`)
}
