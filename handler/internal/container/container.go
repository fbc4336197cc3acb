// Package container has the containers of a handler. Each gives its memory back as it
// empties, and the zero value of each is ready to use.
package container

import (
	"container/heap"
	"maps"
)

// shrinkAbove is the size from which giving memory back is worth an allocation later.
const shrinkAbove = 256

// A Map is a map that shrinks, which Go's never do.
type Map[K comparable, V any] struct {
	entries map[K]V
	peak    int
}

// Get returns the zero value for a key that is missing.
func (m *Map[K, V]) Get(key K) V { return m.entries[key] }

// Set adds or replaces the value of key.
func (m *Map[K, V]) Set(key K, value V) {
	if m.entries == nil {
		m.entries = map[K]V{}
	}
	m.entries[key] = value
	m.peak = max(m.peak, len(m.entries))
}

// Delete removes key, if it is there.
func (m *Map[K, V]) Delete(key K) {
	delete(m.entries, key)
	if m.peak > shrinkAbove && len(m.entries) < m.peak/8 {
		smaller := make(map[K]V, len(m.entries)) // maps.Clone would keep the capacity.
		maps.Copy(smaller, m.entries)
		m.entries, m.peak = smaller, len(smaller)
	}
}

// A Queue gives out its items in the order that they came.
type Queue[T any] struct {
	items []T
	first int
}

// Len is the number of items.
func (q *Queue[T]) Len() int { return len(q.items) - q.first }

// Push adds item at the end.
func (q *Queue[T]) Push(item T) { q.items = append(q.items, item) }

// Pop removes the first item, which must exist.
func (q *Queue[T]) Pop() (item T) {
	item, q.items[q.first] = q.items[q.first], item
	switch q.first++; {
	case q.first > shrinkAbove && q.first > 2*q.Len():
		q.items, q.first = append([]T(nil), q.items[q.first:]...), 0
	case q.Len() == 0:
		q.items, q.first = q.items[:0], 0
	}
	return item
}

// A Position is embedded in the items of a [Heap], each of which is in one at most.
type Position struct{ fromOne int }

func (p *Position) position() *int { return &p.fromOne }

// An Item is what a [Heap] holds.
type Item[T any] interface {
	Before(T) bool
	position() *int
}

// A Heap has its least item first. Any item can be changed or removed.
type Heap[T Item[T]] []T

// Put adds item, or moves it to where it now belongs.
func (h *Heap[T]) Put(item T) {
	if at := *item.position(); at > 0 {
		heap.Fix((*heapOrder[T])(h), at-1)
	} else {
		heap.Push((*heapOrder[T])(h), item)
	}
}

// Remove takes item out, and reports whether it was in.
func (h *Heap[T]) Remove(item T) bool {
	at := *item.position()
	if at > 0 {
		heap.Remove((*heapOrder[T])(h), at-1)
	}
	return at > 0
}

// heapOrder is a Heap with the methods of heap.Interface.
type heapOrder[T Item[T]] []T

func (h *heapOrder[T]) Len() int { return len(*h) }

func (h *heapOrder[T]) Less(i, j int) bool { return (*h)[i].Before((*h)[j]) }

func (h *heapOrder[T]) Swap(i, j int) {
	items := *h
	items[i], items[j] = items[j], items[i]
	*items[i].position(), *items[j].position() = i+1, j+1
}

func (h *heapOrder[T]) Push(item any) {
	*h = append(*h, item.(T))
	*item.(T).position() = len(*h)
}

func (h *heapOrder[T]) Pop() any {
	items, last := *h, len(*h)-1
	*items[last].position() = 0
	clear(items[last:])
	if *h = items[:last]; last == 0 && cap(items) > shrinkAbove {
		*h = nil
	}
	return nil
}
