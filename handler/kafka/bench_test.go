package kafka_test

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/kafka"
	"github.com/sluice/sluice/scheduler"
)

const (
	benchRecords = 3000
	benchWork    = 5 * time.Millisecond
)

// BenchmarkThroughput times each side from making its client until every record of
// one partition is committed. Keys are distinct, so none is superseded.
func BenchmarkThroughput(b *testing.B) {
	timed := func(consume func(*cluster) time.Time) time.Duration {
		c := newCluster(b, 1)
		c.send(0, numbered("key", benchRecords, "value")...)
		began := time.Now()
		took := consume(c).Sub(began)
		c.assertCommitted(benchRecords)
		return took
	}
	var plain, sluice time.Duration
	for b.Loop() {
		plain += timed(pollLoop)
		sluice += timed(tenWorkers)
	}
	total := float64(b.N * benchRecords)
	b.ReportMetric(total/plain.Seconds(), "plain-records/s")
	b.ReportMetric(total/sluice.Seconds(), "sluice-records/s")
	b.ReportMetric(plain.Seconds()/sluice.Seconds(), "times")
	b.ReportMetric(0, "ns/op")
}

func pollLoop(c *cluster) (committed time.Time) {
	client, err := kgo.NewClient(kgo.SeedBrokers(c.brokers...),
		kgo.ConsumerGroup(c.group), kgo.ConsumeTopics(c.topic), kgo.DisableAutoCommit())
	require.NoError(c.t, err)
	defer client.Close()
	for handled := 0; handled < benchRecords; {
		fetches := client.PollFetches(c.t.Context())
		require.NoError(c.t, fetches.Err())
		for range fetches.NumRecords() {
			time.Sleep(benchWork)
			handled++
		}
		require.NoError(c.t, client.CommitUncommittedOffsets(c.t.Context()))
	}
	return time.Now()
}

// tenWorkers commits by shutting down, so its time also has the leaving in it.
func tenWorkers(c *cluster) (committed time.Time) {
	var unhandled sync.WaitGroup
	unhandled.Add(benchRecords)
	props := handler.DefaultProperties()
	props.DebounceTime = 10 * time.Millisecond
	consumer, err := kafka.NewConsumer(c.t.Context(), kafka.Config[event]{
		Source: kafka.Source{Group: c.group, Topics: []string{c.topic}, Options: []kgo.Opt{kgo.SeedBrokers(c.brokers...)}},
		Handler: handler.Config[event]{
			PartitionKey: func(e event) string { return e.key },
			Handle: func(context.Context, event) error {
				time.Sleep(benchWork)
				unhandled.Done()
				return nil
			},
			Properties: props,
			Scheduler:  scheduler.NewBounded(10),
			Logger:     slog.New(slog.DiscardHandler),
		},
		Decode:    decode,
		OnFailure: kafka.Stop,
	})
	require.NoError(c.t, err)
	unhandled.Wait()
	require.NoError(c.t, consumer.Shutdown(c.t.Context()))
	return time.Now()
}
