package handler

import (
	"cmp"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/scheduler"
)

// core is what all the runs of a Pipeline share.
type core struct {
	name  string
	props Properties
	user  functions
	keyed bool // there is a DebounceKey
	log   *slog.Logger
	power *powerSwitch

	workers  scheduler.Scheduler
	rails    scheduler.Scheduler // never runs Handle, so it is never blocked
	dispatch scheduler.Scheduler // hands attempts to the workers

	spares    sync.Pool // of *event
	observers atomic.Pointer[[]*observer]

	mu    sync.Mutex
	stats Stats
	runs  map[*run]struct{}
}

// newCore takes a Config that is valid, and has a Name and Properties.
func newCore[E any](cfg *Config[E]) *core {
	c := &core{
		name:    cfg.Name,
		props:   *cfg.Properties,
		user:    cfg.functions(),
		keyed:   cfg.DebounceKey != nil,
		log:     cmp.Or(cfg.Logger, slog.Default()).With("handler", cfg.Name),
		workers: cfg.Scheduler,
		rails:   scheduler.NewParallel(),
		runs:    map[*run]struct{}{},
	}
	if c.workers == nil {
		c.workers = scheduler.NewBounded(c.props.WorkersPerCore, scheduler.PerCore())
	}
	c.dispatch = c.rails
	if _, ours := c.workers.(*scheduler.Pool); !ours {
		c.dispatch = scheduler.NewBounded(math.MaxInt) // Its Schedule may block, or run Handle in place.
	}
	c.power = cmp.Or(cfg.Disabling, NewDisablingService()).register(c.name, c.props.enabledAtStartUp(c.name), c.log)
	return c
}
