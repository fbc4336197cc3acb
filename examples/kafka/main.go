// Kafka runs one handler as a consumer group of two. It produces edits of many
// documents, stops one consumer midway, and checks that the last edit of every
// document was handled.
//
//	go run ./examples/kafka                          # on an in-process broker
//	go run ./examples/kafka -brokers localhost:9092  # on a real cluster
//
// It makes a topic and a group with a random name, and deletes them when it ends.
package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler/kafka"
)

const (
	partitions = 4
	documents  = 200
	burst      = 5 // edits of each document in one round
	timeLimit  = 2 * time.Minute
)

type edit struct {
	Document string `json:"document"`
	Version  int    `json:"version"`
}

func main() {
	brokers := flag.String("brokers", "", "comma-separated `addresses` of a Kafka cluster (default: an in-process broker)")
	flag.Parse()
	if err := run(*brokers, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(addresses string, out io.Writer) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeLimit)
	defer cancel()
	brokers := strings.Fields(strings.ReplaceAll(addresses, ",", " "))
	if len(brokers) == 0 {
		broker, err := kfake.NewCluster()
		if err != nil {
			return err
		}
		defer broker.Close()
		brokers = broker.ListenAddrs()
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...))
	if err != nil {
		return err
	}
	defer client.Close()
	if err := client.Ping(ctx); err != nil {
		return fmt.Errorf("no broker answered at %q: %w", brokers, err)
	}

	admin, name := kadm.NewClient(client), "sluice-example-"+rand.Text()
	if _, err := admin.CreateTopic(ctx, partitions, -1, nil, name); err != nil {
		return fmt.Errorf("creating topic %s: %w", name, err)
	}
	defer func() {
		ctx := context.WithoutCancel(ctx)
		_, _ = admin.DeleteGroup(ctx, name) // There is none if no consumer joined.
		_, deleting := admin.DeleteTopic(ctx, name)
		err = errors.Join(err, deleting)
	}()
	d := &demo{out: out, brokers: brokers, client: client, name: name, index: newIndex()}
	return d.play(ctx)
}

type demo struct {
	out     io.Writer
	brokers []string
	client  *kgo.Client
	name    string // of both the topic and the group
	index   *index
	version int // of every document, so far
}

func (d *demo) play(ctx context.Context) error {
	var consumers []*kafka.Consumer[edit]
	for _, name := range []string{"first", "second"} {
		consumer, err := d.startConsumer(ctx, name)
		if err != nil {
			return err
		}
		defer func() { _ = consumer.Shutdown(ctx) }() // For an early return.
		consumers = append(consumers, consumer)
	}
	first, second := consumers[0], consumers[1]

	// The group shares out partitions in its own time, so edit until both have work.
	for first.Stats().Handled == 0 || second.Stats().Handled == 0 {
		if err := errors.Join(d.editAll(ctx), pause(ctx, consumers...)); err != nil {
			return err
		}
	}
	fmt.Fprintf(d.out, "two consumers share %d partitions\n", partitions)

	editing := make(chan error, 1)
	go func() { editing <- errors.Join(d.editAll(ctx), d.editAll(ctx)) }()
	if err := errors.Join(d.stop(ctx, first), <-editing, d.editAll(ctx)); err != nil {
		return err
	}
	for d.index.countAt(d.version) < documents {
		if err := pause(ctx, second); err != nil {
			return fmt.Errorf("only %d of %d documents are up to date: %w", d.index.countAt(d.version), documents, err)
		}
	}
	if err := d.stop(ctx, second); err != nil {
		return err
	}
	if n := d.index.countAt(d.version); n != documents {
		return fmt.Errorf("%d documents went back to an older version", documents-n)
	}
	fmt.Fprintf(d.out, "%d edits were produced, and the last edit of all %d documents was handled\n", d.version*documents, documents)
	return nil
}

// editAll produces a burst of edits for each document. The record key is the
// handler's partition key, so a document is handled on one consumer at a time.
func (d *demo) editAll(ctx context.Context) error {
	var edits []edit
	for range burst {
		d.version++
		for document := range documents {
			edits = append(edits, edit{fmt.Sprint("document-", document), d.version})
		}
	}
	return kafka.Produce(ctx, flux.FromSlice(edits), kafka.Destination[edit]{
		Client: d.client,
		Topic:  d.name,
		Encode: func(e edit) (*kgo.Record, error) {
			value, err := json.Marshal(e)
			return kgo.KeySliceRecord([]byte(e.Document), value), err
		},
	})
}

func (d *demo) stop(ctx context.Context, consumer *kafka.Consumer[edit]) error {
	if err := consumer.Shutdown(ctx); err != nil {
		return err
	}
	s := consumer.Stats()
	fmt.Fprintf(d.out, "stopped the %s: %d edits read, %d handled, %d superseded\n", consumer.Name(), s.Accepted, s.Handled, s.Superseded)
	return nil
}

// pause waits a moment, and reports why there is no point in waiting more.
func pause(ctx context.Context, consumers ...*kafka.Consumer[edit]) error {
	time.Sleep(200 * time.Millisecond)
	err := ctx.Err()
	for _, consumer := range consumers {
		err = errors.Join(err, consumer.Err())
	}
	return err
}
