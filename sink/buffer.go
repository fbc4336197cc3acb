package sink

import (
	"context"

	"github.com/sluice/sluice/internal/stream"
)

// maxStreak is how many values one goroutine delivers in a row while others wait in
// Emit. Without a limit, they could keep it from ever returning.
const maxStreak = 1024

// buffer is the emitters' end of a sink that has one queue, whose lock guards it.
type buffer[T any] struct {
	drain    *stream.Drain[T]
	size     int
	emitters stream.Waiters // each of them will call DrainAndUnlock when it wakes
	streak   int            // values delivered in a row
}

func (b *buffer[T]) room() int { return b.size - b.drain.Queue.Len() }

func (b *buffer[T]) Emit(ctx context.Context, v T) error {
	d := b.drain
	d.Lock()
	for b.room() <= 0 && !d.Ended() {
		if err := b.emitters.Wait(ctx, d); b.room() <= 0 {
			d.DrainAndUnlock() // The deliveries may have been left to this goroutine.
			if err != nil {
				return err
			}
			d.Lock()
		}
	}
	return b.offerAndUnlock(v)
}

func (b *buffer[T]) TryEmit(v T) error {
	b.drain.Lock()
	return b.offerAndUnlock(v)
}

// offerAndUnlock is called with the lock, and releases it.
func (b *buffer[T]) offerAndUnlock(v T) (err error) {
	switch {
	case b.drain.Ended():
		err = ErrClosed
	case b.room() <= 0:
		err = ErrFull
	case b.emitters.Len() > 0: // It is a claim from the queue that wakes the next of them.
		b.drain.Queue.Push(v)
	default:
		b.drain.PushAndUnlock(v)
		return nil
	}
	b.drain.DrainAndUnlock()
	return err
}

func (b *buffer[T]) Close(err error) {
	b.drain.Lock()
	b.drain.End(err)
	b.emitters.Wake(b.emitters.Len())
	b.drain.DrainAndUnlock()
}

// handsOver reports whether the goroutine that is delivering should stop, as an emitter
// has been woken to go on in its place.
func (b *buffer[T]) handsOver() bool {
	if b.streak < maxStreak || b.emitters.Len() == 0 {
		return false
	}
	b.streak = 0
	b.emitters.Wake(max(b.room(), 1))
	return true
}

// noteClaim wakes the emitters that a Claim has made room for, and returns its result.
func (b *buffer[T]) noteClaim(claimed bool) bool {
	if !claimed {
		b.streak = 0
		b.emitters.Wake(b.room())
		return false
	}
	// While values keep leaving, a large buffer lets some room gather, so that an
	// emitter is not woken for every one.
	if b.streak++; b.room()+1 >= min(b.size/32, 32) {
		b.emitters.Wake(b.room() + 1)
	}
	return true
}
