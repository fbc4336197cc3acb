// Package stream holds the hard parts of the protocol, so that an operator
// holds only its own idea:
//
//   - [Relay] for a stage that handles each value as it comes;
//   - [Drain], the one drain loop, with [Outlet] and [Branch] on top, for a
//     stage that queues values, has timers or has several inputs;
//   - [Arbiter] and [Chain] for a stage that changes its upstream;
//   - [Merge] for the flatMap family, and [Hub] and [Broadcast] for several subscribers.
//
// None of them holds a lock while calling another stage.
package stream

import "context"

// Subscription is identical to flux.Subscription, which cannot be imported here.
type Subscription = interface {
	Request(n int64)
	Cancel()
}

// Subscriber is identical to flux.Subscriber.
type Subscriber[T any] = interface {
	OnSubscribe(Subscription)
	OnNext(T)
	OnError(error)
	OnComplete()
}

// Source is satisfied by flux.Flux.
type Source[T any] interface {
	Attach(context.Context, Subscriber[T])
}

// Inert is the Subscription of a source that has nothing to give.
type Inert struct{}

// Request does nothing.
func (Inert) Request(int64) {}

// Cancel does nothing.
func (Inert) Cancel() {}

// Finish sends s the terminal signal that err stands for.
func Finish[T any](s Subscriber[T], err error) {
	if err != nil {
		s.OnError(err)
	} else {
		s.OnComplete()
	}
}

// EndEmpty ends s, which has not been subscribed yet, without a value.
func EndEmpty[T any](s Subscriber[T], err error) {
	s.OnSubscribe(Inert{})
	Finish(s, err)
}

// Each calls fn for every item, even if one of the calls runs a hook that calls runtime.Goexit.
func Each[T any](items []T, fn func(T)) {
	defer func() {
		if len(items) > 0 {
			Each(items, fn)
		}
	}()
	for len(items) > 0 {
		item := items[0]
		items = items[1:]
		fn(item)
	}
}
