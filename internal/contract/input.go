package contract

import (
	"context"
	"math"
	"slices"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// Input returns a Flux that emits fresh values, and ends, when the rule says.
func (k *Kit) Input() flux.Flux[int] { return k.input(feed{most: math.MaxInt}) }

// Inner is an [Kit.Input] of at most two values.
func (k *Kit) Inner() flux.Flux[int] { return k.input(feed{most: 2}) }

// Idle returns a Flux that never signals, and so has to be cancelled.
func (k *Kit) Idle() flux.Flux[int] { return k.input(feed{endless: true}) }

// Pump gives the values and the ending of an input to a hot source, whatever the
// demand. next reports whether the value was accepted.
func (k *Kit) Pump(next func(int) bool, complete func(), fail func(error)) {
	k.input(feed{most: math.MaxInt, hot: true}).Attach(k.ctx, &pump{k, next, complete, fail})
}

type pump struct {
	kit      *Kit
	next     func(int) bool
	complete func()
	fail     func(error)
}

func (p *pump) OnSubscribe(up flux.Subscription) { up.Request(flux.Unbounded) }
func (p *pump) OnError(err error)                { p.fail(err) }
func (p *pump) OnComplete()                      { p.complete() }

func (p *pump) OnNext(v int) {
	if !p.next(v) {
		p.kit.Use(v)
	}
}

func (k *Kit) input(kind feed) flux.Flux[int] {
	return flux.New(func(ctx context.Context, down flux.Subscriber[int]) {
		f := kind
		f.kit, f.down, f.pipeline = k, down, env.Of(ctx).Pipeline
		k.mu.Lock()
		k.feeds = append(k.feeds, &f)
		f.base = len(k.feeds) * stride
		k.mu.Unlock()
		down.OnSubscribe(&f)
		k.mu.Lock()
		f.open = true
		f.flushAndUnlock()
	})
}

// A feed is one subscription to an input. It shares no code with the stages that
// it tests. The Kit's lock guards it.
type feed struct {
	kit          *Kit
	pipeline     *env.Pipeline
	down         flux.Subscriber[int]
	base, most   int
	endless, hot bool

	demand      int64
	sent        int
	asked       bool
	open, busy  bool
	cancelled   bool
	deaf        bool // it goes on in spite of a cancel
	ended       bool // the terminal signal has begun
	calledAfter int  // calls on the Subscription since then
}

func (f *feed) Request(n int64) {
	if n <= 0 {
		f.kit.fault("rule 3.9: an input was asked for %d values", n)
	}
	f.change(func() { f.demand, f.asked, f.open = stream.Add(f.demand, n), true, true })
}

func (f *feed) Cancel() { f.change(func() { f.cancelled = true }) }

func (f *feed) change(apply func()) {
	f.kit.yield()
	f.kit.mu.Lock()
	if apply(); f.ended {
		f.calledAfter++
	} else if f.kit.slowInputs && !f.hot && f.kit.intercept != nil {
		f.kit.intercept(inputFunction)
	}
	f.flushAndUnlock()
}

func (f *feed) flushAndUnlock() {
	k := f.kit
	if f.busy || !f.open {
		k.mu.Unlock()
		return
	}
	f.busy = true
	for signal := f.next(); signal != nil; signal = f.next() {
		k.mu.Unlock()
		k.yield()
		f.pipeline.Run(signal) // A feed stands for a source with a goroutine of its own.
		k.mu.Lock()
	}
	f.busy = false
	k.mu.Unlock()
}

func (f *feed) next() func() {
	k, down := f.kit, f.down
	if f.ended || f.endless || f.cancelled && !f.deaf {
		return nil
	}
	more := f.sent < min(k.quota, f.most)
	if more && stream.Spend(&f.demand) {
		f.sent++
		v := k.mint(f.base)
		return func() { down.OnNext(v) }
	}
	if err := k.result; k.ended && (!more || err != nil) {
		f.ended = true
		return func() { stream.Finish(down, err) }
	}
	return nil
}

// release lets each input, present or future, emit n more values.
func (k *Kit) release(n int) { k.update(func() { k.quota += n }) }

// end makes each input complete after its values, or fail without waiting for demand.
func (k *Kit) end(err error) { k.update(func() { k.ended, k.result = true, err }) }

// straggle makes the inputs go on to their ending in spite of a cancel.
func (k *Kit) straggle(err error) {
	k.update(func() {
		for _, f := range k.feeds {
			f.deaf = true
		}
		if !k.ended {
			k.quota += 2
			k.ended, k.result = true, err
		}
	})
}

func (k *Kit) update(change func()) {
	k.mu.Lock()
	change()
	feeds := slices.Clone(k.feeds)
	k.mu.Unlock()
	for _, f := range feeds {
		k.mu.Lock()
		f.flushAndUnlock()
	}
}
