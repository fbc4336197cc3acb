package ledger

import "iter"

// pendingEvents lists the accepted events that have no outcome yet, in the order of
// their Since.
type pendingEvents struct{ oldest, newest *Event }

// insert puts e in front of next, or at the end if that is nil.
func (p *pendingEvents) insert(e, next *Event) {
	before := p.linkBackFrom(next)
	e.prev, e.next = *before, next
	*before, *p.linkOnFrom(e.prev) = e, e
}

func (p *pendingEvents) remove(e *Event) {
	*p.linkOnFrom(e.prev), *p.linkBackFrom(e.next) = e.next, e.prev
	e.prev, e.next = nil, nil
}

// linkOnFrom returns the pointer to the event after e, where nil is the start of the list.
func (p *pendingEvents) linkOnFrom(e *Event) **Event {
	if e == nil {
		return &p.oldest
	}
	return &e.next
}

// linkBackFrom returns the pointer to the event before e, where nil is the end of the list.
func (p *pendingEvents) linkBackFrom(e *Event) **Event {
	if e == nil {
		return &p.newest
	}
	return &e.prev
}

// all yields the events, oldest first. The loop may remove the one that it is given.
func (p *pendingEvents) all() iter.Seq[*Event] {
	return func(yield func(*Event) bool) {
		for e := p.oldest; e != nil; {
			next := e.next
			if !yield(e) {
				return
			}
			e = next
		}
	}
}

// Oldest returns the event that has been owed a call for longest, or nil.
func (l *Ledger) Oldest() *Event { return l.pending.oldest }

// Survey returns the oldest kept event, and the event that has been Ready for longest.
// Either may be nil.
func (l *Ledger) Survey() (kept, ready *Event) {
	for e := range l.pending.all() {
		if kept == nil && (e.Place == Kept || e.Failing()) {
			kept = e
		}
		if e.Place != Kept && (ready == nil || e.Ready() < ready.Ready()) {
			ready = e
		}
		if ready != nil && e.Since >= ready.Ready() && (kept != nil || !l.keepsAny()) {
			break // No event is ready before its Since.
		}
	}
	return kept, ready
}
