package kafka

import (
	"container/list"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// maxClaims is the number of claims past which settled ones are no longer kept one by
// one, and likewise of superseded records. A commit could not list them all in any case.
const maxClaims = 20_000

// progress works out what one partition may commit: the offset to read next after a
// crash, and the later offsets that need no handling then. It remembers only the
// records that would be handled again, so one that is stuck costs no memory for
// those that follow it.
type progress struct {
	open      list.List         // of *claim, in the order that the records were read
	newest    map[string]*claim // the last open claim of each key
	next      kgo.EpochOffset   // just past the last record read, or else where reading starts
	known     bool              // next has been set
	inherited doneList          // what the partition's previous owner had finished
	replaced  int               // how many offsets the claims' replaced slices have
}

// A claim stands for a record that must be handled again after a crash. That is a
// record that is not settled, or a settled one that follows such a record of its own
// key: if only the older one were handled again, the key would end at a stale event.
type claim struct {
	place    *list.Element // in progress.open
	offset   int64
	from     kgo.EpochOffset // of the oldest record that is settled when this one is
	heir     *claim          // of the record that superseded this one
	replaced []int64         // the records that it has superseded, until it is settled
	settled  bool
	endsList bool // while it is open, no record after from is listed as done

	key          string
	older, newer *claim // the neighbouring open claims with that key
}

// begin sets where reading starts.
func (p *progress) begin(at kgo.EpochOffset, inherited doneList) {
	p.next, p.known, p.inherited = at, true, inherited
}

// pass notes r as read, with nothing to be done for it.
func (p *progress) pass(r *kgo.Record) {
	if !p.continuesWith(r) {
		p.inherited = doneList{}
	}
	if r.Offset < p.next.Offset {
		// The broker lost data, and is using offsets again, so those of the open claims mean nothing.
		for c := range p.claims {
			if c.offset, c.endsList = -1, true; c.from.Offset > r.Offset {
				c.from = kgo.EpochOffset{Epoch: r.LeaderEpoch, Offset: r.Offset}
			}
		}
	}
	p.next, p.known = kgo.EpochOffset{Epoch: r.LeaderEpoch, Offset: r.Offset + 1}, true
}

// continuesWith reports whether r can be a record that the previous owner read too.
// One that has taken the offset of a lost record has a later leader epoch.
func (p *progress) continuesWith(r *kgo.Record) bool {
	read := p.inherited.read
	return p.next.Offset <= r.Offset && r.Offset < read.Offset && r.LeaderEpoch <= read.Epoch
}

// isDone reports whether the previous owner finished r, which is the next record.
func (p *progress) isDone(r *kgo.Record) bool {
	return p.continuesWith(r) && p.inherited.has(r.Offset)
}

// take notes r as read, and holds back commits until its claim is settled.
func (p *progress) take(r *kgo.Record) *claim {
	p.pass(r)
	c := &claim{offset: r.Offset, from: kgo.EpochOffset{Epoch: r.LeaderEpoch, Offset: r.Offset}}
	c.place = p.open.PushBack(c)
	return c
}

// setKey must be called in the order that the records were read.
func (p *progress) setKey(c *claim, key string) {
	if p.newest == nil {
		p.newest = map[string]*claim{}
	}
	if c.key, c.older = key, p.newest[key]; c.older != nil {
		c.older.newer = c
	}
	p.newest[key] = c
}

func (p *progress) settle(c *claim) {
	p.replaced -= len(c.replaced)
	c.settled, c.replaced = true, nil
	switch {
	case c.older == nil:
		p.remove(c)
	case c.older.settled && p.open.Len() > maxClaims:
		c.older.endsList = true // Both wait for the same record, so the older can stand for both.
		p.remove(c)
	}
}

// supersede makes old settle when heir does, and leaves one claim for a burst of any
// length. Outcomes are reported from any goroutine, so heir may have been settled or
// superseded already.
//
// Until then old is not listed as done. The next owner might never see heir, if it is
// compacted away, lost, or aborted, and the key would be left at an event before old.
func (p *progress) supersede(old, heir *claim) {
	for heir.heir != nil {
		heir = heir.heir
	}
	if old.from.Offset < heir.from.Offset {
		heir.from = old.from
	}
	switch p.replaced -= len(old.replaced); {
	case heir.settled:
	case old.endsList || p.replaced+len(old.replaced) >= maxClaims:
		heir.endsList = true
	default:
		p.replaced += len(old.replaced) + 1
		heir.replaced = append(append(old.replaced, old.offset), heir.replaced...)
	}
	old.heir, old.replaced = heir, nil
	p.remove(old)
}

// remove forgets c, and then the settled claims that were kept only because of it.
func (p *progress) remove(c *claim) {
	for {
		older, newer := c.older, c.newer
		p.open.Remove(c.place)
		c.older, c.newer = nil, nil
		if older != nil {
			older.newer = newer
		}
		switch {
		case newer != nil:
			newer.older = older
		case older != nil:
			p.newest[c.key] = older
		case p.newest[c.key] == c:
			delete(p.newest, c.key)
		}
		if older != nil || newer == nil || !newer.settled {
			return
		}
		c = newer
	}
}

func (p *progress) claims(yield func(*claim) bool) {
	for e := p.open.Front(); e != nil && yield(e.Value.(*claim)); {
		e = e.Next()
	}
}

// position is the offset to read next after a crash. If reading began at the log's
// start, there is none until a record has been read.
func (p *progress) position() (at kgo.EpochOffset, known bool) {
	at = p.next
	for c := range p.claims {
		if !c.settled && c.from.Offset < at.Offset {
			at = c.from
		}
	}
	return at, p.known
}

// doneAfter lists the offsets that no claim stands for, from the position at onwards.
func (p *progress) doneAfter(at kgo.EpochOffset) doneList {
	done := doneList{at: at, read: p.next}
	if p.inherited.read.Offset > p.next.Offset {
		done.read = p.inherited.read
	}
	var open []int64
	end := p.next.Offset
	for c := range p.claims {
		if open = append(append(open, c.offset), c.replaced...); c.endsList {
			end = min(end, c.offset, c.from.Offset)
		}
	}
	slices.Sort(open)
	from := at.Offset
	for _, offset := range open {
		done.add(from, min(offset, end))
		from = max(from, offset+1)
	}
	if done.add(from, end); end == p.next.Offset {
		for _, s := range p.inherited.spans {
			done.add(max(s.from, end), s.to)
		}
	}
	return done
}
