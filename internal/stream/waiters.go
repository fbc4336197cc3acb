package stream

import (
	"container/list"
	"context"
	"sync"

	"github.com/sluice/sluice/internal/env"
)

// Waiters are the goroutines that wait for room in a stage, whose lock guards them. They
// are woken in the order that they came, one for each free place. The zero value is ready.
type Waiters struct {
	asleep list.List // of chan struct{}
	woken  int       // and not yet back under the lock
}

// Len is how many have not returned from Wait.
func (w *Waiters) Len() int { return w.asleep.Len() + w.woken }

// Wait releases the lock until it is woken or ctx ends. The room may be gone again by then.
func (w *Waiters) Wait(ctx context.Context, lock sync.Locker) error {
	wake := make(chan struct{})
	place := w.asleep.PushBack(wake)
	lock.Unlock()
	err := env.Await(ctx, wake)
	if lock.Lock(); env.Closed(wake) {
		w.woken--
	}
	w.asleep.Remove(place)
	return err
}

// Wake sees to it that as many are awake as there is room for.
func (w *Waiters) Wake(room int) {
	for ; w.woken < room && w.asleep.Len() > 0; w.woken++ {
		close(w.asleep.Remove(w.asleep.Front()).(chan struct{}))
	}
}
