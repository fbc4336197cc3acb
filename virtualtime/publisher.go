package virtualtime

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/stream"
)

// A Publisher is a source that a test drives, and can ask about demand and cancels. It
// is hot: a value goes to the subscribers of the moment. The zero value is ready, and
// its methods are safe from any goroutine, in real time too.
//
// Reactor: TestPublisher.
type Publisher[T any] struct {
	mu        sync.Mutex
	feeds     []*feed[T] // replaced, never changed
	ended     bool
	err       error
	cancelled bool
}

// Flux returns the Publisher as a Flux. After an ending, a subscriber gets only that.
func (p *Publisher[T]) Flux() flux.Flux[T] {
	return flux.New(func(ctx context.Context, down flux.Subscriber[T]) {
		f := &feed[T]{from: p}
		f.Init(ctx, f, down)
		f.OnSubscribe(nil)
		p.mu.Lock()
		ended, err := p.ended, p.err
		if !ended && !f.cancelled {
			p.feeds = append(slices.Clip(p.feeds), f)
		}
		p.mu.Unlock()
		if ended {
			f.EndAfterQueue(err)
		}
	})
}

// Next emits values. A subscriber that has not requested one fails with
// flux.ErrOverflow, so that a test cannot break the protocol by accident.
func (p *Publisher[T]) Next(values ...T) {
	for _, v := range values {
		for _, f := range p.subscribers() {
			f.emit(v)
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
	p.mu.Lock()
	feeds := p.feeds
	if !p.ended {
		p.ended, p.err, p.feeds = true, err, nil
	}
	p.mu.Unlock()
	for _, f := range feeds {
		f.EndAfterQueue(err)
	}
}

// Demand is how many values every subscriber is ready for: flux.Unbounded if there is
// no limit, and 0 if there is no subscriber.
func (p *Publisher[T]) Demand() (least int64) {
	for i, f := range p.subscribers() {
		f.Lock()
		if spare := f.Spare(); i == 0 || spare < least {
			least = spare
		}
		f.Unlock()
	}
	return least
}

// Subscribers is the number of subscriptions that are open.
func (p *Publisher[T]) Subscribers() int { return len(p.subscribers()) }

// Cancelled reports whether any subscriber has cancelled before its ending.
func (p *Publisher[T]) Cancelled() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.cancelled
}

func (p *Publisher[T]) subscribers() []*feed[T] {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.feeds
}

// A feed is one subscription to a Publisher.
type feed[T any] struct {
	stream.Outlet[T]
	from                *Publisher[T]
	cancelled, finished bool // under the Publisher's lock
}

func (f *feed[T]) emit(v T) {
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

func (f *feed[T]) Stop() { f.leave(&f.cancelled) }

func (f *feed[T]) Finish(err error) {
	f.leave(&f.finished)
	f.Outlet.Finish(err)
}

// leave sets the flag that says why the subscription is over.
func (f *feed[T]) leave(why *bool) {
	p := f.from
	p.mu.Lock()
	defer p.mu.Unlock()
	*why = true
	p.cancelled = p.cancelled || !f.finished
	p.feeds = slices.DeleteFunc(slices.Clone(p.feeds), func(other *feed[T]) bool { return other == f })
}
