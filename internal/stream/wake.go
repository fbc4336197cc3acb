package stream

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/scheduler"
)

// Wake runs a stage's task on s. A scheduler.Pool never refuses such a task.
func Wake(e *env.Env, s scheduler.Scheduler, task env.Task) error {
	if pool := PoolOf(s); pool != nil {
		e.Runtime.Submit(pool, task, false)
		return nil
	}
	if err := s.Schedule(e, func(context.Context) { task.Run() }); err != nil {
		return fmt.Errorf("scheduling on %T: %w", s, err)
	}
	return nil
}

// PoolOf returns the pool that s is, or nil if s is any other scheduler.
func PoolOf(s scheduler.Scheduler) *env.Pool {
	p, _ := s.(*scheduler.Pool)
	if pool := (*env.Pool)(p); pool != nil && pool.Limits().Workers > 0 {
		return pool
	}
	return nil
}

// IsImmediate reports whether s is [scheduler.Immediate].
func IsImmediate(s scheduler.Scheduler) bool { return s == scheduler.Immediate() }
