package operators

import (
	"context"
	"math"
	"sync"
	"time"
	"weak"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// Cache makes its subscribers share one run of the source, and gives each of them all
// the values of that run. Until ttl has passed since the source completed, newcomers get
// the same values; after that, the next one starts a new run, as does one on another clock.
// math.MaxInt64 means for ever.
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
// and forgotten, unless it has given exactly one value, as BlockFirst may leave between a
// call's value and its completion. That run goes on, with no terminal waiting for it, until
// it ends, gives another value, or ttl has passed since the first.
//
// Reactor: Mono.cache with a time to live, which also keeps errors and never cancels.
func Cache[T any](ttl time.Duration) flux.Operator[T, T] {
	check.NotNegative("operators.Cache", "ttl", ttl)
	return func(source flux.Flux[T]) flux.Flux[T] { return define((&cache[T]{source: source, ttl: ttl}).attach) }
}

type cache[T any] struct {
	source flux.Flux[T]
	ttl    time.Duration

	mu      sync.Mutex // also guards the runs
	current *cacheRun[T]
}

func (c *cache[T]) attach(ctx context.Context, down flux.Subscriber[T]) {
	e := env.Of(ctx)
	c.mu.Lock()
	run := c.current
	fresh := run == nil || !env.SameClock(run.env, e) || run.over && run.expired()
	if fresh {
		run = newCacheRun(ctx, c)
		c.current = run
	}
	if !run.over {
		run.env.Pipeline.Link(e.Pipeline)
	}
	reader := run.out.Join(e, down)
	c.mu.Unlock()
	if fresh {
		defer run.env.Go(run.connect) // Others may join, so it must start even after a Goexit.
	}
	reader.Open()
}

// A cacheRun is one subscription to the source of a cache.
type cacheRun[T any] struct {
	cache *cache[T]
	env   *env.Env
	up    stream.Arbiter
	out   stream.Broadcast[T]

	values int
	over   bool          // it has ended or been abandoned
	expiry time.Duration // ttl after its first value, and then after its ending
	timer  *env.Timer    // for the first of those
}

func newCacheRun[T any](ctx context.Context, c *cache[T]) *cacheRun[T] {
	r := &cacheRun[T]{cache: c, env: env.NewShared(ctx)}
	r.out = stream.Broadcast[T]{History: math.MaxInt, Shared: true, OnLastLeaving: r.lastLeaving}
	r.env.Pipeline.OnGoexit(r.abort)
	return r
}

func (r *cacheRun[T]) connect() {
	r.up.Request(flux.Unbounded)
	r.cache.source.Attach(r.env, r)
}

func (r *cacheRun[T]) expired() bool { return r.env.Timers.Elapsed() >= r.expiry }

func (r *cacheRun[T]) OnSubscribe(up flux.Subscription) { r.up.Switch(up) }

func (r *cacheRun[T]) OnNext(v T) {
	r.cache.mu.Lock()
	if r.values++; r.values == 1 && !r.over {
		r.expiry = env.Later(r.env.Timers.Elapsed(), r.cache.ttl)
	}
	second := r.values == 2
	r.cache.mu.Unlock()
	if second {
		r.abandonIfUnread(nil)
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
	if r.over, r.expiry = true, env.Later(r.env.Timers.Elapsed(), c.ttl); c.current == r && err != nil {
		c.current = nil
	} else if c.current == r && c.ttl != env.Never {
		c.forgetLater(r.env.Runtime)
	}
	if r.timer != nil {
		r.env.Timers.Stop(r.timer)
	}
	c.mu.Unlock()
	r.env.Pipeline.Close()
	if err != nil {
		r.env.Fail(err)
	}
	if !r.out.End(err) {
		r.env.DropError(err)
	}
}

// forgetLater frees the values when they expire. Its timer refers to neither them nor the
// cache, which would otherwise be kept until then even if the program had dropped it.
func (c *cache[T]) forgetLater(runtime env.Runtime) {
	weakly := weak.Make(c)
	env.NewPipeline(env.WithRuntime(context.Background(), runtime)).After(&env.Timer{Background: true, Task: env.TaskFunc(func() {
		if c := weakly.Value(); c != nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			if run := c.current; run != nil && run.over && run.expired() {
				c.current = nil
			}
		}
	})}, c.ttl)
}

func (r *cacheRun[T]) abort(err error) {
	defer r.OnError(err)
	r.up.Cancel()
}

func (r *cacheRun[T]) lastLeaving(reader *env.Env, cancelled bool) {
	r.env.Run(func() {
		if cancelled {
			r.abandonIfUnread(reader)
		} else {
			r.env.HandTo(reader)
		}
	})
}

// abandonIfUnread cancels the source if nobody is reading it, unless its only value is still
// worth keeping. If a reader has just left, that one waits for the source's work.
func (r *cacheRun[T]) abandonIfUnread(reader *env.Env) {
	c := r.cache
	c.mu.Lock()
	abandoned := !r.over && r.out.Readers() == 0
	if abandoned && r.values == 1 && !r.expired() {
		if abandoned = false; r.timer == nil {
			r.timer = &env.Timer{Background: true, Task: env.TaskFunc(func() { r.lastLeaving(nil, true) })}
			r.env.Timers.Set(r.timer, r.expiry)
		}
	}
	if r.over = r.over || abandoned; abandoned && c.current == r {
		c.current = nil
	}
	c.mu.Unlock()
	if !abandoned {
		return
	}
	if reader != nil {
		r.env.HandTo(reader)
	}
	defer r.out.End(context.Canceled)
	defer r.env.Pipeline.Close()
	r.up.Cancel()
}
