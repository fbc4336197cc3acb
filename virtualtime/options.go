package virtualtime

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
)

const (
	defaultBudget = 1_000_000
	// defaultPatience is the real time for which a test may make no progress.
	defaultPatience = 5 * time.Second
	defaultHorizon  = 30 * 24 * time.Hour
)

// An Option configures a [Scheduler], or the subscription that [Verify] or
// [Marbles.Expect] makes. One that does not apply where it is given panics.
type Option interface{ applyTo(*config) }

type config struct {
	start    time.Time // zero for the time on the bubble's clock
	seed     uint64
	patience time.Duration
	limits

	ctx        context.Context //nolint:containedctx // It is an argument kept for later.
	demand     int64
	demandLine string

	given [scopes]string // the name of an option of each scope
}

// limits say when a wait is taken to be endless. Zero means that no option has set one.
type limits struct {
	budget  int
	horizon time.Duration
}

// or takes from outer the limits that l lacks.
func (l limits) or(outer limits) limits {
	return limits{cmp.Or(l.budget, outer.budget), cmp.Or(l.horizon, outer.horizon)}
}

// A scope is what an option configures.
type scope int

const (
	ofScheduler scope = iota
	ofWaits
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
	cfg := config{patience: defaultPatience, demand: flux.Unbounded}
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

// Horizon sets how long a wait may last while Sluice has nothing to run. The wait then
// fails with [ErrStuck]. It cannot fail at once, because a timer that Sluice cannot see
// may yet end it. The default is 30 days.
func Horizon(d time.Duration) Option {
	check.Positive("virtualtime.Horizon", "d", d)
	return option{"Horizon", ofWaits, func(cfg *config) { cfg.horizon = d }}
}

// StartAt sets the time on the clock at the start, from the year 2000 to 2261. The default
// is midnight UTC on 1 January 2000.
func StartAt(t time.Time) Option {
	if t.UTC().Year() < 2000 || !t.Before(endOfClock()) {
		panic(fmt.Sprintf("virtualtime.StartAt: the year must be from 2000 to 2261, got %v", t))
	}
	return option{"StartAt", ofScheduler, func(cfg *config) { cfg.start = t }}
}

// endOfClock is shortly before a bubble's clock, an int64 of nanoseconds, overflows.
func endOfClock() time.Time { return time.Date(2262, time.January, 1, 0, 0, 0, 0, time.UTC) }

// Seed chooses the random numbers that jitter uses, and the first seed that
// [Explore] tries. The default is 0.
func Seed(seed uint64) Option {
	return option{"Seed", ofScheduler, func(cfg *config) { cfg.seed = seed }}
}

// TaskBudget sets how many tasks and timers one wait or step may run, or one instant
// of [Scheduler.Advance], before it is taken to be endless. It is also how many
// values may wait for a script's next step. The default is 1,000,000.
//
// A test also fails if it starts no task and gets no value for five seconds of real time, or
// four times that while a goroutine is running. Given to [Run], [Explore] or [Simulate],
// TaskBudget raises the five seconds to n microseconds.
func TaskBudget(n int) Option {
	check.Positive("virtualtime.TaskBudget", "n", n)
	return option{"TaskBudget", ofWaits, func(cfg *config) {
		cfg.budget = n
		cfg.patience = max(defaultPatience, time.Duration(min(int64(n), math.MaxInt64/1000))*time.Microsecond)
	}}
}

// WithContext makes [Verify] or [Marbles.Expect] subscribe under ctx. If that comes from
// [Run], their times count from the start of Run, and not from their own.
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
