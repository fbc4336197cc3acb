package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
)

var errSecondSubscriber = errors.New("kafka: a Receiver allows only one subscription")

// A Record is a Kafka record that holds back its partition's commits until it is
// acknowledged.
type Record struct {
	*kgo.Record
	delivery *delivery
}

// Ack settles the record. Records may be acknowledged in any order and from any
// goroutine. It never waits for a broker, and does nothing the second time, or once
// the partition has gone to another member.
func (r Record) Ack() { r.delivery.settle() }

// A Receiver reads as a member of a consumer group, for a pipeline with no handler.
// Its methods are safe from any goroutine.
type Receiver struct {
	member     *member
	records    chan Record
	subscribed atomic.Bool
	cancelled  atomic.Bool
}

// NewReceiver joins the group, and stays until [Receiver.Shutdown] or the end of
// its Flux. ctx bounds the wait for a broker to answer.
func NewReceiver(ctx context.Context, source Source) (*Receiver, error) {
	if err := source.validate(); err != nil {
		return nil, fmt.Errorf("kafka: %w", err)
	}
	r := &Receiver{records: make(chan Record)}
	r.member = newMember(ctx, source, r.work)
	if err := r.member.connect(ctx, ""); err != nil {
		return nil, err
	}
	go r.member.run(func() {
		<-r.member.flushed
		r.member.workers.Wait()
		close(r.records)
	})
	return r, nil
}

// work emits a partition's records until it is closed. Those not yet emitted by
// then are better left to the next owner.
func (r *Receiver) work(ctx context.Context, p *partition) error {
	for d, err := range p.records.Flux().All(ctx) {
		if err != nil {
			return err
		}
		if !isClosed(p.closing) {
			select {
			case r.records <- Record{d.record, d}:
				continue
			case <-p.closing:
			}
		}
		d.release()
	}
	return nil
}

// Flux emits the records, each partition's in order, to one subscriber. Every one
// must be acknowledged, even if it is filtered out.
//
// Demand: a record is emitted on request. Fetching runs ahead of acknowledgements,
// as far as the limits of the [Source].
//
// Termination: completes on Shutdown, or fails with an error that the client cannot
// get over. Either, or a cancel, leaves DrainTimeout for acknowledgements; then the
// receiver commits and leaves the group.
//
// Reactor: reactor-kafka's KafkaReceiver.receive, with out-of-order commits.
func (r *Receiver) Flux() flux.Flux[Record] {
	return flux.Defer(func(context.Context) flux.Flux[Record] {
		if r.subscribed.Swap(true) {
			return flux.Error[Record](errSecondSubscriber)
		}
		return flux.FromChan(r.records).Transform(
			operators.ConcatWith(flux.Defer(r.ending)),
			operators.DoOnCancel[Record](func() {
				r.cancelled.Store(true)
				r.member.stopWithinDrainTimeout()
			}),
		)
	})
}

func (r *Receiver) ending(context.Context) flux.Flux[Record] {
	if err := r.member.cause(); err != nil {
		return flux.Error[Record](err)
	}
	return flux.Empty[Record]()
}

// Shutdown completes the Flux, waits up to DrainTimeout for what it emitted to be
// acknowledged, commits, and leaves the group. After a cancel it waits for no more
// acknowledgements. Its error, and the end of ctx, are as for [Consumer.Shutdown].
func (r *Receiver) Shutdown(ctx context.Context) error {
	r.member.stopWithinDrainTimeout()
	if r.cancelled.Load() {
		r.member.abandon()
	}
	return r.member.shutdown(ctx)
}
