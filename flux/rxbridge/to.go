package rxbridge

import (
	"context"
	"unsafe"

	"github.com/reactivex/rxgo/v2"

	"github.com/sluice/sluice/flux"
)

// ToObservable returns a cold Observable that subscribes to f, under ctx, each
// time it is observed. Each value is one item, even if it is a slice or an error.
//
// An RxGo observer that stops reading, as Take does, does not say so. To release
// the subscription, end ctx or the context given to Observe with rxgo.WithContext.
//
// Demand: as for [flux.Flux.All], with one more value waiting in the channel.
//
// Termination: an error of f is the last item. When either context ends, the
// values not yet read are discarded, and the last item is that context's cause.
//
// An rxgo.WithBufferedChannel(0) further down leaves no room for that last item, so a
// goroutine waits until it is read or the observer's context ends. An observer that has
// ended its own context may then miss the item, and should check that context.
func ToObservable[T any](ctx context.Context, f flux.Flux[T]) rxgo.Observable {
	produce := func(observer context.Context, next chan<- rxgo.Item) {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		defer context.AfterFunc(observer, func() { cancel(context.Cause(observer)) })()
		if observer.Err() != nil {
			cancel(context.Cause(observer))
		}
		if !send(ctx, f, next) {
			interrupt(ctx, observer, next)
		}
	}
	return rxgo.Defer([]rxgo.Producer{produce}, rxgo.WithBufferedChannel(1))
}

// send reports whether it reached the ending of f before that of ctx.
func send[T any](ctx context.Context, f flux.Flux[T], next chan<- rxgo.Item) bool {
	for v, err := range f.All(ctx) {
		if err != nil {
			return rxgo.Error(err).SendContext(ctx, next)
		}
		if !rxgo.Of(v).SendContext(ctx, next) {
			flux.Discard(ctx, v)
			return false
		}
	}
	return true
}

// interrupt leaves the cause of ctx in the channel. To wait for room would leak
// this goroutine if the observer has gone, and to give up would let a slow one see
// completion. So it makes room, by taking back what has not been read.
func interrupt(ctx, observer context.Context, next chan<- rxgo.Item) {
	unread := *(*chan rxgo.Item)(unsafe.Pointer(&next)) //nolint:gosec // Direction is no part of a channel's value.
	for {
		select {
		case item := <-unread:
			flux.Discard(ctx, item.V)
		default:
			if cause := rxgo.Error(context.Cause(ctx)); !cause.SendNonBlocking(next) {
				cause.SendContext(observer, next) // The channel is unbuffered.
			}
			return
		}
	}
}
