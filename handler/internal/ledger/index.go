package ledger

import "github.com/sluice/sluice/handler/internal/container"

// An index finds pending events by their keys. It exists only while events are kept or
// a partition is near its limit, so a healthy handler does not pay for it.
type index struct {
	latest     container.Map[Keys, *Event]
	partitions container.Map[string, *partition]

	// lease is how many more outcomes it stays for, so that the cost of building it is
	// constant for each event, however often it is needed.
	lease int
}

// A partition is what the index knows of one that has pending events.
type partition struct {
	container.Position
	pending   int
	revisits  container.Heap[*Attempts] // of its kept events that are to be revisited
	revisited *Event                    // the one that has been sent back, if any
}

// Before implements container.Item.
func (p *partition) Before(other *partition) bool { return p.revisits[0].Before(other.revisits[0]) }

// indexed returns the index, which it builds if need be.
func (l *Ledger) indexed() *index {
	if l.index == nil {
		l.index = &index{}
		for e := range l.pending.all() {
			l.index.add(e)
			l.index.lease++
		}
	}
	return l.index
}

func (x *index) add(e *Event) {
	if latest := x.latest.Get(e.Keys); latest == nil || latest.number < e.number {
		x.latest.Set(e.Keys, e)
	}
	p := x.partitions.Get(e.Keys.Partition)
	if p == nil {
		p = &partition{}
		x.partitions.Set(e.Keys.Partition, p)
	}
	p.pending++
}

// unindex follows the outcome of e.
func (l *Ledger) unindex(e *Event) {
	x := l.index
	if x == nil {
		return
	}
	if x.latest.Get(e.Keys) == e {
		x.latest.Delete(e.Keys)
	}
	p := x.partitions.Get(e.Keys.Partition)
	if p.pending--; p.pending == 0 {
		x.partitions.Delete(e.Keys.Partition)
	}
	if x.lease--; x.lease <= 0 && !l.keepsAny() {
		l.index = nil
	}
}
