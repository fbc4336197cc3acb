package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/flux"
)

// A Destination says where and how [Produce] writes values of type T. Client and
// Encode are required.
type Destination[T any] struct {
	// Client stays the caller's to close.
	Client *kgo.Client
	// Topic is for records that name none. If empty, it is the client's default.
	Topic string
	// Encode makes a new record of a value.
	Encode func(T) (*kgo.Record, error)
	// OnWritten, if set, is called with each value that the broker has acknowledged:
	// the place to Ack the record that it came from. It must be quick, and must not
	// use the Client. A client with kgo.NoAck is refused, as it gets no acknowledgements.
	OnWritten func(T)
}

// Produce writes values, in order within each partition, and returns once the broker
// has acknowledged them all.
//
// Demand: values are requested only while the client has room, so its
// MaxBufferedRecords and MaxBufferedBytes are the limits.
//
// Termination: the first error from values, Encode or a write ends the subscription,
// and is returned once the writes under way are over. If ctx ends, Produce does not
// wait for them. They go on in the client, since cancelling one would also
// fail those that other callers have made to its partition.
//
// Reactor: reactor-kafka's KafkaSender.send.
func Produce[T any](ctx context.Context, values flux.Flux[T], to Destination[T]) error {
	if err := to.validate(); err != nil {
		return fmt.Errorf("kafka: %w", err)
	}
	reading, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var open atomic.Int64
	over := make(chan struct{})
	finish := func(err error) {
		if err != nil {
			stop(err)
		}
		if open.Add(-1) == 0 {
			close(over)
		}
	}

	buffered := make(chan struct{}, 1)
	open.Add(1)
	for value, err := range values.All(reading) {
		var record *kgo.Record
		if err == nil {
			record, err = to.encode(value)
		}
		if err != nil {
			stop(err)
			break
		}
		open.Add(1)
		go func() { // The client blocks while its buffer is full, and only the write's own context could interrupt that.
			to.Client.Produce(context.WithoutCancel(ctx), record, func(r *kgo.Record, err error) { finish(to.written(value, r, err)) })
			buffered <- struct{}{}
		}()
		if !await(ctx, buffered) {
			return context.Cause(ctx)
		}
	}
	finish(nil)
	await(ctx, over)
	return context.Cause(reading)
}

func (to *Destination[T]) validate() error {
	encoder := need(to.Encode != nil, "Destination.Encode must not be nil")
	if to.Client == nil {
		return errors.Join(errors.New("Destination.Client must not be nil"), encoder)
	}
	return errors.Join(
		need(flushesItself(to.Client), "Destination.Client must not have kgo.ManualFlushing"),
		need(to.OnWritten == nil || awaitsAcks(to.Client),
			"Destination.OnWritten needs acknowledged writes, but Destination.Client has kgo.NoAck"),
		to.checkTopic(to.Topic),
		encoder,
	)
}

func (to *Destination[T]) checkTopic(topic string) error {
	if canWriteTo(to.Client, topic) {
		return nil
	}
	return fmt.Errorf("topic %q would get nothing, as Destination.Client has kgo.DefaultProduceTopicAlways for another", topic)
}

func (to *Destination[T]) encode(value T) (record *kgo.Record, err error) {
	defer flux.Recover(&err)
	if record, err = to.Encode(value); err != nil {
		return nil, fmt.Errorf("kafka: Destination.Encode: %w", err)
	}
	if record == nil {
		return nil, errors.New("kafka: Destination.Encode returned no record")
	}
	if record.Topic = cmp.Or(record.Topic, to.Topic); record.Topic != to.Topic {
		if err := to.checkTopic(record.Topic); err != nil {
			return nil, fmt.Errorf("kafka: %w", err)
		}
	}
	if record.Context != nil { // The client obeys this context too.
		record.Context = context.WithoutCancel(record.Context)
	}
	return record, nil
}

func (to *Destination[T]) written(value T, record *kgo.Record, refusal error) (err error) {
	if refusal != nil {
		return fmt.Errorf("kafka: writing to topic %q: %w", record.Topic, refusal)
	}
	defer flux.Recover(&err)
	if to.OnWritten != nil {
		to.OnWritten(value)
	}
	return nil
}
