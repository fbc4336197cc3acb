package stream

import (
	"errors"
	"sync"

	"github.com/sluice/sluice/internal/env"
)

// Postponed keeps the errors of one subscription's inputs, to be passed on after everything else.
type Postponed struct {
	Env *env.Env

	mu    sync.Mutex
	errs  []error
	taken bool
}

func (p *Postponed) add(err error) {
	p.mu.Lock()
	late := p.taken
	if !late {
		p.errs = append(p.errs, err)
	}
	p.mu.Unlock()
	if late {
		p.Env.DropError(err)
	}
}

// take returns nil, the only error as it came, or all the errors joined. Any later one is dropped.
func (p *Postponed) take() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	errs := p.errs
	if p.errs, p.taken = nil, true; len(errs) == 1 {
		return errs[0]
	}
	return errors.Join(errs...)
}

// Postpone returns down, changed so that an error goes to p and down sees completion.
func Postpone[T any](p *Postponed, down Subscriber[T]) Subscriber[T] { return &postpone[T]{down, p} }

type postpone[T any] struct {
	Subscriber[T]
	errs *Postponed
}

func (p *postpone[T]) OnError(err error) {
	p.errs.add(err)
	p.OnComplete()
}

// Reraise returns down, changed so that it gets the errors of p in place of completion.
func Reraise[T any](p *Postponed, down Subscriber[T]) Subscriber[T] {
	return &reraise[T]{WithCleanup(func() { p.Env.DropError(p.take()) }, down), p}
}

type reraise[T any] struct {
	Subscriber[T]
	errs *Postponed
}

func (r *reraise[T]) OnError(err error) {
	r.errs.add(err)
	r.OnComplete()
}

func (r *reraise[T]) OnComplete() { Finish(r.Subscriber, r.errs.take()) }
