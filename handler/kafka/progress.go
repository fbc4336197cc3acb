package kafka

import (
	"container/list"

	"github.com/twmb/franz-go/pkg/kgo"
)

// progress works out what one partition may commit. It keeps only what is not
// settled, so a record that is stuck costs no memory for those that follow it.
type progress struct {
	open  list.List // of *mark, oldest first
	next  kgo.EpochOffset
	taken int64
}

// A mark is a place in the partition that a commit may reach, but not pass.
type mark struct {
	at    kgo.EpochOffset
	order int64
}

// A claim is one record's hold on a mark.
type claim struct {
	mark *list.Element // nil once settled or superseded
	heir *claim        // the record that superseded this one
}

func markOf(e *list.Element) *mark { return e.Value.(*mark) }

func (p *progress) take(r *kgo.Record) *claim {
	at := kgo.EpochOffset{Epoch: r.LeaderEpoch, Offset: r.Offset}
	if r.Offset < p.next.Offset { // The broker lost data, and is using offsets again.
		for e := p.open.Back(); e != nil && markOf(e).at.Offset > r.Offset; e = e.Prev() {
			markOf(e).at = at
		}
	}
	p.next = kgo.EpochOffset{Epoch: r.LeaderEpoch, Offset: r.Offset + 1}
	p.taken++
	return &claim{mark: p.open.PushBack(&mark{at, p.taken})}
}

func (p *progress) settle(c *claim) {
	p.open.Remove(c.mark)
	c.mark = nil
}

// supersede makes old settle when heir does. They need only the earlier of their
// marks, so a burst of any length has one. Outcomes are reported from any goroutine,
// so heir may have been settled or superseded already.
func (p *progress) supersede(old, heir *claim) {
	for heir.heir != nil {
		heir = heir.heir
	}
	if heir.mark != nil && markOf(old.mark).order < markOf(heir.mark).order {
		old.mark, heir.mark = heir.mark, old.mark
	}
	old.heir = heir
	p.settle(old)
}

// position is the offset to read next after a crash. There is none until a record
// has been taken.
func (p *progress) position() (at kgo.EpochOffset, known bool) {
	if oldest := p.open.Front(); oldest != nil {
		return markOf(oldest).at, true
	}
	return p.next, p.taken > 0
}
