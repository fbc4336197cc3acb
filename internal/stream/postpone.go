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

// take calls fn, the first time only, with nil, the only error as it came, or all the errors
// joined. Any later one is dropped.
func (p *Postponed) take(fn func(error)) {
	p.mu.Lock()
	errs, again := p.errs, p.taken
	p.errs, p.taken = nil, true
	p.mu.Unlock()
	if len(errs) == 1 {
		fn(errs[0])
	} else if !again {
		fn(errors.Join(errs...))
	}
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
	return &reraise[T]{WithCleanup(func() { p.take(p.Env.DropError) }, down), p}
}

type reraise[T any] struct {
	Subscriber[T]
	errs *Postponed
}

func (r *reraise[T]) OnError(err error) {
	r.errs.add(err)
	r.OnComplete()
}

func (r *reraise[T]) OnComplete() { r.errs.take(func(err error) { Finish(r.Subscriber, err) }) }
