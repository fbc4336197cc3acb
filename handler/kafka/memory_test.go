package kafka_test

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/handler/kafka"
)

func liveHeap() int {
	runtime.GC()
	runtime.GC() // This one empties the pools.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// compressing returns a function that writes batches that are far smaller than their records.
func (c *cluster) compressing() func(batch ...*kgo.Record) {
	client := c.newClient(kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.DefaultProduceTopic(c.topic))
	return func(batch ...*kgo.Record) {
		require.NoError(c.t, client.ProduceSync(c.t.Context(), batch...).FirstErr())
	}
}

// A flood is more records than fit in a limit of MaxBytes.
type flood struct {
	partitions int32
	size       int // of a value
	codec      kgo.CompressionCodec
	maxRecords int
}

func floods() map[string]flood {
	return map[string]flood{
		"large records that compress well":   {1, 900_000, kgo.ZstdCompression(), 0},
		"the same in four partitions":        {4, 900_000, kgo.ZstdCompression(), 0},
		"32 partitions of tiny records":      {32, 0, kgo.NoCompression(), 0},
		"the same compressed":                {32, 0, kgo.ZstdCompression(), 0},
		"tiny records with no limit on them": {1, 0, kgo.NoCompression(), 1 << 30},
	}
}

// run writes records that would take six times maxBytes, and returns the memory that a consumer
// holds while its handler hangs, and the most that was seen on the way. That peak includes
// what the client and the broker allocate during a collection, which is a few megabytes at
// any scale. Then it checks that all the records are handled.
func (f flood) run(t testing.TB, maxBytes int, options ...kgo.Opt) (held, peak int) {
	c := newSerialCluster(t, f.partitions)
	producer := c.newClient(append(options, kgo.ProducerBatchCompression(f.codec), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	each, value := 6*maxBytes/(f.size+200)/int(f.partitions), make([]byte, f.size)
	var ends []int64
	for p := range f.partitions {
		var all []*kgo.Record
		for range each {
			all = append(all, &kgo.Record{Topic: c.topic, Partition: p, Value: value})
		}
		require.NoError(t, producer.ProduceSync(t.Context(), all...).FirstErr())
		ends = append(ends, int64(each))
	}

	hanging, letGo := context.WithCancel(t.Context())
	defer letGo()
	var decoded sync.Map // the last offset of each partition
	r := c.newRig()
	r.cfg.Source.MaxBytes, r.cfg.Source.MaxRecords = maxBytes, f.maxRecords
	r.cfg.Handler.OnOutcome, r.cfg.Handler.Logger = nil, slog.New(slog.DiscardHandler)
	r.cfg.Decode = func(record *kgo.Record) (event, error) {
		if last, _ := decoded.Swap(record.Partition, record.Offset); record.Offset > 0 && last != record.Offset-1 {
			return event{}, fmt.Errorf("it came after offset %v", last)
		}
		if hanging.Err() != nil {
			return event{}, kafka.ErrIgnore // That is quicker than handling it.
		}
		return event{key: fmt.Sprint(record.Partition, "/", record.Offset)}, nil
	}
	r.cfg.Handler.Handle = func(context.Context, event) error {
		<-hanging.Done()
		return nil
	}
	before := liveHeap()
	r.start()
	eventually(t, func(t *assert.CollectT) {
		peak = max(peak, liveHeap()-before)
		for p := range f.partitions {
			_, begun := decoded.Load(p)
			assert.True(t, begun, "no partition is starved")
		}
	})
	r.awaitHeartbeats()
	held = liveHeap() - before
	letGo()
	c.awaitCommitted(ends...)
	return held, max(peak, held)
}

func TestMemoryKeepsToThreeTimesMaxBytes(t *testing.T) {
	const batch = 1 << 20 // One large record, or 32 KB of tiny ones once they are parsed.
	for name, f := range floods() {
		maxBytes := 2<<20 + 7*f.size // It is small where that means many records, to keep the test quick.
		t.Run(name, func(t *testing.T) {
			held, _ := f.run(t, maxBytes, kgo.ProducerBatchMaxBytes(int32(32<<10+f.size)))
			assert.Less(t, held, 3*maxBytes+batch)
		})
	}
}

// BenchmarkMemory has the default MaxBytes.
func BenchmarkMemory(b *testing.B) {
	all := floods()
	all["the same in 32 partitions"] = flood{32, 900_000, kgo.ZstdCompression(), 0}
	for name, f := range all {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, peak := f.run(b, 64<<20)
				b.ReportMetric(float64(peak)/(1<<20), "MiB")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

func TestRecordThatWaitsPinsOnlyItself(t *testing.T) {
	const n, large = 100, 500_000
	c := newSerialCluster(t, 1)
	write, value := c.compressing(), make([]byte, large)
	for i := range n {
		small := kgo.KeyStringRecord(fmt.Sprint(i), "broken")
		small.Headers = []kgo.RecordHeader{{Key: "trace", Value: []byte("7")}}
		write(small, kgo.SliceRecord(value))
	}
	r := c.newRig()
	r.cfg.Source.MaxBytes, r.cfg.Handler.Properties.Backoff = 8<<20, time.Hour
	r.cfg.Decode = func(record *kgo.Record) (event, error) {
		if record.Key == nil {
			return event{}, kafka.ErrIgnore
		}
		return decode(record)
	}
	before := liveHeap()
	r.start().awaitAccepted(n)
	eventually(t, func(t *assert.CollectT) { assert.Less(t, liveHeap()-before, n*large/10) })
}
