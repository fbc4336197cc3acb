package stream

import "github.com/sluice/sluice/internal/env"

// Interruptible is the base of a stage that passes values straight on, but that
// something other than its upstream can end, from any goroutine.
type Interruptible[T any] struct {
	Arbiter

	Env    *env.Env
	Down   Subscriber[T]
	serial Serial
}

// OnSubscribe implements Subscriber.
func (i *Interruptible[T]) OnSubscribe(up Subscription) { i.Switch(up) }

// OnNext implements Subscriber.
func (i *Interruptible[T]) OnNext(v T) {
	i.Produced()
	if !i.serial.Enter() {
		Discard(i.Env, v)
		return
	}
	i.Down.OnNext(v)
	if i.serial.Leave() {
		Finish(i.Down, i.serial.Err())
	}
}

// OnError implements Subscriber.
func (i *Interruptible[T]) OnError(err error) { i.End(err) }

// OnComplete implements Subscriber.
func (i *Interruptible[T]) OnComplete() { i.End(nil) }

// End sends the first ending, as soon as no value is passing.
func (i *Interruptible[T]) End(err error) {
	if i.serial.End(i.Env, err) {
		Finish(i.Down, err)
	}
}

// Interrupt is End that also cancels the upstream.
func (i *Interruptible[T]) Interrupt(err error) {
	now := i.serial.End(i.Env, err)
	if err != nil {
		i.Env.SetCause(err)
	}
	i.Cancel()
	if now {
		Finish(i.Down, err)
	}
}
