package stream

import (
	"container/list"
	"context"
	"math"
	"sync"

	"github.com/sluice/sluice/internal/env"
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
	// Shared means that values stay in the history for good, so none is ever discarded
	// and Buffer does not apply.
	Shared bool
	// OnLastLeaving, if set, is called with the Env of the last reader, when that has
	// cancelled or is about to be ended.
	OnLastLeaving func(e *env.Env, cancelled bool)

	mu      sync.Mutex // taken before the lock of any reader
	readers list.List  // of *Reader[T]
	history []T
	ended   bool
	result  error
}

// A Reader is one subscriber's place in a Broadcast.
type Reader[T any] struct {
	Branch[T]
	broadcast *Broadcast[T]
	place     *list.Element // nil unless it is in the Broadcast, whose lock guards it

	// A reader of shared values queues one at a time, so that it copies no history.
	unread []T
	seen   int // how much of the history has been added to unread
}

// Join adds down as a reader. It calls nothing, so the caller may hold a lock. Signals
// flow once Open has been called on the result.
func (b *Broadcast[T]) Join(ctx context.Context, down Subscriber[T]) *Reader[T] {
	r := &Reader[T]{broadcast: b}
	r.Init(env.Of(ctx), r)
	r.Reserve(r.Env, down)
	if b.Inline {
		r.Down = Entering(r.Env, down)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	r.addLocked(b.history)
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
func (b *Broadcast[T]) Emit(v T, last bool) bool {
	sent, _ := b.send([]T{v}, last, nil)
	return sent
}

// End ends every reader after its queued values, and reports whether there was any. Only the
// first ending counts.
func (b *Broadcast[T]) End(err error) (heard bool) {
	_, readers := b.send(nil, true, err)
	return readers > 0
}

// send fills all the queues in one step, so that every reader sees the same order,
// and only then lets the readers deliver.
func (b *Broadcast[T]) send(values []T, end bool, result error) (sent bool, readers int) {
	b.mu.Lock()
	if b.ended {
		b.mu.Unlock()
		return false, 0
	}
	if b.history = append(b.history, values...); len(b.history) > b.History {
		clear(b.history[:1])
		b.history = b.history[1:]
	}
	b.ended, b.result = end, result
	updates := make([]update[T], 0, b.readers.Len())
	for place := b.readers.Front(); place != nil; {
		r := place.Value.(*Reader[T])
		place = place.Next()
		r.Lock()
		updates = append(updates, update[T]{r, r.addLocked(values)})
		if end {
			r.End(result)
			b.removeLocked(r)
		}
		r.Unlock()
	}
	b.mu.Unlock()
	if end && len(updates) > 0 {
		env.CopyError(result, len(updates)-1)
		if b.OnLastLeaving != nil {
			b.OnLastLeaving(updates[len(updates)-1].reader.Env, false)
		}
	}
	defer Each(updates, func(u update[T]) {
		if len(u.lost) > 0 {
			u.reader.Env.Pipeline.Run(func() { Each(u.lost, u.reader.Drop) })
		}
	})
	Each(updates, func(u update[T]) { u.reader.Flush() })
	return true, len(updates)
}

type update[T any] struct {
	reader *Reader[T]
	lost   []T
}

// addLocked adds values, which end the history, to what r has to read. It returns the oldest
// ones that had to make room. It needs both locks.
func (r *Reader[T]) addLocked(values []T) (lost []T) {
	if b := r.broadcast; b.Shared {
		r.unread, r.seen = b.history[r.seen-len(r.unread):], len(b.history)
		if r.Queue.Len() == 0 {
			r.queueNext()
		}
		return nil
	}
	for _, v := range values {
		if r.Queue.Push(v); r.Queue.Len() > r.broadcast.Buffer {
			lost = append(lost, r.Queue.Pop())
		}
	}
	return lost
}

func (r *Reader[T]) queueNext() {
	if len(r.unread) > 0 {
		r.Queue.Push(r.unread[0])
		r.unread = r.unread[1:]
	}
}

// Claim implements Stage.
func (r *Reader[T]) Claim() bool {
	claimed := r.Branch.Claim()
	if claimed {
		r.queueNext()
	}
	return claimed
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
	if last && b.OnLastLeaving != nil {
		b.OnLastLeaving(r.Env, true)
	}
}

// Drop implements Stage.
func (r *Reader[T]) Drop(v T) {
	if !r.broadcast.Shared {
		r.Branch.Drop(v)
	}
}

// Wake implements Waker.
func (r *Reader[T]) Wake() { r.Env.Start(r) }

// Run implements env.Task.
func (r *Reader[T]) Run() { r.Env.Run(func() { r.Resume(math.MaxInt) }) }
