package rxbridge

import (
	"context"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/reactivex/rxgo/v2"
)

// An observation is one subscription's use of an Observable.
//
//nolint:containedctx // They live as long as the subscription.
type observation struct {
	ctx      context.Context // ends with the subscription
	stop     context.CancelFunc
	complete func() // ends the subscription, unless it has ended
	drain    bool

	joined    sync.Map // from a stage's own context to one that ends with ctx too
	sawSource atomic.Bool
}

// observe starts the Observable.
func (o *observation) observe(observable rxgo.Observable) <-chan rxgo.Item {
	items := observable.Observe(mapContexts(o.contextFor))
	if o.drain {
		context.AfterFunc(o.ctx, func() {
			for range items { //nolint:revive // Reading is all there is to do.
			}
		})
	}
	return items
}

// contextFor returns the context for a stage, given the one that it has, if any.
func (o *observation) contextFor(own context.Context) context.Context {
	// RxGo asks from the Observe method of the stage's kind, which for an operator is factoryIterable.
	callers := make([]uintptr, 12)
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers)])
	frame, more := frames.Next()
	for more && !strings.HasSuffix(frame.Function, ".Observe") {
		frame, more = frames.Next()
	}
	firstSource := !strings.Contains(frame.Function, "factoryIterable") && !o.sawSource.Swap(true)
	if strings.Contains(frame.Function, "rangeIterable") {
		// A Range whose context ends never closes its channel, so the bridge does the ending.
		if own != nil && firstSource {
			context.AfterFunc(o.join(own), o.complete)
		}
		own = nil
	}
	switch {
	case o.drain && !strings.Contains(frame.Function, "deferIterable"):
		return own // An operator that stopped would leave the stage before it blocked.
	case own == nil:
		return o.ctx
	}
	return o.join(own)
}

// join makes one context for each that it is given, as FlatMap asks again for every item.
func (o *observation) join(own context.Context) context.Context {
	key := any(own)
	if !reflect.ValueOf(own).Comparable() {
		key = &own
	}
	if joined, ok := o.joined.Load(key); ok {
		return joined.(context.Context)
	}
	joined, cancel := context.WithCancel(own)
	o.joined.Store(key, joined)
	unwatch := context.AfterFunc(o.ctx, cancel)
	context.AfterFunc(joined, func() {
		unwatch()
		o.joined.Delete(key)
	})
	return joined
}

// mapContexts is rxgo.WithContext, but it is shown the context that it replaces. RxGo
// hands an observer's options to every stage, to be applied after the stage's own, and has
// no such option itself. So this sets the unexported fields of v2.5.0, its last release.
func mapContexts(change func(context.Context) context.Context) rxgo.Option {
	field := func(of reflect.Value, name string) reflect.Value {
		f := of.Elem().FieldByName(name)
		return reflect.NewAt(f.Type(), f.Addr().UnsafePointer())
	}
	option := rxgo.WithContext(context.Background())
	apply := field(reflect.ValueOf(option), "f").Elem()
	apply.Set(reflect.MakeFunc(apply.Type(), func(settings []reflect.Value) []reflect.Value {
		ctx := field(settings[0], "ctx").Interface().(*context.Context)
		*ctx = change(*ctx)
		return nil
	}))
	return option
}
