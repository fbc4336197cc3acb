package main

import (
	"context"
	"math"
	"sync/atomic"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/sink"
)

// switchOnFirst is Flux.switchOnFirst. fn gets the first value, or nil if f ends without
// one, and all of f, which it may subscribe to once. f is cancelled when fn's result ends.
func switchOnFirst[T, R any](f flux.Flux[T], fn func(first *T, all flux.Flux[T]) flux.Flux[R]) flux.Flux[R] {
	return flux.Defer(func(ctx context.Context) flux.Flux[R] {
		p := &peek[T]{first: sink.NewOne[*T](), all: sink.NewUnicast[T](math.MaxInt)}
		p.discard = func(v T) { flux.Discard(ctx, v) }
		f.Attach(ctx, p) // This sets p.up.
		all := p.all.Flux().Transform(operators.DoOnRequest[T](p.request), operators.DoOnCancel[T](p.up.Cancel))
		return flux.Pipe3(p.first.Flux(),
			operators.DoOnRequest[*T](func(int64) { p.up.Request(1) }),
			operators.SwitchMap(func(first *T) flux.Flux[R] { return fn(first, all) }),
			operators.DoFinally[R](func(operators.Ending) {
				p.up.Cancel()
				p.all.Complete()
				then(p.all.Flux()).Listen(context.WithoutCancel(ctx), func(struct{}) {}, func(error) {}) // This discards what fn never read.
			}),
		)
	})
}

// A peek subscribes to a source, and shows its first value before all of them are read.
type peek[T any] struct {
	first     *sink.Sink[*T]
	all       *sink.Sink[T]
	discard   func(T)
	up        flux.Subscription
	requested atomic.Bool
}

func (p *peek[T]) request(n int64) {
	if !p.requested.Swap(true) && n != flux.Unbounded {
		n-- // The first value is here already.
	}
	if n > 0 {
		p.up.Request(n)
	}
}

func (p *peek[T]) OnSubscribe(up flux.Subscription) { p.up = up }

func (p *peek[T]) OnNext(v T) {
	if p.all.TryEmit(v) != nil {
		p.discard(v)
	}
	_ = p.first.TryEmit(&v) // It refuses all but the first.
}

func (p *peek[T]) OnError(err error) {
	p.all.Fail(err)
	_ = p.first.TryEmit(nil)
}

func (p *peek[T]) OnComplete() {
	p.all.Complete()
	_ = p.first.TryEmit(nil)
}
