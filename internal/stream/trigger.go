package stream

import (
	"sync/atomic"

	"github.com/sluice/sluice/internal/env"
)

// Trigger is a Subscriber that waits for the first signal of a companion Flux,
// such as a quiet period or a backoff.
type Trigger[T any] struct {
	env   *env.Env
	up    Arbiter
	spent atomic.Bool
	fire  func(emitted bool, err error)
}

// NewTrigger returns a Trigger that calls fire at most once.
func NewTrigger[T any](e *env.Env, fire func(emitted bool, err error)) *Trigger[T] {
	return &Trigger[T]{env: e, up: Arbiter{demand: 1}, fire: fire}
}

// OnSubscribe implements Subscriber.
func (t *Trigger[T]) OnSubscribe(up Subscription) { t.up.Switch(up) }

// OnNext implements Subscriber.
func (t *Trigger[T]) OnNext(T) {
	t.up.Cancel()
	t.signal(true, nil)
}

// OnError implements Subscriber.
func (t *Trigger[T]) OnError(err error) { t.signal(false, err) }

// OnComplete implements Subscriber.
func (t *Trigger[T]) OnComplete() { t.signal(false, nil) }

func (t *Trigger[T]) signal(emitted bool, err error) {
	if t.spent.Swap(true) {
		t.env.DropError(err)
	} else {
		t.fire(emitted, err)
	}
}

// Request does nothing. It lets a Trigger stand in for an Arbiter's upstream.
func (t *Trigger[T]) Request(int64) {}

// Cancel stops waiting. A signal that is already on its way may still fire.
func (t *Trigger[T]) Cancel() {
	if !t.spent.Swap(true) {
		t.up.Cancel()
	}
}
