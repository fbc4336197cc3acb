package operators

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// completionGrace is how long after its first value a source may take to complete
// before Cache cancels it for lack of subscribers. BlockFirst leaves between a call's
// value and its completion, and that must not throw the value away.
const completionGrace = 10 * time.Millisecond

// Cache makes its subscribers share one run of the source, and gives each of them all
// the values of that run. Until ttl has passed since the source completed, newcomers get
// the same values; after that, the next one starts a new run. math.MaxInt64 means for ever.
//
//	source: -a-b-|
//	result: -a-b-|
//
// Apply Cache once and keep the Flux that it returns, as that is what holds the values.
// A run has the context values of the subscriber that started it, such as the clock, but
// does not end with it. Subscribers that wait for a run are called on goroutines of their
// own, so one that blocks does not hold up the rest. Cached values are shared, and never
// go to the discard hook.
//
// Demand: the source is read without limit. Each subscriber goes at its own pace.
//
// Termination: the source's ending follows its values. An error is not kept, so the
// next subscriber starts a new run. A run that every subscriber has left is cancelled
// and forgotten. If it has just emitted its first value, it first gets 10 ms to complete,
// so a single value can be read with BlockFirst or Take(1).
//
// Reactor: Mono.cache with a time to live, which also keeps errors and never cancels.
func Cache[T any](ttl time.Duration) flux.Operator[T, T] {
	check.NotNegative("operators.Cache", "ttl", ttl)
	return func(source flux.Flux[T]) flux.Flux[T] { return flux.New((&cache[T]{source: source, ttl: ttl}).attach) }
}

type cache[T any] struct {
	source flux.Flux[T]
	ttl    time.Duration

	mu      sync.Mutex // also guards the runs
	current *cacheRun[T]
}

func (c *cache[T]) attach(ctx context.Context, down flux.Subscriber[T]) {
	c.mu.Lock()
	run := c.current
	fresh := run == nil || run.completed && run.env.Timers.Elapsed() >= run.expiry
	if fresh {
		run = newCacheRun(ctx, c)
		c.current = run
	}
	if !run.completed {
		run.env.Pipeline.Link(env.Of(ctx).Pipeline)
	}
	reader := run.out.Join(ctx, down)
	c.mu.Unlock()
	if !fresh {
		reader.Open()
		return
	}
	run.env.Pipeline.Run(func() { // Others may join, and must not wait for a run that never starts.
		reader.Open()
		run.up.Request(flux.Unbounded)
		c.source.Attach(run.env, run)
	})
}

// A cacheRun is one subscription to the source of a cache.
type cacheRun[T any] struct {
	cache *cache[T]
	env   *env.Env
	up    stream.Arbiter
	out   stream.Broadcast[T]
	grace env.Timer

	values    int
	graceEnd  time.Duration // set only while there is exactly one value
	completed bool
	expiry    time.Duration
}

func newCacheRun[T any](ctx context.Context, c *cache[T]) *cacheRun[T] {
	r := &cacheRun[T]{cache: c, env: env.NewPipeline(context.WithoutCancel(ctx))}
	r.out = stream.Broadcast[T]{History: math.MaxInt, Buffer: math.MaxInt, Shared: true, OnLastCancel: r.Run}
	r.grace.Task = r
	r.env.Pipeline.OnGoexit(r.abort)
	return r
}

func (r *cacheRun[T]) OnSubscribe(up flux.Subscription) { r.up.Switch(up) }

func (r *cacheRun[T]) OnNext(v T) {
	r.cache.mu.Lock()
	r.values++
	if r.graceEnd = 0; r.values == 1 {
		r.graceEnd = env.Later(r.env.Timers.Elapsed(), completionGrace)
	}
	second := r.values == 2
	r.cache.mu.Unlock()
	if second && r.env.Timers.Stop(&r.grace) {
		r.Run()
	}
	if !r.out.Emit(v, false) {
		stream.Discard(r.env, v)
	}
}

func (r *cacheRun[T]) OnComplete() { r.OnError(nil) }

func (r *cacheRun[T]) OnError(err error) {
	c := r.cache
	r.up.Forget()
	c.mu.Lock()
	r.completed, r.expiry = true, env.Later(r.env.Timers.Elapsed(), c.ttl)
	if err != nil && c.current == r {
		c.current = nil
	}
	c.mu.Unlock()
	r.env.Timers.Stop(&r.grace)
	r.env.Pipeline.Close()
	r.out.End(err)
}

func (r *cacheRun[T]) abort(err error) {
	defer r.OnError(err)
	r.up.Cancel()
}

// Run cancels the source if nobody is reading it and its time to complete is over.
func (r *cacheRun[T]) Run() {
	c := r.cache
	c.mu.Lock()
	abandoned := c.current == r && !r.completed && r.out.Readers() == 0
	if abandoned && r.env.Timers.Elapsed() < r.graceEnd {
		r.env.Timers.Set(&r.grace, r.graceEnd)
		abandoned = false
	}
	if abandoned {
		c.current = nil
	}
	c.mu.Unlock()
	if abandoned {
		r.abort(context.Canceled)
	}
}
