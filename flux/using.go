package flux

import (
	"context"
	"errors"
	"log/slog"

	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// Using acquires a resource for each subscription, plays the Flux that use makes of
// it, and then releases it. acquire and release may block, as each runs on a
// goroutine of its own. A terminal does not return until release has.
//
//	use(r): -a-b-|
//	result: -a-b-|
//
// release runs exactly once for each resource that was acquired, when every function
// inside the Flux of use has returned. Its context is not cancelled. Its cause is nil
// if that Flux completed, and otherwise the error or the reason for the cancel. The
// context of acquire lasts until release has returned, as database/sql needs for a
// transaction, unless the subscription ends while acquire is still running.
//
// Take and BlockFirst cancel their source, which release sees as a cause, so read a
// transaction with BlockLast. A Timeout below Using cancels it and does not wait. If
// a retry must wait for the release, put the Timeout inside use.
//
// The resource is also held for as long as the stages below are being called with one of
// its values. Suppose that a Take follows Using, and a later step waits for the same
// resource, such as a pool's only connection. That step must run in [Go]: in [FromFunc]
// it would block the call that still holds the resource.
//
// release does not wait for a source above Share or Cache, which other subscribers may
// share.
//
// Demand: passed on. acquire is called on subscription.
//
// Termination: with the error of acquire, or else with the Flux of use, after release
// has returned. An error from release is joined to that ending or, after a cancel, to
// what the terminal returns.
//
// Reactor: Flux.using and Flux.usingWhen.
func Using[R, T any](
	acquire func(context.Context) (R, error),
	use func(R) Flux[T],
	release func(ctx context.Context, resource R, cause error) error,
) Flux[T] {
	check.NotNil("flux.Using", "acquire", acquire != nil)
	check.NotNil("flux.Using", "use", use != nil)
	check.NotNil("flux.Using", "release", release != nil)
	return New(func(ctx context.Context, down Subscriber[T]) {
		u := &using[R, T]{env: env.Of(ctx), down: down, acquire: acquire, use: use, release: release}
		u.ctx, u.endContext = env.WithCancel(context.WithoutCancel(u.env))
		u.calls = env.NewResource(func() { u.env.Runtime.Go((*usingRelease[R, T])(u)) })
		u.calls.Enter() // This hold is Run's, and the first is the subscription's.
		down.OnSubscribe(u)
		if err := u.start(); err != nil {
			u.endContext(nil)
			down.OnError(err)
		}
	})
}

type using[R, T any] struct {
	stream.Arbiter
	env.JobPlace
	env     *env.Env
	down    Subscriber[T]
	acquire func(context.Context) (R, error)
	use     func(R) Flux[T]
	release func(context.Context, R, error) error

	ctx        context.Context //nolint:containedctx // It lives as long as the resource.
	endContext context.CancelCauseFunc
	calls      *env.Resource

	// These change under the lock.
	resource R
	acquired bool
	ended    bool
	cause    error
}

// start makes an enclosing Using, and the terminal, wait for this one.
func (u *using[R, T]) start() error {
	if !u.env.Resource.Enter() {
		return env.ErrReleased
	}
	u.env.Pipeline.MarkLongJob()
	err := u.env.StartJob(u)
	if err != nil {
		u.env.Resource.Leave()
	}
	return err
}

func (u *using[R, T]) Run() {
	defer u.calls.Leave()
	u.env.Pipeline.Run(func() {
		var source Flux[T]
		if err := try(func() { source = u.open() }); err != nil {
			source = Error[T](err)
		}
		source.Attach(env.Derive(u.env, func(e *env.Env) { e.Resource = u.calls }), u)
	})
}

// open acquires the resource, and returns what is to be played.
func (u *using[R, T]) open() Flux[T] {
	if u.ctx.Err() != nil {
		return Empty[T]()
	}
	resource, err := u.acquire(u.ctx)
	if err != nil {
		return Error[T](err)
	}
	u.Lock()
	u.resource, u.acquired = resource, true
	cancelled := u.ended
	u.Unlock()
	if cancelled {
		return Empty[T]()
	}
	return u.use(resource)
}

func (u *using[R, T]) OnSubscribe(up Subscription) { u.Switch(up) }

func (u *using[R, T]) OnNext(v T) { u.down.OnNext(v) }

func (u *using[R, T]) OnComplete() { u.OnError(nil) }

func (u *using[R, T]) OnError(err error) {
	u.Forget()
	if first, _ := u.end(err); first {
		u.calls.Leave()
	}
}

func (u *using[R, T]) Cancel() {
	cause := u.env.Cause()
	first, acquired := u.end(cause)
	if first {
		defer u.calls.Leave()
	}
	if !acquired {
		u.endContext(cause)
	}
	u.Arbiter.Cancel()
}

// end records the first ending or cancel.
func (u *using[R, T]) end(cause error) (first, acquired bool) {
	u.Lock()
	defer u.Unlock()
	if first = !u.ended; first {
		u.ended, u.cause = true, cause
	}
	return first, u.acquired
}

// usingRelease is the task that follows the last call inside a using.
type usingRelease[R, T any] using[R, T]

func (r *usingRelease[R, T]) Run() {
	u := (*using[R, T])(r)
	u.env.Pipeline.Run(func() {
		if wanted, ending := u.close(); wanted {
			stream.Finish(u.down, ending)
		}
	})
}

// close releases the resource, and returns the ending and whether it is still wanted.
func (u *using[R, T]) close() (wanted bool, ending error) {
	defer u.env.Pipeline.End(u)
	defer u.env.Resource.Leave()
	defer u.endContext(nil)
	var err error
	if u.acquired {
		if panicked := try(func() { err = u.release(context.WithoutCancel(u.env), u.resource, u.cause) }); panicked != nil {
			err = panicked
		}
	}
	u.Lock()
	wanted = !u.Cancelled
	u.Unlock()
	if err == nil {
		return wanted, u.cause
	}
	// Once the context has ended, its cause takes the place of any other ending.
	if (!wanted || u.env.Err() != nil) && !u.env.Pipeline.AddLateError(err) {
		slog.ErrorContext(u.env, "flux.Using: release failed after a cancel", "error", err)
	}
	return wanted, errors.Join(u.cause, err)
}
