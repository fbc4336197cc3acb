package kafka

import "github.com/twmb/franz-go/pkg/kgo"

// These are what a record costs in memory, besides its key, value and headers.
const (
	recordBytes = 200  // a kgo.Record, and its place in a backlog
	headerBytes = 48   // a kgo.RecordHeader
	workBytes   = 2000 // once it is taken, all that Sluice keeps for an event with a key of its own
)

// load is an amount of records in memory.
type load struct{ records, bytes int }

func sizeOf(r *kgo.Record) load {
	size := load{records: 1, bytes: recordBytes + len(r.Key) + len(r.Value)}
	for _, h := range r.Headers {
		size.bytes += headerBytes + len(h.Key) + len(h.Value)
	}
	return size
}

func (l *load) add(other load, sign int) {
	l.records += sign * other.records
	l.bytes += sign * other.bytes
}

// An allotment shares out one limit, of records or of bytes. Half of it is reserved
// for the partitions in equal parts, so that each can go on however many others are
// stuck. The rest is common, and goes to whichever asks first.
type allotment struct {
	reserve int // of each partition
	common  int // what is left of the common part
	most    int // for any one partition
}

func newAllotment(limit, partitions int) allotment {
	if partitions <= 1 {
		return allotment{reserve: limit, most: limit}
	}
	reserve := max(limit/2/partitions, 1)
	return allotment{reserve: reserve, common: limit - reserve*partitions, most: limit - limit/2}
}

func (a *allotment) allows(held int) bool { return held < a.reserve || a.common > 0 && held < a.most }

// grow accounts for a partition that had held, and takes more.
func (a *allotment) grow(held, more int) {
	a.common -= max(held+more, a.reserve) - max(held, a.reserve)
}

// room is what the limits of a Source leave for each partition, at one moment.
type room struct{ records, bytes allotment }

func (r *room) allows(held load) bool {
	return r.records.allows(held.records) && r.bytes.allows(held.bytes)
}

func (r *room) grow(held, more load) {
	r.records.grow(held.records, more.records)
	r.bytes.grow(held.bytes, more.bytes)
}

// hasEnough reports whether a partition has enough records waiting to stop fetching.
func (r *room) hasEnough(held, waiting load) bool {
	return waiting.records >= r.records.reserve || waiting.records > 0 && held.bytes+waiting.bytes >= r.bytes.reserve
}

// admitWhileFetching admits records that had to wait for room.
func (m *member) admitWhileFetching() {
	for await(m.fetching, m.mayAdmit) {
		m.admit(false)
	}
}

// admit hands fetched records to their partitions' work, as far as there is room. It
// resumes the partitions that need more and, if mayPause, pauses those that have enough.
// That is for when the client has nothing buffered, which a pause would throw away.
func (m *member) admit(mayPause bool) {
	m.admitting.Lock()
	defer m.admitting.Unlock()
	for _, d := range m.takeWhatFits(mayPause) {
		if d.partition.records.TryEmit(d) != nil {
			d.release() // The partition has just been closed, or its work has ended.
		}
	}
}

func (m *member) takeWhatFits(mayPause bool) (taken []*delivery) {
	suspended := m.suspended()
	m.mu.Lock()
	defer m.mu.Unlock()
	n := len(m.partitions)
	free := room{newAllotment(m.MaxRecords, n), newAllotment(m.MaxBytes, n)}
	for _, p := range m.partitions {
		free.grow(load{}, p.held)
	}
	m.crowded = false
	for _, p := range m.partitions { // The order is random, so none is always first to the common part.
		if !suspended && !p.unsaved {
			taken = p.takeLocked(&free, taken)
		}
		p.setPausedLocked((mayPause || p.paused) && (suspended || free.hasEnough(p.held, p.waiting)))
		m.crowded = m.crowded || len(p.backlog) > 0
	}
	return taken
}

// roomToWait shares out a second MaxBytes, for the backlogs.
func (m *member) roomToWait() (spare allotment, partitions int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	spare = newAllotment(m.MaxBytes, len(m.partitions))
	for _, p := range m.partitions {
		spare.grow(0, p.waiting.bytes)
	}
	return spare, len(m.partitions)
}
