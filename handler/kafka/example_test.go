package kafka_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/kafka"
	"github.com/sluice/sluice/operators"
)

type Edit struct {
	Document string
	Version  int
}

// startBroker returns an in-process broker that has three edits of one document.
func startBroker() (brokers []string, client *kgo.Client, stop func()) {
	broker := kfake.MustCluster(kfake.SeedTopics(1, "edits", "edits-dead", "audit"))
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...))
	if err != nil {
		panic(err)
	}
	err = kafka.Produce(context.Background(), flux.Range(1, 3), kafka.Destination[int]{
		Client: client,
		Topic:  "edits",
		Encode: func(version int) (*kgo.Record, error) {
			value, err := json.Marshal(Edit{"readme", version})
			trace := kgo.RecordHeader{Key: "traceparent", Value: fmt.Append(nil, "trace-", version)}
			return &kgo.Record{Key: []byte("readme"), Value: value, Headers: []kgo.RecordHeader{trace}}, err
		},
	})
	if err != nil {
		panic(err)
	}
	return broker.ListenAddrs(), client, func() {
		client.Close()
		broker.Close()
	}
}

func ExampleNewConsumer() {
	brokers, _, stopBroker := startBroker()
	defer stopBroker()
	ctx := context.Background()
	stopping, stop := context.WithCancel(ctx) // In a service: signal.NotifyContext.
	reindex := func(_ context.Context, e Edit) error {
		if e.Version == 3 {
			fmt.Println("reindexed", e.Document, "at version", e.Version)
			stop()
		}
		return nil
	}
	props := handler.DefaultProperties()
	props.DebounceTime = 50 * time.Millisecond

	consumer, err := kafka.NewConsumer(ctx, kafka.Config[Edit]{
		Source: kafka.Source{
			Group:   "indexer",
			Topics:  []string{"edits"},
			Options: []kgo.Opt{kgo.SeedBrokers(brokers...)},
		},
		Decode: func(r *kgo.Record) (e Edit, err error) {
			err = json.Unmarshal(r.Value, &e)
			return e, err
		},
		Handler: handler.Config[Edit]{
			PartitionKey: func(e Edit) string { return e.Document },
			Handle:       reindex,
			Properties:   props,
		},
		DeadLetterTopic: "edits-dead",
	})
	if err != nil {
		panic(err)
	}
	select {
	case <-stopping.Done():
	case <-consumer.Done(): // It failed, and Shutdown will say why.
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	fmt.Println("stopped with error:", consumer.Shutdown(ctx))
	// Output:
	// reindexed readme at version 3
	// stopped with error: <nil>
}

func ExampleRecordFrom() {
	type traceKey struct{}
	brokers, _, stopBroker := startBroker()
	defer stopBroker()
	traces := make(chan any, 3)
	props := handler.DefaultProperties()
	props.DebounceTime = 50 * time.Millisecond

	consumer, err := kafka.NewConsumer(context.Background(), kafka.Config[string]{
		Source: kafka.Source{Group: "tracer", Topics: []string{"edits"}, Options: []kgo.Opt{kgo.SeedBrokers(brokers...)}},
		Decode: func(r *kgo.Record) (string, error) { return string(r.Key), nil },
		Handler: handler.Config[string]{
			PartitionKey: func(document string) string { return document },
			Context: func(ctx, emitted context.Context) context.Context {
				for _, h := range kafka.RecordFrom(emitted).Headers {
					if h.Key == "traceparent" {
						return context.WithValue(ctx, traceKey{}, string(h.Value))
					}
				}
				return ctx
			},
			Handle: func(ctx context.Context, _ string) error {
				traces <- ctx.Value(traceKey{})
				return nil
			},
			Properties: props,
		},
		OnFailure: kafka.Stop,
	})
	if err != nil {
		panic(err)
	}
	for trace := range traces {
		if trace == "trace-3" {
			fmt.Println("the last edit was handled in", trace)
			break
		}
	}
	fmt.Println("stopped with error:", consumer.Shutdown(context.Background()))
	// Output:
	// the last edit was handled in trace-3
	// stopped with error: <nil>
}

func ExampleReceiver() {
	brokers, client, stopBroker := startBroker()
	defer stopBroker()
	ctx := context.Background()
	receiver, err := kafka.NewReceiver(ctx, kafka.Source{
		Group:   "auditor",
		Topics:  []string{"edits"},
		Options: []kgo.Opt{kgo.SeedBrokers(brokers...)},
	})
	if err != nil {
		panic(err)
	}

	records := receiver.Flux().Transform(operators.Take[kafka.Record](3))
	err = kafka.Produce(ctx, records, kafka.Destination[kafka.Record]{
		Client: client,
		Topic:  "audit",
		Encode: func(r kafka.Record) (*kgo.Record, error) {
			fmt.Printf("copying %s\n", r.Value)
			return kgo.KeySliceRecord(r.Key, r.Value), nil
		},
		OnWritten: kafka.Record.Ack,
	})
	fmt.Println("stopped with error:", errors.Join(err, receiver.Shutdown(ctx)))
	// Output:
	// copying {"Document":"readme","Version":1}
	// copying {"Document":"readme","Version":2}
	// copying {"Document":"readme","Version":3}
	// stopped with error: <nil>
}
