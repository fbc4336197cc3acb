package flux

import (
	"cmp"
	"context"
	"errors"

	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// Using acquires a resource for each subscription, plays the Flux that use makes of
// it, and then releases it. acquire and release may block, as each runs on a
// goroutine of its own. To commit or roll back, see [Transaction].
//
//	use(r): -a-b-|
//	result: -a-b-|
//
// release runs exactly once for each resource that was acquired, when no function inside
// the Flux of use is running. Its context is not cancelled. That of acquire, once that has
// returned, lasts until release has.
//
// The resource stays open while one of its values is being delivered. A later step that
// needs the same resource, such as a pool's only connection, must therefore run in [Go].
//
// Demand: passed on. acquire is called on subscription.
//
// Termination: with the error of acquire, or else with the Flux of use, after release
// has returned. An error from release is joined to that ending or, after a cancel, to
// what the terminal returns.
//
// Reactor: Flux.using.
func Using[R, T any](
	acquire func(context.Context) (R, error),
	use func(R) Flux[T],
	release func(ctx context.Context, resource R) error,
) Flux[T] {
	check.NotNil("flux.Using", "acquire", acquire != nil)
	check.NotNil("flux.Using", "use", use != nil)
	check.NotNil("flux.Using", "release", release != nil)
	return define((&lifecycle[R, T]{
		acquire: acquire, use: use, releaseName: env.FuncOf(release),
		release: func(ctx context.Context, resource R, _ error) error { return release(ctx, resource) },
	}).attach)
}

// A lifecycle is the functions of a Using or a Transaction.
type lifecycle[R, T any] struct {
	acquire     func(context.Context) (R, error)
	use         func(R) Flux[T]
	release     func(ctx context.Context, resource R, cause error) error
	releaseName env.Func
	commits     bool
}

func (l *lifecycle[R, T]) attach(ctx context.Context, down Subscriber[T]) {
	u := &using[R, T]{lifecycle: l, env: env.Of(ctx), down: down}
	if !u.env.Scope.Enter() { // It stays inside until the resource has been released.
		stream.EndEmpty(down, context.Canceled)
		return
	}
	u.ctx.Init(u.env.Detached())
	u.scope = u.env.NewScope(env.TaskFunc(u.startRelease))
	u.scope.Enter()      // This is for Run.
	defer u.env.Start(u) // It is deferred so that the scopes are left even after a Goexit.
	down.OnSubscribe(u)
}

type using[R, T any] struct {
	stream.Arbiter
	*lifecycle[R, T]
	env   *env.Env
	down  Subscriber[T]
	ctx   env.CallContext // of acquire
	scope *env.Scope      // around the Flux of use

	resource R
	acquired bool

	// These change under the lock.
	ended  bool
	ending error // of the Flux of use, if that came before any cancel
	cause  error
}

// Run acquires the resource, and plays its Flux.
func (u *using[R, T]) Run() {
	defer u.scope.Leave()
	u.env.Pipeline.Run(func() { Defer(u.open).Attach(&u.scope.Env, u) })
}

func (u *using[R, T]) open(context.Context) Flux[T] {
	wanted, err := u.tryAcquire()
	switch {
	case !wanted:
		return Empty[T]()
	case err != nil:
		return Error[T](err)
	}
	return u.use(u.resource)
}

func (u *using[R, T]) tryAcquire() (wanted bool, err error) {
	defer func() { wanted = u.ctx.Return(err) }()
	if err := cmp.Or(u.ctx.Begin(), context.Cause(u.env)); err != nil {
		return false, err
	}
	defer Recover(&err)
	u.resource, err = u.acquire(&u.ctx)
	u.acquired = err == nil
	return true, err
}

func (u *using[R, T]) OnSubscribe(up Subscription) { u.Switch(up) }

func (u *using[R, T]) OnNext(v T) { u.down.OnNext(v) }

func (u *using[R, T]) OnComplete() { u.OnError(nil) }

func (u *using[R, T]) OnError(err error) {
	u.Lock()
	u.Detach()
	first := !u.ended
	if first {
		u.ended, u.ending, u.cause = true, err, err
	}
	u.Unlock()
	if first {
		u.close()
	} else {
		u.env.DropError(err)
	}
}

func (u *using[R, T]) Request(n int64) { u.scope.Env.Run(func() { u.Arbiter.Request(n) }) }

func (u *using[R, T]) Cancel() {
	cause := u.env.Cause()
	u.Lock()
	first := !u.ended
	if u.Cancelled = true; first {
		u.ended, u.cause = true, cause
	}
	u.Unlock()
	if first {
		defer u.close() // It is deferred because the cancel may run a hook that calls Goexit.
		u.ctx.Cancel(cause, env.FuncOf(u.acquire))
		u.Arbiter.Cancel()
	}
}

func (u *using[R, T]) close() {
	if u.scope.Close() {
		u.startRelease()
	}
}

func (u *using[R, T]) startRelease() {
	u.env.Start(env.TaskFunc(func() {
		defer u.env.Scope.Leave()
		u.env.Pipeline.Run(u.finish)
	}))
}

// finish releases the resource, and passes the ending on.
func (u *using[R, T]) finish() {
	ending := u.ending
	if err := u.tryRelease(); err != nil {
		ending = errors.Join(ending, &releaseError{err: err})
	}
	cancelled := u.IsCancelled()
	if cancelled {
		u.env.DropError(ending)
	} else {
		stream.Finish(u.down, ending)
	}
	// A timeout may have given up on the result just as it was sent, and not have cancelled yet.
	cause := u.env.Cause()
	cutIn := cancelled && !errors.Is(cause, context.Canceled) || errors.Is(cause, ErrTimeout)
	if cutIn && u.commits && u.cause == nil && ending == nil {
		u.env.CommittedDespite(cause)
	}
}

func (u *using[R, T]) tryRelease() (err error) {
	defer u.ctx.End(nil)
	if !u.acquired {
		return nil
	}
	defer u.env.WaitFor(u.releaseName)()
	defer Recover(&err)
	return u.release(context.WithoutCancel(u.env), u.resource, u.cause)
}

// A releaseError is one that must be reported even if its subscriber has gone.
type releaseError struct {
	err    error
	copies env.Copies
}

func (e *releaseError) Error() string      { return e.err.Error() }
func (e *releaseError) Unwrap() error      { return e.err }
func (e *releaseError) As(target any) bool { return e.copies.As(target) }
