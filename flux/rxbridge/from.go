package rxbridge

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/reactivex/rxgo/v2"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// FromObservable emits the items of the Observable that open returns. It calls
// open for each subscription, because many Observables can be read only once and
// nothing tells them from those that start afresh.
//
//	open(): -a-b-|
//	result: -a-b-|
//
// Each stage is given a context that ends with the subscription, or with the stage's own
// rxgo.WithContext if that ends first. This stops Just, Range, Defer and most operators.
// It cannot reach a producer that ignores its context, or the stages that take theirs
// when they are made, such as Create, Merge, FlatMap and BufferWithTime. One of those
// that is sending when the subscription ends stays blocked, unless [Drain] is given.
// So does a FromEventSource with the Block strategy, which cannot forget an observer.
//
// Demand: only items that have been requested are received, so an ending is
// noticed only with demand.
//
// Termination: completes when the Observable closes, as it does when a context of its
// own ends. Fails at the first error item, if open panics, or at an item that is not
// a T, which is discarded. A nil item is the zero value of any T that can be nil.
func FromObservable[T any](open func() rxgo.Observable, opts ...Option) flux.Flux[T] {
	check.NotNil("rxbridge.FromObservable", "open", open != nil)
	drain := slices.Contains(opts, Drain())
	return flux.New(func(ctx context.Context, down flux.Subscriber[T]) {
		u := &unwrapper[T]{ctx: ctx, down: down, observation: observation{drain: drain}}
		u.observation.ctx, u.observation.stop = context.WithCancel(ctx)
		items := &stream.Interruptible[rxgo.Item]{Env: env.Of(ctx), Down: u}
		u.observation.complete = func() { items.Interrupt(nil) }
		u.OnSubscribe(items)
		flux.Defer(func(context.Context) flux.Flux[rxgo.Item] {
			observable := open()
			if observable == nil {
				return flux.Error[rxgo.Item](errors.New("rxbridge.FromObservable: open returned nil"))
			}
			return flux.FromChan(u.observation.observe(observable))
		}).Attach(ctx, items)
	})
}

// An Option changes [FromObservable].
type Option struct{ drain bool }

// Drain reads the Observable to its end, and drops its items, if the subscription ends
// first. That releases every stage. Only a Defer's producer is told to stop: the other
// stages go on until their input closes, on goroutines that no terminal waits for.
//
// Use it for an Observable that will end, and that nobody else reads. It is not the default
// because RxGo does not show whether there is a FromChannel behind a Merge or an operator,
// whose other readers would lose their values.
func Drain() Option { return Option{drain: true} }

// unwrapper turns items into signals, and ends the observation with the subscription.
type unwrapper[T any] struct {
	flux.Subscription
	ctx         context.Context //nolint:containedctx // It lives as long as one subscription.
	observation observation
	down        flux.Subscriber[T]
	ended       atomic.Bool // by a cancel, or by an ending that was sent
}

func (u *unwrapper[T]) OnSubscribe(up flux.Subscription) {
	u.Subscription = up
	u.down.OnSubscribe(u)
}

func (u *unwrapper[T]) Cancel() {
	u.ended.Store(true)
	u.Subscription.Cancel()
	u.observation.stop()
}

func (u *unwrapper[T]) OnNext(item rxgo.Item) {
	if u.observation.ctx.Err() != nil { // Draining may have taken an earlier item.
		flux.Discard(u.ctx, item.V)
		u.Subscription.Cancel()
		u.OnComplete()
		return
	}
	err := item.E
	if err == nil {
		if v, ok := item.V.(T); ok || item.V == nil && canBeNil[T]() {
			u.down.OnNext(v)
			return
		}
		flux.Discard(u.ctx, item.V)
		err = fmt.Errorf("rxbridge.FromObservable: got an item of type %T, want %v", item.V, reflect.TypeFor[T]())
	}
	u.Subscription.Cancel()
	u.OnError(err)
}

func (u *unwrapper[T]) OnError(err error) {
	u.observation.stop()
	if !u.ended.Swap(true) {
		u.down.OnError(err)
	}
}

// OnComplete is also how RxGo answers a cancel, which must not pass for success.
func (u *unwrapper[T]) OnComplete() {
	if u.ctx.Err() != nil {
		u.OnError(context.Cause(u.ctx))
		return
	}
	u.observation.stop()
	if !u.ended.Swap(true) {
		u.down.OnComplete()
	}
}

func canBeNil[T any]() bool {
	switch reflect.TypeFor[T]().Kind() {
	case reflect.Interface, reflect.Pointer, reflect.Slice, reflect.Map, reflect.Chan, reflect.Func:
		return true
	}
	return false
}
