package kafka_test

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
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

// BenchmarkRepeatsAfterKill counts the calls that had succeeded, and are made again.
func BenchmarkRepeatsAfterKill(b *testing.B) {
	stuck := []string{"a=slow"}
	for _, test := range []struct {
		name  string
		pairs []string
		after int64
		idle  time.Duration
	}{
		{"stuck, idle", append(stuck, numbered("k", 999, "")...), 999, 2 * time.Second},
		{"stuck, busy", append(stuck, numbered("k", 19_999, "")...), 15_000, 0},
		{"healthy, busy", numbered("k", 20_000, ""), 15_000, 0},
	} {
		b.Run(test.name, func(b *testing.B) {
			var repeats int64
			for b.Loop() {
				repeats += newCluster(b, 1).repeatsAfterKill(test.pairs, func(first *child) {
					eventually(b, func(t *assert.CollectT) { assert.GreaterOrEqual(t, first.handled.Load(), test.after) })
					time.Sleep(test.idle)
				}, slowCommitsVariable)
			}
			b.ReportMetric(float64(repeats)/float64(b.N), "repeats")
			b.ReportMetric(0, "ns/op")
		})
	}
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
