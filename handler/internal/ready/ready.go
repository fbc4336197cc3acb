// Package ready is the queue of the events that are ready, and wait for a worker. An
// event goes through it only if the workers' own queue will not do: as for a revisit, a
// batch or a priority.
package ready

import (
	"context"
	"sync"

	"github.com/sluice/sluice/handler/internal/container"
	"github.com/sluice/sluice/handler/internal/ledger"
)

// A Queue gives its items to free workers. It asks for one worker at a time, and decides
// what that one gets only when it has come.
type Queue[T any] struct {
	// Recruit has work called on a worker, or else refused called. It must not block.
	Recruit func(ctx context.Context, work func(), refused func(error))
	// Run is given the first items of one Line, or one item and why it gets no worker.
	Run func(items []T, refusal error)
	// MaxBatch is the most items that a worker takes.
	MaxBatch int
	// MaxWorkers is how many workers it may have at once. If nil, there is no limit.
	MaxWorkers func() int
	// Raises must be set for [Line.Raise] to have an effect.
	Raises bool

	mu         sync.Mutex
	lines      container.Heap[*Line[T]] // those that are not empty
	added      uint64
	workers    int
	recruiting bool
}

// A Line is the items of one subscription.
type Line[T any] struct {
	container.Position
	queue   *Queue[T]
	ctx     context.Context //nolint:containedctx // It is an argument kept for later.
	entries container.Heap[*entry[T]]
	byKeys  container.Map[ledger.Keys, *entry[T]]
}

// Before implements container.Item.
func (l *Line[T]) Before(other *Line[T]) bool { return l.entries[0].Before(other.entries[0]) }

type entry[T any] struct {
	container.Position
	item     T
	keys     ledger.Keys
	priority int
	number   uint64
}

// Before implements container.Item.
func (e *entry[T]) Before(other *entry[T]) bool {
	return e.priority > other.priority || e.priority == other.priority && e.number < other.number
}

// NewLine returns a Line whose workers are recruited with ctx.
func (q *Queue[T]) NewLine(ctx context.Context) *Line[T] { return &Line[T]{queue: q, ctx: ctx} }

// Add queues item behind all those of its priority or higher, in any line.
func (l *Line[T]) Add(item T, keys ledger.Keys, priority int) {
	q := l.queue
	q.mu.Lock()
	q.added++
	e := &entry[T]{item: item, keys: keys, priority: priority, number: q.added}
	if l.entries.Put(e); q.Raises {
		l.byKeys.Set(keys, e)
	}
	q.lines.Put(l)
	q.recruitAndUnlock()
}

// Raise gives the item with these keys, if there is one, at least that priority.
func (l *Line[T]) Raise(keys ledger.Keys, priority int) {
	l.queue.mu.Lock()
	defer l.queue.mu.Unlock()
	if e := l.byKeys.Get(keys); e != nil && e.priority < priority {
		e.priority = priority
		l.entries.Put(e)
		l.queue.lines.Put(l)
	}
}

func (q *Queue[T]) recruitAndUnlock() {
	if q.recruiting || len(q.lines) == 0 || q.MaxWorkers != nil && q.workers >= q.MaxWorkers() {
		q.mu.Unlock()
		return
	}
	q.recruiting = true
	ctx := q.lines[0].ctx
	q.mu.Unlock()
	q.Recruit(ctx, func() { q.work(q.MaxBatch, nil) }, func(err error) { q.work(1, err) })
}

// work always finds an item, as nothing else takes any.
func (q *Queue[T]) work(most int, refusal error) {
	q.mu.Lock()
	l := q.lines[0]
	q.lines.Remove(l)
	items := make([]T, min(most, len(l.entries)))
	for i := range items {
		e := l.entries[0]
		items[i] = e.item
		l.entries.Remove(e)
		l.byKeys.Delete(e.keys)
	}
	if len(l.entries) > 0 {
		q.lines.Put(l)
	}
	q.workers++
	q.recruiting = false
	q.recruitAndUnlock()
	defer func() {
		q.mu.Lock()
		q.workers--
		q.recruitAndUnlock()
	}()
	q.Run(items, refusal)
}
