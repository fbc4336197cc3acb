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

func (id partitionID) String() string {
	return fmt.Sprintf("topic %q, partition %d", id.topic, id.number)
}

func (id partitionID) asMap() map[string][]int32 { return map[string][]int32{id.topic: {id.number}} }

// A partition is one assignment of a Kafka partition. If that is revoked and comes
// back it gets a new one, which is why late results change nothing.
//
//nolint:containedctx // They are the stages of its life.
type partition struct {
	partitionID
	conn    *connection
	records *sink.Sink[*delivery] // has no limit of its own, as the member has

	// These end from last to first: it stops taking records, then holds none, and then is dropped.
	working, busy, taking context.Context
	endWorking            context.CancelCauseFunc
	endBusy, endTaking    context.CancelFunc

	// The rest is under the member's lock.
	backlog   []*kgo.Record // fetched, and waiting for room
	waiting   load          // the size of the backlog
	held      load          // taken from the backlog, and not finished
	progress  progress
	committed commit
	topicID   topicID   // of the topic that its offsets are in
	movedAt   time.Time // when it was last seen to have no reason to be reported as stuck
	started   bool      // the client has been told where to read it from
	leftOut   bool      // the client could not be, and will not read it
	unsaved   bool      // a restart would start elsewhere, so nothing is taken until it has been committed
	paused    bool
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

// takeLocked appends to taken as much of the backlog as there is room for.
func (p *partition) takeLocked(free *room, taken []*delivery) []*delivery {
	for len(p.backlog) > 0 {
		r := p.backlog[0]
		size := sizeOf(r)
		switch {
		case r.Attrs.IsControl() || p.progress.isDone(r):
			p.progress.pass(r)
		case free.allows(p.held):
			d := &delivery{record: r, partition: p, claim: p.progress.take(r), size: load{1, size.bytes + workBytes}}
			free.grow(p.held, d.size)
			p.held.add(d.size, +1)
			taken = append(taken, d)
		default:
			return taken
		}
		p.waiting.add(size, -1)
		p.backlog[0], p.backlog = nil, p.backlog[1:]
	}
	p.backlog = nil
	return taken
}

func (p *partition) setPausedLocked(paused bool) {
	paused = paused && p.taking.Err() == nil // A pause would outlast the assignment.
	switch {
	case paused && !p.paused:
		p.conn.client.PauseFetchPartitions(p.asMap())
	case !paused && p.paused:
		p.conn.client.ResumeFetchPartitions(p.asMap())
	}
	p.paused = paused
}

// freeLocked gives back room that the partition held.
func (p *partition) freeLocked(size load) {
	p.held.add(size, -1)
	if p.conn.crowded {
		signal(p.conn.mayAdmit)
	}
	p.noteIfDrainedLocked()
}

func (p *partition) noteIfDrainedLocked() {
	if p.held.records == 0 && p.taking.Err() != nil {
		p.endBusy()
	}
}

// close leaves the backlog to the next owner, and ends the partition's Flux, which
// makes a handler flush.
func (p *partition) close() {
	p.conn.mu.Lock()
	p.endTaking()
	p.backlog, p.waiting = nil, load{}
	p.setPausedLocked(false)
	p.noteIfDrainedLocked()
	p.conn.mu.Unlock()
	p.records.Complete()
}

// drop abandons the partition's work, and fixes what it may commit.
func (p *partition) drop(cause error) {
	m := p.conn
	m.mu.Lock()
	unfinished := p.held
	p.endWorking(cause)
	p.backlog, p.waiting = nil, load{}
	p.freeLocked(unfinished)
	m.mu.Unlock()
	p.close()
	if unfinished.records > 0 {
		m.Logger.Warn("left records for the partition's next owner",
			"topic", p.topic, "partition", p.number, "count", unfinished.records, "error", cause)
	}
}

func (p *partition) dropped() bool { return p.working.Err() != nil }

// setKey names the records that this one must be handled in order with.
func (d *delivery) setKey(key string) {
	d.partition.conn.mu.Lock()
	defer d.partition.conn.mu.Unlock()
	d.partition.progress.setKey(d.claim, key)
}

// setKeyUnknown is for a record that could not be decoded. A mended program might find
// any key in it, so until it is settled no later record is listed as done.
func (d *delivery) setKeyUnknown() {
	d.partition.conn.mu.Lock()
	defer d.partition.conn.mu.Unlock()
	d.claim.endsList = true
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
	p.conn.mu.Lock()
	defer p.conn.mu.Unlock()
	if d.finished || p.dropped() {
		return
	}
	d.finished = true
	note(&p.progress)
	p.freeLocked(d.size)
}

func (d *delivery) String() string {
	return fmt.Sprintf("%v, offset %d", d.partition.partitionID, d.record.Offset)
}
