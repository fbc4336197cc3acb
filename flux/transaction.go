package flux

import (
	"context"
	"sync/atomic"

	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// Transaction calls begin, reads the Flux that work makes to its end, calls finish, and
// emits the values only if that succeeded. So whoever has seen a value knows that it is
// committed, under Zip, Take and BlockFirst too.
//
//	work(r): -a-b-|
//	result:  -----(ab|)
//
// finish runs exactly once for each begin that succeeded, when no function inside the work
// is running. It should commit if cause is nil, and otherwise roll back: the cause is then the
// error of the work, or the reason for a cancel. A cancel does not stop finish. If a timeout
// cuts in on a commit that then succeeds, Retry passes the error on and does not commit again.
// The context of begin, once that has returned, lasts until finish has, as database/sql needs.
//
// Demand: begin is called at the first request. The work is read without limit, and its
// values are kept in memory.
//
// Termination: completes after the values. The error of begin, work or finish discards
// them. After a cancel, an error from finish is joined to what the terminal returns.
//
// Reactor: Mono.usingWhen.
func Transaction[R, T any](
	begin func(context.Context) (R, error),
	work func(R) Flux[T],
	finish func(ctx context.Context, resource R, cause error) error,
) Flux[T] {
	check.NotNil("flux.Transaction", "begin", begin != nil)
	check.NotNil("flux.Transaction", "work", work != nil)
	check.NotNil("flux.Transaction", "finish", finish != nil)
	steps := define((&lifecycle[R, T]{begin, work, finish, env.FuncOf(finish), true}).attach)
	return define(func(ctx context.Context, down Subscriber[T]) {
		t := &transaction[T]{steps: steps}
		t.Init(ctx, t, down)
		t.Outlet.OnSubscribe(&t.up)
	})
}

// transaction keeps back the values of its steps until they have completed.
type transaction[T any] struct {
	stream.Outlet[T]
	steps Flux[T]
	up    stream.Arbiter
	begun atomic.Bool
}

func (t *transaction[T]) Request(n int64) {
	if t.Outlet.Request(n); !t.begun.Swap(true) {
		t.up.Request(Unbounded)
		t.steps.Attach(t.Env, t)
	}
}

func (t *transaction[T]) OnSubscribe(up Subscription) { t.up.Switch(up) }

func (t *transaction[T]) OnNext(v T) { t.Push(v) }

func (t *transaction[T]) Claim() bool { return t.Ended() && t.Outlet.Claim() }
