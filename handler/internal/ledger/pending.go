package ledger

import "iter"

// pendingEvents lists the accepted events that have no outcome yet, in the order of
// their Since. They form a ring with ends, which stands for both ends of the list.
type pendingEvents struct{ ends Event }

// insertBefore puts e in front of next.
func (e *Event) insertBefore(next *Event) {
	e.prev, e.next = next.prev, next
	e.prev.next, next.prev = e, e
}

func (e *Event) unlist() {
	e.prev.next, e.next.prev = e.next, e.prev
	e.prev, e.next = nil, nil
}

// all yields the events, oldest first. The loop may remove the one that it is given.
func (p *pendingEvents) all() iter.Seq[*Event] {
	return func(yield func(*Event) bool) {
		for e := p.ends.next; e != &p.ends; {
			next := e.next
			if !yield(e) {
				return
			}
			e = next
		}
	}
}

// Oldest returns the event that has been owed a call for longest, or nil.
func (l *Ledger) Oldest() *Event {
	if ends := &l.pending.ends; ends.next != ends {
		return ends.next
	}
	return nil
}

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
