package virtualtime

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
)

// A Publisher is a source that a test drives, and can ask about demand and cancels. It
// is hot: a value goes to the subscribers of the moment. The zero value is ready, and
// its methods are safe from any goroutine, in real time too.
//
// Reactor: TestPublisher.
type Publisher[T any] struct {
	feeds  feeds[T]
	ending atomic.Pointer[error]
}

// Flux returns the Publisher as a Flux. After an ending, a subscriber gets only that.
func (p *Publisher[T]) Flux() flux.Flux[T] {
	return flux.New(func(ctx context.Context, down flux.Subscriber[T]) {
		f := p.feeds.subscribe(ctx, down)
		if err := p.ending.Load(); err != nil {
			f.end(*err)
		}
	})
}

// Next emits values. A subscriber that has not requested one fails with
// flux.ErrOverflow, so that a test cannot break the protocol by accident.
func (p *Publisher[T]) Next(values ...T) {
	for _, v := range values {
		for _, f := range p.feeds.all() {
			f.Lock()
			switch {
			case f.Ended():
			case f.Spare() > 0:
				f.Queue.Push(v)
			default:
				f.End(fmt.Errorf("virtualtime.Publisher: %w: value %s found no demand", flux.ErrOverflow, show(v)))
			}
			f.DrainAndUnlock()
		}
	}
}

// Complete completes every subscriber. Only the first ending counts.
func (p *Publisher[T]) Complete() { p.end(nil) }

// Fail ends every subscriber with err. Only the first ending counts.
func (p *Publisher[T]) Fail(err error) {
	check.NotNil("virtualtime.Publisher.Fail", "err", err != nil)
	p.end(err)
}

func (p *Publisher[T]) end(err error) {
	if p.ending.CompareAndSwap(nil, &err) {
		for _, f := range p.feeds.all() {
			f.end(err)
		}
	}
}

// Demand is how many values every subscriber is ready for: flux.Unbounded if there is
// no limit, and 0 if there is no subscriber.
func (p *Publisher[T]) Demand() int64 {
	if demands := p.demands(); len(demands) > 0 {
		return slices.Min(demands)
	}
	return 0
}

// Subscribers is the number of subscriptions that are open.
func (p *Publisher[T]) Subscribers() int { return len(p.demands()) }

// demands has that of each open subscription.
func (p *Publisher[T]) demands() (demands []int64) {
	for _, f := range p.feeds.all() {
		if f.Lock(); !f.Ended() {
			demands = append(demands, f.Spare())
		}
		f.Unlock()
	}
	return demands
}

// Cancelled reports whether any subscriber has cancelled before its ending.
func (p *Publisher[T]) Cancelled() bool {
	return slices.ContainsFunc(p.feeds.all(), func(f *feed[T]) bool {
		end, _ := endingOf(f.history())
		return end.kind == onCancel
	})
}
