package handler

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"runtime"
	"sync"

	"github.com/sluice/sluice/handler/internal/journal"
	"github.com/sluice/sluice/handler/internal/ledger"
	"github.com/sluice/sluice/scheduler"
)

// core is what all the runs of a Pipeline share.
type core struct {
	name   string
	props  Properties
	user   functions
	keyed  bool // there is a DebounceKey
	toggle *toggle

	workers    scheduler.Scheduler
	ownWorkers bool                // the Config has no Scheduler
	rails      scheduler.Scheduler // never runs Handle, so it is never blocked
	dispatch   scheduler.Scheduler // hands attempts to the workers

	spares    sync.Pool // of *event
	logbook   journal.Logbook
	failures  failureLog
	observers callbacks[func(Attempt)]

	// mu guards the counts, and the state of every run, so that Stats always add up.
	mu               sync.Mutex
	counts           ledger.Counts
	refused, retries int64
	runs             []*run
	cores            int // for the latest run
}

// newCore takes a Config that is valid, and has a Name and Properties.
func newCore[E any](cfg *Config[E]) *core {
	c := &core{
		name:    cfg.Name,
		props:   *cfg.Properties,
		user:    cfg.functions(),
		keyed:   cfg.DebounceKey != nil,
		workers: cfg.Scheduler,
		rails:   scheduler.NewParallel(),
		cores:   runtime.GOMAXPROCS(0),
	}
	log := cmp.Or(cfg.Logger, slog.Default()).With("handler", cfg.Name)
	c.logbook = journal.Logbook{Out: log, Keyed: c.keyed, LogIdentifier: c.user.logIdentifier}
	if c.workers == nil {
		c.workers = scheduler.NewBounded(c.props.WorkersPerCore, scheduler.PerCore())
		c.ownWorkers = true
	}
	c.dispatch = c.rails
	if _, ours := c.workers.(*scheduler.Pool); !ours {
		c.dispatch = scheduler.NewBounded(math.MaxInt) // Its Schedule may block, or run Handle in place.
	}
	c.toggle = cmp.Or(cfg.Disabling, NewDisablingService()).register(c.name, c.props.enabledAtStartUp(c.name), log)
	return c
}

func (c *core) snapshot() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := &c.counts.Outcomes
	s := Stats{
		Accepted: c.counts.Accepted, Refused: c.refused, Retries: c.retries,
		Handled: n[Handled], Superseded: n[Superseded], Skipped: n[Skipped], Failed: n[Failed], Abandoned: n[Abandoned],
	}
	s.Pending = s.Accepted - s.Handled - s.Superseded - s.Skipped - s.Failed - s.Abandoned
	for _, r := range c.runs {
		if r.ending.Cause == nil {
			s.Partitions += r.partitions.Live.Load()
			s.DebounceKeys += r.debounceKeys.Live.Load()
		}
	}
	if !c.keyed {
		s.DebounceKeys = s.Partitions
	}
	s.Enabled = c.toggle.enabled.Load()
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
