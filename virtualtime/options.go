package virtualtime

import (
	"context"
	"math"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
)

const (
	defaultBudget = 5_000_000
	// defaultPatience is the real time for which one task may keep a test waiting.
	defaultPatience = 5 * time.Second
)

// An Option configures a [Scheduler], or the subscription that [Verify] or
// [Marbles.Expect] makes. One that does not apply where it is given panics.
type Option interface{ applyTo(*config) }

type config struct {
	start    time.Time
	seed     uint64
	budget   int
	patience time.Duration

	ctx        context.Context //nolint:containedctx // It is an argument kept for later.
	demand     int64
	demandLine string

	given [scopes]string // the name of an option of each scope
}

// A scope is what an option configures.
type scope int

const (
	ofScheduler scope = iota
	ofSubscription
	ofDiagram
	scopes
)

type option struct {
	name  string
	scope scope
	apply func(*config)
}

func (o option) applyTo(cfg *config) {
	cfg.given[o.scope] = o.name
	o.apply(cfg)
}

// configure applies the options given to function, whose widest scope is widest.
func configure(function string, widest scope, opts []Option) config {
	cfg := config{
		start:    time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC),
		budget:   defaultBudget,
		patience: defaultPatience,
		ctx:      context.Background(),
		demand:   flux.Unbounded,
	}
	for _, opt := range opts {
		check.NotNil(function, "option", opt != nil)
		opt.applyTo(&cfg)
	}
	for _, name := range cfg.given[widest+1:] {
		if name != "" {
			panic(function + ": the option " + name + " does not apply here")
		}
	}
	return cfg
}

// StartAt sets the time on the clock at the start. The default is midnight UTC on
// 1 January 2000.
func StartAt(t time.Time) Option {
	return option{"StartAt", ofScheduler, func(cfg *config) { cfg.start = t }}
}

// Seed chooses the random numbers that jitter uses, and the first seed that
// [Explore] tries. The default is 0.
func Seed(seed uint64) Option {
	return option{"Seed", ofScheduler, func(cfg *config) { cfg.seed = seed }}
}

// TaskBudget sets how many tasks and timers one wait or step may run, or one instant
// of [Scheduler.Advance], before it is taken to be endless. It is also how many
// values may wait for a script's next step. The default is 5,000,000.
//
// A script, [Run] and [Explore] give a task five seconds of real time to return, or a
// microsecond for each task in the budget if that is more. Then they fail the test and
// cancel its context, and panic if that has not ended the task after as long again.
// In a script, each value that arrives starts that time anew. The test's own goroutine
// is not timed, and in a testing/synctest bubble the bubble's clock counts as real.
func TaskBudget(n int) Option {
	check.Positive("virtualtime.TaskBudget", "n", n)
	return option{"TaskBudget", ofScheduler, func(cfg *config) {
		cfg.budget = n
		cfg.patience = max(defaultPatience, time.Duration(min(int64(n), math.MaxInt64/1000))*time.Microsecond)
	}}
}

// WithContext makes [Verify] or [Marbles.Expect] subscribe under ctx. If ctx is on a
// [Scheduler], as in [Run], they drive that one in place of their own.
func WithContext(ctx context.Context) Option {
	check.NotNil("virtualtime.WithContext", "ctx", ctx != nil)
	return option{"WithContext", ofSubscription, func(cfg *config) { cfg.ctx = ctx }}
}

// InitialDemand sets how many values [Verify] or [Marbles.Expect] requests on
// subscribing. It may be zero. The default is flux.Unbounded.
func InitialDemand(n int64) Option {
	check.NotNegative("virtualtime.InitialDemand", "n", n)
	return option{"InitialDemand", ofSubscription, func(cfg *config) { cfg.demand = n }}
}

// Demand makes [Marbles.Expect] request values as diagram shows, and no others. Each
// digit is a request for that many: 1---2 asks for one at once and two at tick 4.
func Demand(diagram string) Option {
	return option{"Demand", ofDiagram, func(cfg *config) { cfg.demand, cfg.demandLine = 0, diagram }}
}
