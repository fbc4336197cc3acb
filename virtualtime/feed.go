package virtualtime

import (
	"context"
	"sync"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// feeds are all the subscriptions that a Source or a Publisher has had.
type feeds[T any] struct {
	mu   sync.Mutex
	list []*feed[T]
}

func (fs *feeds[T]) subscribe(ctx context.Context, down flux.Subscriber[T]) *feed[T] {
	f := &feed[T]{}
	f.origin, _ = ctx.Value(originKey{}).(time.Duration)
	f.Init(ctx, f, down)
	f.record(onSubscribe, nil)
	f.OnSubscribe(nil)
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.list = append(fs.list, f)
	return f
}

func (fs *feeds[T]) all() []*feed[T] {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return fs.list
}

// A feed is one subscription to a Source or a Publisher.
type feed[T any] struct {
	stream.Outlet[T]
	origin time.Duration // the start of the script, or of the clock
	timers []*env.Timer  // those of a Source's signals
	life   []signal[T]   // its start, and then its first ending
}

// record notes the start or the end of the subscription. No timer is wanted after its end.
func (f *feed[T]) record(k kind, err error) {
	f.Lock()
	defer f.Unlock()
	if len(f.life) < 2 {
		f.life = append(f.life, signal[T]{kind: k, at: f.Env.Timers.Elapsed() - f.origin, err: err})
	}
	for _, t := range f.timers {
		f.Env.Timers.Stop(t)
	}
}

func (f *feed[T]) history() []signal[T] {
	f.Lock()
	defer f.Unlock()
	return f.life
}

// end sends the ending after the queued values. A second does nothing.
func (f *feed[T]) end(err error) {
	f.Lock()
	f.End(err)
	f.DrainAndUnlock()
}

func (f *feed[T]) Stop() { f.record(onCancel, nil) }

func (f *feed[T]) Finish(err error) {
	if err != nil {
		f.record(onError, err)
	} else {
		f.record(onComplete, nil)
	}
	f.Outlet.Finish(err)
}
