package handler

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/handler/internal/journal"
	"github.com/sluice/sluice/handler/internal/ledger"
	"github.com/sluice/sluice/handler/internal/ready"
	"github.com/sluice/sluice/scheduler"
)

// core is what all the runs of a Pipeline share.
type core struct {
	name        string
	props       Properties
	user        functions
	keyed       bool // there is a DebounceKey
	toggle      *toggle
	offByConfig bool // Properties.Enable has switched it off

	workers      scheduler.Scheduler
	rails        scheduler.Scheduler     // never runs Handle, so it is never blocked
	dispatch     scheduler.Scheduler     // hands attempts to the workers
	readyQueue   *ready.Queue[*handling] // nil if the workers' own queue will do
	revisitQueue *ready.Queue[*handling]
	prioritised  bool
	knownWorkers atomic.Int64 // the size of their pool, or else the most calls there have been at once

	spares             sync.Pool // of *event
	logbook            journal.Logbook
	failures, refusals failureLog
	observers          callbacks[func(Attempt)]

	// mu guards the counts, and the state of every run, so that Stats always add up.
	mu               sync.Mutex
	counts           ledger.Counts
	refused, retries int64
	busyWorkers      int
	poolSize         int   // for the latest run; 0 if the workers are not a Pool
	keptErr          error // of the event that was last kept for a revisit
	runs             list.List
	unwatchToggle    func() // nil while there is no run
}

// newCore takes a Config that is valid, and has a Name and Properties.
func newCore[E any](cfg *Config[E]) *core {
	c := &core{
		name:        cfg.Name,
		props:       *cfg.Properties,
		user:        cfg.functions(),
		keyed:       cfg.DebounceKey != nil,
		prioritised: cfg.Priority != nil,
		offByConfig: !cfg.Properties.enabledAtStartUp(cfg.Name),
		workers:     cfg.Scheduler,
		rails:       scheduler.NewParallel(),
	}
	log := cmp.Or(cfg.Logger, slog.Default()).With("handler", cfg.Name)
	c.logbook = journal.Logbook{Out: log, Keyed: c.keyed, LogIdentifier: c.user.logIdentifier}
	if c.workers == nil {
		c.workers = scheduler.NewBounded(c.props.WorkersPerCore, scheduler.PerCore())
	}
	queueCap := math.MaxInt
	if pool, ok := c.workers.(*scheduler.Pool); ok {
		c.dispatch = c.rails
		c.poolSize, queueCap = pool.Size(context.Background())
	} else {
		c.dispatch = scheduler.NewBounded(math.MaxInt) // Its Schedule may block, or run Handle in place.
	}
	batch := 1
	if c.user.handleBatch != nil {
		batch = c.props.MaxBatch
	}
	c.revisitQueue = &ready.Queue[*handling]{Recruit: c.recruit, Run: runQueued, MaxBatch: batch, MaxWorkers: c.revisitWorkers}
	// A Pool with a cap would refuse a backlog, whereas a ready.Queue takes only one place in it.
	if queueCap < math.MaxInt || c.user.handleBatch != nil || c.prioritised {
		c.readyQueue = &ready.Queue[*handling]{Recruit: c.recruit, Run: runQueued, MaxBatch: batch, Raises: c.prioritised}
	}
	if c.prioritised {
		c.props.QueueCap = math.MaxInt // It would keep an urgent event outside, behind the very queue that it should pass.
	}
	c.toggle = cmp.Or(cfg.Disabling, NewDisablingService()).register(c.name, !c.offByConfig, log)
	return c
}

// catchUpKeys is the property of that name, but a handler that its configuration has
// switched off is not merely paused, and keeps nothing.
func (c *core) catchUpKeys() int {
	if c.offByConfig && !c.toggle.operated.Load() {
		return 0
	}
	return c.props.CatchUpKeys
}

// open starts a run, which stays listed until it has stopped.
func (c *core) open(ctx context.Context, limitPerPartition int) *run {
	r := newRun(ctx, c, limitPerPartition)
	defer r.log.Open()
	c.mu.Lock()
	defer c.mu.Unlock()
	if pool, ok := c.workers.(*scheduler.Pool); ok {
		c.poolSize, _ = pool.Size(r.ctx)
		c.knownWorkers.Store(int64(c.poolSize))
	}
	if r.listed = c.runs.PushBack(r); c.runs.Len() == 1 {
		c.unwatchToggle = c.toggle.onEnable.add(func() { c.recall(true) })
	}
	return r
}

func (c *core) removeLocked(r *run) {
	if c.runs.Remove(r.listed); c.runs.Len() == 0 {
		c.unwatchToggle()
	}
}

func (c *core) runsLocked() (runs []*run) {
	for listed := c.runs.Front(); listed != nil; listed = listed.Next() {
		runs = append(runs, listed.Value.(*run))
	}
	return runs
}

// recall sends back the kept events of every run.
func (c *core) recall(justEnabled bool) {
	c.mu.Lock()
	runs := c.runsLocked()
	c.mu.Unlock()
	for _, r := range runs {
		c.mu.Lock()
		if justEnabled {
			r.enabledAt = r.clock.Elapsed()
		}
		r.ledger.Recall(r.clock.Elapsed(), c.toggle.enabled.Load())
		r.resumeAndUnlock()
	}
}

func (c *core) snapshot() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := &c.counts.Outcomes
	s := Stats{
		Accepted: c.counts.Accepted, Refused: c.refused, Retries: c.retries, Enabled: c.toggle.enabled.Load(),
		Handled: n[Handled], Superseded: n[Superseded], Skipped: n[Skipped], Failed: n[Failed], Abandoned: n[Abandoned],
	}
	s.Pending = s.Accepted - s.Handled - s.Superseded - s.Skipped - s.Failed - s.Abandoned
	for _, r := range c.runsLocked() {
		if r.stage == running {
			failed, disabled := r.ledger.KeptCounts()
			s.KeptFailed += int64(failed)
			s.KeptDisabled += int64(disabled)
			s.Partitions += r.partitions.Live.Load()
			s.DebounceKeys += r.debounceKeys.Live.Load()
		}
	}
	if !c.keyed {
		s.DebounceKeys = s.Partitions
	}
	return s
}

// recycle saves allocating an event for each one that is superseded, which under
// load is nearly all.
func (c *core) recycle(e *event) {
	c.user.clear(e)
	*e = event{Value: e.Value}
	c.spares.Put(e)
}

func (c *core) abandonedError(cause, lastErr error) error {
	return fmt.Errorf("handler %q: abandoned: %w", c.name, errors.Join(cause, lastErr))
}
