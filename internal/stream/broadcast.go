package stream

import (
	"container/list"
	"context"
	"math"
	"sync"

	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/queue"
)

// Broadcast gives each value to several readers, each of which has its own queue and
// its own pace. A [Hub], by contrast, has one queue and goes at the pace of the
// slowest. Set the exported fields before the first call.
type Broadcast[T any] struct {
	// History is how many of the latest values a new reader begins with.
	History int
	// Buffer is the most values that a reader's queue holds. One more pushes out the oldest.
	Buffer int
	// Inline runs the readers on the goroutine that emits. Otherwise each has its own.
	Inline bool
	// Shared means that values stay in the history for good, so none is ever discarded.
	Shared bool
	// OnLastCancel, if set, is called when the last reader has cancelled.
	OnLastCancel func()

	mu      sync.Mutex // taken before the lock of any reader
	readers list.List  // of *Reader[T]
	history queue.Queue[T]
	ended   bool
	result  error
}

// A Reader is one subscriber's place in a Broadcast.
type Reader[T any] struct {
	Branch[T]
	broadcast *Broadcast[T]
	place     *list.Element // nil unless it is in the Broadcast, whose lock guards it
}

// Join adds down as a reader. It calls nothing, so the caller may hold a lock. Signals
// flow once Open has been called on the result.
func (b *Broadcast[T]) Join(ctx context.Context, down Subscriber[T]) *Reader[T] {
	r := &Reader[T]{broadcast: b}
	r.Init(env.Of(ctx), r)
	r.Reserve(down)
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, v := range b.history.Slice() {
		r.Queue.Push(v)
	}
	if b.ended { // Nobody emits any more, so there is no need for a goroutine.
		r.End(b.result)
		return r
	}
	if !b.Inline {
		r.RunRemotely()
	}
	r.place = b.readers.PushBack(r)
	return r
}

// Readers is the number that have joined, and have neither cancelled nor been ended.
func (b *Broadcast[T]) Readers() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.readers.Len()
}

// Emit gives v to every reader and, if last is set, completes. It returns false, and
// does nothing, if the Broadcast has ended.
func (b *Broadcast[T]) Emit(v T, last bool) bool { return b.send([]T{v}, last, nil) }

// End ends every reader after its queued values. Only the first ending counts.
func (b *Broadcast[T]) End(err error) { b.send(nil, true, err) }

// send fills all the queues in one step, so that every reader sees the same order,
// and only then lets the readers deliver.
func (b *Broadcast[T]) send(values []T, end bool, result error) bool {
	b.mu.Lock()
	if b.ended {
		b.mu.Unlock()
		return false
	}
	pushWithin(&b.history, b.History, values)
	b.ended, b.result = end, result
	updates := make([]update[T], 0, b.readers.Len())
	for place := b.readers.Front(); place != nil; {
		r := place.Value.(*Reader[T])
		place = place.Next()
		r.Lock()
		updates = append(updates, update[T]{r, pushWithin(&r.Queue, b.Buffer, values)})
		if end {
			r.End(result)
			b.removeLocked(r)
		}
		r.Unlock()
	}
	b.mu.Unlock()
	eachDespiteGoexit(updates, func(u update[T]) {
		u.reader.Lock()
		u.reader.DrainAndUnlock()
	})
	eachDespiteGoexit(updates, func(u update[T]) {
		for _, v := range u.lost {
			u.reader.Drop(v)
		}
	})
	return true
}

// eachDespiteGoexit calls fn for each update. If a reader ends the goroutine, that one
// fails and the rest still have their turn.
func eachDespiteGoexit[T any](updates []update[T], fn func(update[T])) {
	defer func() {
		if len(updates) > 0 {
			defer eachDespiteGoexit(updates[1:], fn)
			updates[0].reader.Env.Pipeline.FailForGoexit()
		}
	}()
	for ; len(updates) > 0; updates = updates[1:] {
		fn(updates[0])
	}
}

type update[T any] struct {
	reader *Reader[T]
	lost   []T
}

// pushWithin adds values to q, and returns the oldest ones that had to make room.
func pushWithin[T any](q *queue.Queue[T], limit int, values []T) (lost []T) {
	for _, v := range values {
		if q.Push(v); q.Len() > limit {
			lost = append(lost, q.Pop())
		}
	}
	return lost
}

func (b *Broadcast[T]) removeLocked(r *Reader[T]) {
	b.readers.Remove(r.place)
	r.place = nil
}

// Stop implements Stage.
func (r *Reader[T]) Stop() {
	b := r.broadcast
	b.mu.Lock()
	last := r.place != nil && b.readers.Len() == 1
	if r.place != nil {
		b.removeLocked(r)
	}
	b.mu.Unlock()
	if last && b.OnLastCancel != nil {
		b.OnLastCancel()
	}
}

// Drop implements Stage.
func (r *Reader[T]) Drop(v T) {
	if !r.broadcast.Shared {
		r.Branch.Drop(v)
	}
}

// Wake implements Waker.
func (r *Reader[T]) Wake() { r.Env.Runtime.Go(r) }

// Run implements env.Task.
func (r *Reader[T]) Run() { r.Env.Pipeline.Run(func() { r.Resume(math.MaxInt) }) }
