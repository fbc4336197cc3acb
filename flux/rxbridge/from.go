package rxbridge

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"

	"github.com/reactivex/rxgo/v2"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
)

// FromObservable emits the items of the Observable that open returns. It calls
// open for each subscription, because many Observables can be read only once and
// nothing tells them from those that start afresh.
//
//	open(): -a-b-|
//	result: -a-b-|
//
// The Observable is observed with a context that ends with the subscription. That
// stops RxGo's lazy sources, such as Just, Range and Defer, and most operators; for
// these it replaces any rxgo.WithContext of their own. Sources that start when they
// are made, such as Create, Interval and Merge, heed only the context that they
// were made with: make them inside [flux.Defer] to give them the pipeline's. RxGo
// cannot remove an observer from FromEventSource, so a shared one needs the Drop
// strategy, or it will wait for a subscription that has ended.
//
// Demand: only items that have been requested are received, so an ending is
// noticed only with demand.
//
// Termination: completes when the Observable closes. Fails at the first error
// item, if open panics, or at an item that is not a T, which is discarded. A nil
// item is the zero value of any T that can be nil.
func FromObservable[T any](open func() rxgo.Observable) flux.Flux[T] {
	check.NotNil("rxbridge.FromObservable", "open", open != nil)
	return flux.New(func(ctx context.Context, down flux.Subscriber[T]) {
		observation, stop := context.WithCancel(ctx) //nolint:gosec // The unwrapper stops it at every ending.
		items := flux.Defer(func(context.Context) flux.Flux[rxgo.Item] {
			observable := open()
			if observable == nil {
				return flux.Error[rxgo.Item](errors.New("rxbridge.FromObservable: open returned nil"))
			}
			return flux.FromChan(observable.Observe(rxgo.WithContext(observation)))
		})
		items.Attach(ctx, &unwrapper[T]{ctx: ctx, stop: stop, down: down})
	})
}

// unwrapper turns items into signals, and ends the observation with the subscription.
type unwrapper[T any] struct {
	flux.Subscription
	ctx       context.Context //nolint:containedctx // It lives as long as one subscription.
	stop      context.CancelFunc
	down      flux.Subscriber[T]
	cancelled atomic.Bool
}

func (u *unwrapper[T]) OnSubscribe(up flux.Subscription) {
	u.Subscription = up
	u.down.OnSubscribe(u)
}

func (u *unwrapper[T]) Cancel() {
	u.cancelled.Store(true)
	u.Subscription.Cancel()
	u.stop()
}

func (u *unwrapper[T]) OnNext(item rxgo.Item) {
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
	u.stop()
	if !u.cancelled.Load() {
		u.down.OnError(err)
	}
}

// OnComplete is also how RxGo answers a cancel, which must not pass for success.
func (u *unwrapper[T]) OnComplete() {
	if u.ctx.Err() != nil {
		u.OnError(context.Cause(u.ctx))
		return
	}
	u.stop()
	if !u.cancelled.Load() {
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
