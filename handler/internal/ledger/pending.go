package ledger

import "iter"

// pendingEvents lists the accepted events that have no outcome yet, oldest first.
// The newest of them form a queue: they have not been passed to the pipeline.
type pendingEvents struct {
	oldest, newest *Event
	firstQueued    *Event
	queued         int
}

// add puts e at the end of the list, and so of the queue.
func (p *pendingEvents) add(e *Event) {
	if e.prev = p.newest; p.newest != nil {
		p.newest.next = e
	} else {
		p.oldest = e
	}
	p.newest = e
	if p.queued++; p.firstQueued == nil {
		p.firstQueued = e
	}
}

// dequeue takes the first event off the queue, and leaves it on the list.
func (p *pendingEvents) dequeue() *Event {
	e := p.firstQueued
	p.firstQueued = e.next
	p.queued--
	return e
}

// remove takes e off the list. If it is queued, it must be the first in the queue.
func (p *pendingEvents) remove(e *Event) {
	if e == p.firstQueued {
		p.dequeue()
	}
	if e.prev != nil {
		e.prev.next = e.next
	} else {
		p.oldest = e.next
	}
	if e.next != nil {
		e.next.prev = e.prev
	} else {
		p.newest = e.prev
	}
	e.prev, e.next = nil, nil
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
