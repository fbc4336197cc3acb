package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/sink"
)

type partitionID struct {
	topic  string
	number int32
}

func (id partitionID) asMap() map[string][]int32 { return map[string][]int32{id.topic: {id.number}} }

// A partition is one assignment of a Kafka partition. If that is revoked and comes
// back it gets a new one, which is why late results change nothing.
type partition struct {
	partitionID
	member  *member
	records *sink.Sink[*delivery] // has no limit of its own, as the member has
	cancel  context.CancelCauseFunc
	closing chan struct{} // closed once it takes no more records
	drained chan struct{} // closed once, after that, it holds none

	// The rest is under the member's lock.
	progress  progress
	held      load
	committed kgo.EpochOffset
	movedAt   time.Time // when it was last seen to have no reason to be reported as stuck
	paused    bool
	dropped   bool
}

// load is an amount of records in memory.
type load struct{ records, bytes int }

func (l *load) add(other load, sign int) {
	l.records += sign * other.records
	l.bytes += sign * other.bytes
}

// reaches reports whether l is at least one nth of either limit.
func (l load) reaches(limits *Source, n int) bool {
	return l.records*n >= limits.MaxRecords || l.bytes*n >= limits.MaxBytes
}

// A delivery is a record from when it is taken until one of settle, supersede and
// release is called. Later calls do nothing.
type delivery struct {
	record    *kgo.Record
	partition *partition
	claim     *claim
	size      load
	finished  bool // under the member's lock
}

// take needs the member's lock.
func (p *partition) take(r *kgo.Record) *delivery {
	size := load{records: 1, bytes: len(r.Key) + len(r.Value)}
	for _, h := range r.Headers {
		size.bytes += len(h.Key) + len(h.Value)
	}
	p.hold(size, +1)
	return &delivery{record: r, partition: p, claim: p.progress.take(r), size: size}
}

// hold needs the member's lock. A partition with half of the room is paused until
// it has less than a quarter, so that one that is stuck does not starve the others.
func (p *partition) hold(size load, sign int) {
	m := p.member
	p.held.add(size, sign)
	m.held.add(size, sign)
	switch {
	case !p.paused && sign > 0 && len(m.partitions) > 1 && p.held.reaches(&m.Source, 2):
		p.paused = true
		m.client.PauseFetchPartitions(p.asMap())
	case p.paused && !p.held.reaches(&m.Source, 4):
		p.paused = false
		m.client.ResumeFetchPartitions(p.asMap())
	}
	if sign < 0 {
		m.wake()
		p.noteIfDrained()
	}
}

func (p *partition) noteIfDrained() {
	if p.held.records == 0 && isClosed(p.closing) && !isClosed(p.drained) {
		close(p.drained)
	}
}

// close ends the partition's Flux, which makes a handler flush.
func (p *partition) close() {
	p.member.mu.Lock()
	if !isClosed(p.closing) {
		close(p.closing)
		p.noteIfDrained()
	}
	p.member.mu.Unlock()
	p.records.Complete()
}

// drop abandons the partition's work, and fixes what it may commit.
func (p *partition) drop(cause error) {
	m := p.member
	m.mu.Lock()
	unfinished := p.held
	p.dropped = true
	p.hold(unfinished, -1)
	m.mu.Unlock()
	p.cancel(cause)
	p.close()
	if unfinished.records > 0 {
		m.Logger.Warn("left records for the partition's next owner",
			"topic", p.topic, "partition", p.number, "count", unfinished.records, "error", cause)
	}
}

// settle lets commits pass the record.
func (d *delivery) settle() { d.finish(func(p *progress) { p.settle(d.claim) }) }

// supersede lets commits pass the record once heir is settled.
func (d *delivery) supersede(heir *delivery) {
	d.finish(func(p *progress) { p.supersede(d.claim, heir.claim) })
}

// release gives up on the record, which no commit of this member will pass.
func (d *delivery) release() { d.finish(func(*progress) {}) }

func (d *delivery) finish(note func(*progress)) {
	p := d.partition
	p.member.mu.Lock()
	defer p.member.mu.Unlock()
	if d.finished || p.dropped {
		return
	}
	d.finished = true
	note(&p.progress)
	p.hold(d.size, -1)
}

func (d *delivery) dropped() bool {
	d.partition.member.mu.Lock()
	defer d.partition.member.mu.Unlock()
	return d.partition.dropped
}

func (d *delivery) String() string {
	return fmt.Sprintf("topic %q, partition %d, offset %d", d.partition.topic, d.partition.number, d.record.Offset)
}

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}
