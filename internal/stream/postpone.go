package stream

import (
	"errors"
	"sync"
)

// Postponed keeps the errors of one subscription's inputs, to be passed on after
// everything else. The zero value is ready.
type Postponed struct {
	mu   sync.Mutex
	errs []error
}

// Add keeps err.
func (p *Postponed) Add(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.errs = append(p.errs, err)
}

// Err is nil, the only error as it came, or all the errors joined.
func (p *Postponed) Err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.errs) == 1 {
		return p.errs[0]
	}
	return errors.Join(p.errs...)
}

// Postpone returns down, changed so that an error goes to p and down sees completion.
func Postpone[T any](p *Postponed, down Subscriber[T]) Subscriber[T] { return &postpone[T]{down, p} }

type postpone[T any] struct {
	Subscriber[T]
	errs *Postponed
}

func (p *postpone[T]) OnError(err error) {
	p.errs.Add(err)
	p.OnComplete()
}

// Reraise returns down, changed so that it gets the errors of p in place of completion.
func Reraise[T any](p *Postponed, down Subscriber[T]) Subscriber[T] { return &reraise[T]{down, p} }

type reraise[T any] struct {
	Subscriber[T]
	errs *Postponed
}

func (r *reraise[T]) OnError(err error) {
	r.errs.Add(err)
	r.OnComplete()
}

func (r *reraise[T]) OnComplete() { Finish(r.Subscriber, r.errs.Err()) }
