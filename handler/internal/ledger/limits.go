package ledger

import "hash/maphash"

// largestGrant is the most events that are granted entry at a time.
const largestGrant = 64

// limits applies MaxPending, QueueCap and BufferSize. It grants entry to the pipeline to
// several events at a time, since a Flux has to be asked for events before they come. An
// accepted event that finds no entry granted is buffered.
type limits struct {
	occupied int // pending events, and superseded ones that wait to be reported
	buffered int // those that have not been admitted to the pipeline
	granted  int // entries that are still unused

	// buckets counts pending events by a hash of the partition key. That is far cheaper
	// than a map, and nearly always shows that a partition is below its limit. An event
	// that comes while few are pending is spared even the hash, and goes in the
	// first, which has no others.
	buckets  [256]int
	hashSeed maphash.Seed
}

// Grant returns how many more events may enter. It is 0 until the last grant is used up.
func (l *Ledger) Grant() int {
	if l.granted > 0 || l.in[AwaitingWorker] >= l.QueueCap {
		return 0
	}
	// What is granted still comes in after QueueCap is reached, so it is kept small beside it.
	l.granted = max(min(largestGrant, 1+l.QueueCap/256, l.MaxPending-(l.occupied-l.buffered)), 0)
	return l.granted
}

// Admit lets as many buffered events into the pipeline as the limits allow.
func (l *Ledger) Admit() {
	for l.buffered > 0 && (l.granted > 0 || l.Grant() > 0) {
		l.granted--
		l.buffered--
	}
}

// Full reports whether the buffer is full.
func (l *Ledger) Full() bool { return l.buffered >= l.BufferSize }

// PartitionFull reports whether the partition of e has reached MaxPendingPerPartition.
// If there is such a limit, it must be asked before e is accepted.
func (l *Ledger) PartitionFull(e *Event) bool {
	if l.MaxPendingPerPartition == 0 || l.occupied < l.MaxPendingPerPartition/2 {
		return false
	}
	e.bucket = 1 + uint8(maphash.String(l.hashSeed, e.Keys.Partition)%255)
	if l.buckets[e.bucket]+l.buckets[0] < l.MaxPendingPerPartition {
		return false
	}
	p := l.indexed().partitions.Get(e.Keys.Partition)
	return p != nil && p.pending >= l.MaxPendingPerPartition
}
