package sink

import (
	"context"
	"errors"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/queue"
	"github.com/sluice/sluice/internal/stream"
	"github.com/sluice/sluice/scheduler"
)

// maxStreak is how many values one goroutine delivers in a row while others wait in
// Emit. Without a limit, they could keep it from ever returning.
const maxStreak = 1024

var errSecondSubscriber = errors.New("sink: a unicast sink allows only one subscriber")

// buffer is the kind of sink whose subscribers share one queue.
type buffer[T any] struct {
	stream.Hub[T]

	size        int
	historySize int

	history    queue.Queue[T]
	subscribed bool
	room       chan struct{} // closed to wake those that wait in Emit
	waiting    int           // each of them will call DrainAndUnlock when it wakes
	streak     int           // values delivered in a row
}

func newBuffer[T any](constructor string, size int) *buffer[T] {
	check.Positive(constructor, "buffer", size)
	b := &buffer[T]{size: size}
	b.Init(b)
	return b
}

func (b *buffer[T]) Emit(ctx context.Context, v T) error {
	if b.Pass(v) {
		return nil
	}
	b.Lock()
	for b.full() && !b.Ended() {
		room := b.joinWaitersLocked()
		b.Unlock()
		err := scheduler.Await(ctx, room)
		b.Lock()
		b.waiting--
		if b.full() {
			b.DrainAndUnlock() // The deliveries may have been left to this goroutine.
			if err != nil {
				return err
			}
			b.Lock()
		}
	}
	return b.offerAndUnlock(v)
}

func (b *buffer[T]) TryEmit(v T) error {
	if b.Pass(v) {
		return nil
	}
	b.Lock()
	return b.offerAndUnlock(v)
}

func (b *buffer[T]) full() bool { return b.Queue.Len() >= b.size }

// offerAndUnlock is called with the lock, and releases it.
func (b *buffer[T]) offerAndUnlock(v T) (err error) {
	switch {
	case b.Ended():
		err = ErrClosed
	case b.full():
		err = ErrFull
	case b.historySize == 0:
		b.PushAndUnlock(v)
		return nil
	default:
		b.Queue.Push(v)
	}
	b.DrainAndUnlock()
	return err
}

func (b *buffer[T]) joinWaitersLocked() <-chan struct{} {
	if b.room == nil {
		b.room = make(chan struct{})
	}
	b.waiting++
	return b.room
}

func (b *buffer[T]) wakeEmitters() {
	if b.room != nil {
		close(b.room)
		b.room = nil
	}
}

func (b *buffer[T]) Close(err error) {
	b.Lock()
	b.End(err)
	b.wakeEmitters()
	b.DrainAndUnlock()
}

// Stop implements stream.Stage.
func (b *buffer[T]) Stop() { b.Close(nil) }

// Claim implements stream.Stage.
func (b *buffer[T]) Claim() bool {
	if b.waiting > 0 && b.streak >= maxStreak {
		b.streak = 0
		b.wakeEmitters()
		return false
	}
	if b.Members() == 0 && b.historySize == 0 || !b.ClaimAll() {
		if b.streak = 0; !b.full() {
			b.wakeEmitters()
		}
		return false
	}
	b.streak++
	if b.historySize > 0 {
		if b.history.Len() == b.historySize {
			b.history.Pop()
		}
		b.history.Push(b.Queue.Peek())
	}
	// While values keep leaving, a large buffer lets some room gather, so that its
	// emitters are not woken for every one.
	if room := b.size - b.Queue.Len() + 1; room >= min(b.size/32, 32) {
		b.wakeEmitters()
	}
	return true
}

func (b *buffer[T]) Attach(ctx context.Context, down flux.Subscriber[T]) {
	b.Lock()
	if b.Exclusive && b.subscribed {
		b.Unlock()
		stream.EndEmpty(down, errSecondSubscriber)
		return
	}
	b.subscribed = true
	member, history := b.Join(), b.history.Slice()
	b.Unlock()
	if len(history) == 0 {
		member.Attach(ctx, down)
		return
	}
	flux.Concat(flux.FromSlice(history), flux.New(member.Attach)).Attach(ctx, stream.WithCleanup(member.Cancel, down))
}
