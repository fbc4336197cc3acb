package scheduler

import (
	"context"
	"errors"
)

// A Scheduler decides where a task runs. The interface will never gain a method.
type Scheduler interface {
	// Schedule either arranges for task to be called once with ctx, even if ctx
	// has ended by then, or returns an error and never calls it.
	Schedule(ctx context.Context, task func(context.Context)) error
}

// ErrRejected is matched by the error of a Scheduler that has no room for a task.
var ErrRejected = errors.New("scheduler: task rejected")

// Immediate returns the Scheduler that runs each task at once, on the goroutine
// that schedules it.
//
// Reactor: Schedulers.immediate.
func Immediate() Scheduler { return immediate{} }

type immediate struct{}

func (immediate) Schedule(ctx context.Context, task func(context.Context)) error {
	task(ctx)
	return nil
}
