package contract

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/stream"
)

// A probe is a subscriber that notes each breach of the rules on signals.
type probe struct {
	kit         *Kit
	onSubscribe func(*probe)
	onNext      func(*probe)

	up       flux.Subscription
	inSignal atomic.Bool
	unfenced int // lets the race detector check that each signal happens before the next

	mu     sync.Mutex
	demand int64
	seen   record
}

type record struct {
	subscribed, cancelled, ended bool
	count                        int
	values                       []int
	err                          error
}

func requesting(n int64) func(*probe) { return func(p *probe) { p.request(n) } }

func (p *probe) request(n int64) {
	p.mu.Lock()
	p.demand = stream.Add(p.demand, n)
	p.mu.Unlock()
	p.up.Request(n)
}

func (p *probe) cancel() {
	p.mu.Lock()
	p.seen.cancelled = true
	p.mu.Unlock()
	p.up.Cancel()
	p.kit.quit()
}

// quit cancels the subscriptions to inner Fluxes.
func (k *Kit) quit() {
	k.mu.Lock()
	k.quitting = true
	watched := slices.Clone(k.watched)
	k.mu.Unlock()
	for _, inner := range watched {
		inner.up.Cancel()
	}
}

func (p *probe) record() record {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.seen
}

func (p *probe) OnSubscribe(up flux.Subscription) {
	p.mu.Lock()
	again := p.seen.subscribed
	p.seen.subscribed, p.up = true, up
	p.mu.Unlock()
	if again {
		p.kit.fault("rule 1.9: a second OnSubscribe")
	}
	if p.onSubscribe != nil {
		p.onSubscribe(p)
	}
}

func (p *probe) OnNext(v any) {
	p.signal("OnNext", func() {
		if !stream.Spend(&p.demand) {
			p.kit.fault("rule 1.1: %v was not requested", v)
		}
		p.seen.count++
		p.seen.values = append(p.seen.values, contents(v)...)
		p.kit.note(contents(v), func(f *fate) { f.Delivered++ })
	}, p.onNext)
	p.kit.called(subscriberFunction)
}

func (p *probe) OnError(err error) {
	if err == nil {
		p.kit.fault("rule 1.4: OnError(nil)")
	}
	p.signal("OnError", func() { p.seen.ended, p.seen.err = true, err }, nil)
}

func (p *probe) OnComplete() { p.signal("OnComplete", func() { p.seen.ended = true }, nil) }

func (p *probe) signal(name string, note func(), react func(*probe)) {
	p.unfenced++
	if p.inSignal.Swap(true) {
		p.kit.fault("rule 1.3: %s overlaps another signal", name)
	}
	defer p.inSignal.Store(false)
	p.kit.yield()
	p.mu.Lock()
	if !p.seen.subscribed {
		p.kit.fault("rule 1.9: %s before OnSubscribe", name)
	}
	if p.seen.ended {
		p.kit.fault("rule 1.7: %s after the ending", name)
	}
	note()
	p.mu.Unlock()
	if react != nil {
		react(p)
	}
}

// View is Map with no logic of its own, so that it hides no fault of source.
func View[T, R any](source flux.Flux[T], fn func(T) R) flux.Flux[R] {
	return flux.New(func(ctx context.Context, down flux.Subscriber[R]) { source.Attach(ctx, view[T, R]{down, fn}) })
}

type view[T, R any] struct {
	flux.Subscriber[R]
	fn func(T) R
}

func (v view[T, R]) OnNext(value T) { v.Subscriber.OnNext(v.fn(value)) }

func erase[T any](f flux.Flux[T]) flux.Flux[any] { return View(f, func(v T) any { return v }) }
