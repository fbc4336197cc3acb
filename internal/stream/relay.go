package stream

import (
	"context"

	"github.com/sluice/sluice/internal/env"
)

// Relay is the base of a stage that handles each value as it comes and holds
// none. The stage embeds it and adds OnNext. Demand and cancellation go straight
// to the upstream, and as signals are serial there is no lock.
type Relay[R any] struct {
	Env  *env.Env
	Down Subscriber[R]
	Up   Subscription
	// Done is set once Down has had its terminal signal. Values that were
	// already on their way must then be discarded.
	Done bool
}

// NewRelay returns the Relay for a stage that feeds down.
func NewRelay[R any](ctx context.Context, down Subscriber[R]) Relay[R] {
	return Relay[R]{Env: env.Of(ctx), Down: down}
}

// OnSubscribe gives Down the upstream's own Subscription.
func (r *Relay[R]) OnSubscribe(up Subscription) {
	r.Up = up
	r.Down.OnSubscribe(up)
}

// OnError passes the error on.
func (r *Relay[R]) OnError(err error) { r.finish(err) }

// OnComplete passes the completion on.
func (r *Relay[R]) OnComplete() { r.finish(nil) }

// Quit cancels the upstream and ends Down, with err if there is one.
func (r *Relay[R]) Quit(err error) {
	if err != nil {
		r.Env.SetCause(err)
	}
	r.Up.Cancel()
	r.finish(err)
}

func (r *Relay[R]) finish(err error) {
	if r.Done {
		r.Env.DropError(err)
		return
	}
	r.Done = true
	Finish(r.Down, err)
}

// FailOn deals with a value that the user's function of r failed on.
func FailOn[T, R any](r *Relay[R], err error, v T) {
	if Skip(r.Env, err, v) {
		r.Up.Request(1)
	} else {
		r.Quit(err)
	}
}
