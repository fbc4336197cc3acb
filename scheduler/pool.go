package scheduler

import (
	"context"
	"fmt"
	"math"

	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
)

// A Pool is a [Scheduler] with one queue and a limited number of workers. Tasks
// start in the order they came, and none waits while a worker is free. Make one
// with [NewParallel] or [NewBounded]. In virtual time its tasks run on the virtual
// clock, under the same limits.
//
// Operators recover the panics of the functions they are given. A task passed
// straight to Schedule is like the body of a go statement: its panic is fatal.
type Pool env.Pool

// An Option configures a [Pool].
type Option interface{ applyTo(*env.Limits) }

type option func(*env.Limits)

func (o option) applyTo(l *env.Limits) { o(l) }

// QueueCap makes [Pool.Schedule] refuse a task once n are waiting for a worker. By
// default there is no limit. The task with which an operator such as PublishOn delivers
// its queue is never refused, as each subscription has at most one waiting.
func QueueCap(n int) Option {
	check.NotNegative("scheduler.QueueCap", "n", n)
	return option(func(l *env.Limits) { l.QueueCap = n })
}

// PerCore multiplies the workers of [NewBounded] by GOMAXPROCS, or by four in
// virtual time, where a test must not depend on the machine.
func PerCore() Option { return option(func(l *env.Limits) { l.PerCore = true }) }

// NewParallel returns a pool with one worker per core, for work that never blocks.
//
// Reactor: Schedulers.newParallel.
func NewParallel(opts ...Option) *Pool {
	return NewBounded(1, append([]Option{PerCore()}, opts...)...)
}

// NewBounded returns a pool that runs up to workers tasks at once, for work
// that blocks.
//
// Reactor: Schedulers.newBoundedElastic, and newSingle with one worker.
func NewBounded(workers int, opts ...Option) *Pool {
	check.Positive("scheduler.NewBounded", "workers", workers)
	limits := env.Limits{Workers: min(workers, math.MaxInt32), QueueCap: math.MaxInt}
	for _, opt := range opts {
		opt.applyTo(&limits)
	}
	return (*Pool)(env.NewPool(limits))
}

// Size returns how many tasks the pool can run at once under ctx, and its [QueueCap], which
// is math.MaxInt if it has none. See [PerCore] for why ctx matters.
func (p *Pool) Size(ctx context.Context) (workers, queueCap int) {
	limits := (*env.Pool)(p).Limits()
	return limits.MaxWorkers(env.RuntimeOf(ctx).Cores()), limits.QueueCap
}

// Schedule queues task and returns without waiting. If the pool is at its
// [QueueCap], the error matches [ErrRejected].
func (p *Pool) Schedule(ctx context.Context, task func(context.Context)) error {
	check.NotNil("scheduler.Pool.Schedule", "task", task != nil)
	pool := (*env.Pool)(p)
	if pool.Limits().Workers == 0 {
		return fmt.Errorf("%w: the Pool was not made by NewParallel or NewBounded", ErrRejected)
	}
	if !env.RuntimeOf(ctx).Submit(pool, &env.Call{Context: ctx, Func: task}, true) {
		return fmt.Errorf("%w: all workers are busy and the queue is at its cap of %d", ErrRejected, pool.Limits().QueueCap)
	}
	return nil
}
