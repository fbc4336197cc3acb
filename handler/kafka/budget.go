package kafka

import (
	"errors"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// leastExpansion is how many times its size on the wire a fetch is always expected to
	// take in memory. Tiny records come close to that with no compression at all.
	leastExpansion = 16
	// batchHeaderBytes is the part of a batch that kgo.FetchBatchMetrics leaves out.
	batchHeaderBytes = 61
	// parsedBytes is the size of a kgo.Record.
	parsedBytes = 160
)

var errOverBudget = errors.New("kafka: the client holds as many records as it may")

// A fetchBudget limits the memory of the records that a client has fetched, and that
// have not been polled. A broker limits only their size on the wire. So fetches are
// sized by how far recent ones have expanded, and a batch that would still pass the limit
// is not decompressed. The client fetches that one again.
type fetchBudget struct {
	limit        int64
	client       *kgo.Client
	decompressor kgo.Decompressor
	most         struct{ total, partition int32 } // the sizes of a fetch that the options allow

	used           atomic.Int64
	wire, expanded atomic.Int64 // the totals since the last resize
	expansion      atomic.Int64
}

// attach must be called before client fetches anything.
func (b *fetchBudget) attach(client *kgo.Client, decompressor kgo.Decompressor) {
	b.client, b.decompressor = client, decompressor
	b.most.total, b.most.partition = option[int32](client, kgo.FetchMaxBytes), option[int32](client, kgo.FetchMaxPartitionBytes)
}

// Decompress implements kgo.Decompressor.
func (b *fetchBudget) Decompress(batch []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if b.used.Load() >= b.limit {
		return nil, errOverBudget
	}
	return b.decompressor.Decompress(batch, codec)
}

// OnFetchBatchRead implements kgo.HookFetchBatchRead.
func (b *fetchBudget) OnFetchBatchRead(_ kgo.BrokerMetadata, _ string, _ int32, batch kgo.FetchBatchMetrics) {
	size := int64(batch.UncompressedBytes + batch.NumRecords*parsedBytes)
	b.used.Add(size)
	b.expanded.Add(size)
	b.wire.Add(int64(batch.CompressedBytes + batchHeaderBytes))
}

// OnFetchRecordUnbuffered implements kgo.HookFetchRecordUnbuffered.
func (b *fetchBudget) OnFetchRecordUnbuffered(r *kgo.Record, _ bool) {
	if b.used.Add(-int64(sizeOf(r).bytes)) < 0 {
		b.used.Store(0)
	}
}

// recount takes off the records that the client read and never buffered, such as aborted ones.
func (b *fetchBudget) recount() {
	b.used.Store(b.client.BufferedFetchBytes() + b.client.BufferedFetchRecords()*parsedBytes)
}

// resize sets the size of later fetches, so that those of all brokers come to about half
// of the limit, and no partition gets much more than its backlog could keep.
func (b *fetchBudget) resize(spare allotment, partitions int) {
	expansion := max(b.expanded.Swap(0)/max(b.wire.Swap(0), 1), b.expansion.Load()*7/8, 1)
	b.expansion.Store(expansion)
	brokers := int64(max(min(len(b.client.DiscoveredBrokers()), partitions), 1))
	total := min(b.limit/brokers/max(2*expansion, leastExpansion), int64(b.most.total))
	partition := min(int64(max(spare.reserve, spare.common))/expansion, int64(b.most.partition), total)
	b.client.UpdateFetchMaxBytes(int32(max(total, 1)), int32(max(partition, 1))) //nolint:gosec // Each is at most an int32.
}
