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
	defaultHorizon  = 30 * 24 * time.Hour
)

// An Option configures a [Scheduler], or the subscription that [Verify] or
// [Marbles.Expect] makes. One that does not apply where it is given panics.
type Option interface{ applyTo(*config) }

type config struct {
	start    time.Time
	seed     uint64
	budget   int
	patience time.Duration
	horizon  time.Duration
	inBubble bool
	startSet bool

	ctx        context.Context //nolint:containedctx // It is an argument kept for later.
	demand     int64
	demandLine string

	given [scopes]string // the name of an option of each scope
}

// A scope is what an option configures.
type scope int

const (
	ofScheduler scope = iota
	ofTest            // a Scheduler that ends with a test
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
		horizon:  defaultHorizon,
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
	if cfg.inBubble && cfg.startSet {
		panic(function + ": the option StartAt does not apply with InBubble, as the bubble sets the clock")
	}
	return cfg
}

// InBubble makes the clock of a testing/synctest bubble the virtual clock. Give it to
// [Run], [Explore], [Verify] or [Marbles.Expect], called inside synctest.Test. Channels,
// goroutines, time.Sleep and context.WithTimeout are then inside virtual time too.
//
// Sluice's tasks still start one at a time, in their fixed or explored order: each starts
// when every other goroutine is blocked. They run whatever the test is waiting for, so
// the test may receive from a channel or call time.Sleep. Goroutines that the user's own
// channels or timers wake at one instant run first, and in Go's order, which varies.
//
// The Scheduler calls synctest.Wait, and only one goroutine may. So call
// [Scheduler.Advance] with 0 in its place, and let scripts that overlap share one
// Scheduler through [WithContext].
func InBubble() Option {
	return option{"InBubble", ofTest, func(cfg *config) { cfg.inBubble = true }}
}

// Horizon sets how long a wait in a bubble may last while Sluice has nothing to run. The
// wait then fails with [ErrStuck]. It cannot fail at once, as it does outside a bubble,
// because a timer that Sluice cannot see may yet end it. The default is 30 days.
func Horizon(d time.Duration) Option {
	check.Positive("virtualtime.Horizon", "d", d)
	return option{"Horizon", ofScheduler, func(cfg *config) { cfg.horizon = d }}
}

// StartAt sets the time on the clock at the start. The default is midnight UTC on
// 1 January 2000. It cannot be given with [InBubble].
func StartAt(t time.Time) Option {
	return option{"StartAt", ofScheduler, func(cfg *config) { cfg.start, cfg.startSet = t, true }}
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
// Outside a bubble, [Run], [Explore] and scripts also fail the test if one task runs for
// five seconds of real time, or for a microsecond for each task in the budget if that is
// more. They cancel the task's context, and panic if it has still not returned after the
// same time again. In a script, each value that arrives starts that time anew. The test's
// own goroutine is not timed, nor, on Linux, is time spent waiting for a core.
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
