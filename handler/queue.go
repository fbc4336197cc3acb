package handler

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/handler/internal/ledger"
	"github.com/sluice/sluice/scheduler"
)

// This file puts a ready.Queue between FromFuncOn and the workers, for the attempts that
// need one.

// workers is where the attempts are made.
func (h *handling) workers() scheduler.Scheduler {
	if h.line != nil {
		return h
	}
	return h.run.workers
}

// queued is an attempt that waits in a ready.Queue.
type queued struct {
	ctx  context.Context //nolint:containedctx // It is an argument kept for later.
	task func(context.Context)
	call *ledger.Call // of the batch that it was in
	made bool         // so the task has only to pass on the result
}

func (q *queued) passOn() {
	q.made = true
	q.task(q.ctx)
}

// Schedule implements scheduler.Scheduler.
func (h *handling) Schedule(ctx context.Context, task func(context.Context)) error {
	h.queued = &queued{ctx: ctx, task: task}
	h.line.Add(h, h.event.Keys, h.priority)
	return nil
}

// runQueued is the Run function of a ready.Queue.
func runQueued(taken []*handling, refusal error) {
	switch h := taken[0]; {
	case refusal != nil:
		h.err = refusal
		h.queued.passOn()
	case h.run.user.handleBatch != nil:
		h.run.callBatch(taken)
	default:
		h.queued.task(h.queued.ctx)
	}
}

// recruit is its Recruit function.
func (c *core) recruit(ctx context.Context, work func(), refused func(error)) {
	ask := func(ctx context.Context) {
		if err := c.workers.Schedule(ctx, func(context.Context) { work() }); err != nil {
			err = fmt.Errorf("scheduling on %T: %w", c.workers, err)
			_ = c.dispatch.Schedule(ctx, func(context.Context) { refused(err) }) // It has no cap.
		}
	}
	if _, neverBlocks := c.workers.(*scheduler.Pool); neverBlocks {
		ask(ctx)
	} else {
		_ = c.dispatch.Schedule(ctx, ask)
	}
}

// revisitWorkers is how many workers revisits may have, so that new events get through.
func (c *core) revisitWorkers() int { return max(int(c.knownWorkers.Load())/2, 1) }
