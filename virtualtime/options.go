package virtualtime

import (
	"time"

	"github.com/sluice/sluice/internal/check"
)

const defaultBudget = 5_000_000

// An Option configures a [Scheduler].
type Option interface{ applyTo(*config) }

type config struct {
	start  time.Time
	seed   uint64
	budget int
}

func configure(opts []Option) config {
	cfg := config{start: time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC), budget: defaultBudget}
	for _, opt := range opts {
		opt.applyTo(&cfg)
	}
	return cfg
}

type option func(*config)

func (o option) applyTo(cfg *config) { o(cfg) }

// StartAt sets the time on the clock at the start. The default is midnight UTC on
// 1 January 2000.
func StartAt(t time.Time) Option { return option(func(cfg *config) { cfg.start = t }) }

// Seed chooses the sequence of random numbers that jitter uses. The default is 0.
func Seed(seed uint64) Option { return option(func(cfg *config) { cfg.seed = seed }) }

// TaskBudget sets how many tasks and timers one wait may run, or one instant of
// [Scheduler.Advance], before it is taken to be endless. The default is 5,000,000.
func TaskBudget(n int) Option {
	check.Positive("virtualtime.TaskBudget", "n", n)
	return option(func(cfg *config) { cfg.budget = n })
}
