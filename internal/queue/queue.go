// Package queue is the first-in, first-out queue that stages and pools share.
package queue

const (
	firstRing = 4
	// keptRing is the largest ring that an empty queue keeps for its next burst.
	keptRing = 512
)

// Queue grows on demand and gives a large backlog's memory back once it is
// empty. Most queues never hold two values, so the head is stored inline and
// those never allocate. The zero value is empty. It is not synchronised.
type Queue[T any] struct {
	head T
	rest *ring[T]
	size int
}

type ring[T any] struct {
	slots []T // a power of two long
	start int
}

// Len is the number of values queued.
func (q *Queue[T]) Len() int { return q.size }

// Peek returns the oldest value of a queue that is not empty.
func (q *Queue[T]) Peek() T { return q.head }

// Push adds v as the newest value.
func (q *Queue[T]) Push(v T) {
	if q.size == 0 {
		q.head, q.size = v, 1
		return
	}
	q.pushBehind(v)
}

func (q *Queue[T]) pushBehind(v T) {
	behind := q.size - 1
	if q.rest == nil {
		q.rest = &ring[T]{slots: make([]T, firstRing)}
	}
	r := q.rest
	if behind == len(r.slots) {
		grown := make([]T, 2*behind)
		copy(grown[copy(grown, r.slots[r.start:]):], r.slots[:r.start])
		r.slots, r.start = grown, 0
	}
	r.slots[(r.start+behind)&(len(r.slots)-1)] = v
	q.size++
}

// Pop removes and returns the oldest value of a queue that is not empty.
func (q *Queue[T]) Pop() T {
	var zero T
	v := q.head
	q.head = zero
	if q.size--; q.size > 0 {
		r := q.rest
		q.head, r.slots[r.start] = r.slots[r.start], zero
		r.start = (r.start + 1) & (len(r.slots) - 1)
		if q.size == 1 && len(r.slots) > keptRing {
			q.rest = nil
		}
	}
	return v
}

// PopNewest removes and returns the newest value of a queue that is not empty.
func (q *Queue[T]) PopNewest() T {
	var zero T
	newest := &q.head
	if q.size--; q.size > 0 {
		newest = &q.rest.slots[(q.rest.start+q.size-1)&(len(q.rest.slots)-1)]
	}
	v := *newest
	*newest = zero
	return v
}

// Take empties the queue in constant time and returns what it held.
func (q *Queue[T]) Take() Queue[T] {
	taken := *q
	*q = Queue[T]{}
	return taken
}

// Slice returns a copy of the values, oldest first.
func (q *Queue[T]) Slice() []T {
	if q.size == 0 {
		return nil
	}
	values := append(make([]T, 0, q.size), q.head)
	for i := range q.size - 1 {
		values = append(values, q.rest.slots[(q.rest.start+i)&(len(q.rest.slots)-1)])
	}
	return values
}
