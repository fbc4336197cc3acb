package stream

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/scheduler"
)

// Wake runs the task that delivers a stage's queue on s. A scheduler.Pool never refuses one.
func Wake(e *env.Env, s scheduler.Scheduler, task env.Task) error { return Schedule(e, s, task, false) }

// Schedule runs a stage's task on s. Only a refusable one is subject to the cap of a scheduler.Pool.
func Schedule(e *env.Env, s scheduler.Scheduler, task env.Task, refusable bool) error {
	if IsImmediate(s) {
		task.Run()
		return nil
	}
	e.Scope.MarkConcurrent()
	if pool := PoolOf(s); pool != nil && e.Runtime.Submit(pool, task, refusable) {
		return nil
	}
	// A pool that has just refused the task says why here.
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
