package stream

import (
	"context"

	"github.com/sluice/sluice/internal/env"
)

// Flux is what a flux.Flux is made of. It is here so that a [Merge] can look inside.
type Flux[T any] struct {
	_      [0]func() // It is not comparable.
	source FluxSource[T]
}

// A FluxSource is the Source behind a Flux.
type FluxSource[T any] interface {
	Source[T]
	// Values returns nil, unless the source does nothing but emit a few known values.
	Values() []T
}

// NewFlux returns the Flux that subscribes to source.
func NewFlux[T any](source FluxSource[T]) Flux[T] { return Flux[T]{source: source} }

// Attach implements Source. The zero Flux is empty.
func (f Flux[T]) Attach(ctx context.Context, s Subscriber[T]) {
	if f.source == nil {
		EndEmpty(s, nil)
	} else if e := env.Find(ctx); e != nil && e.Resource != nil {
		attachHolding(ctx, e, f.source, s)
	} else {
		f.source.Attach(ctx, s)
	}
}

// SourceFunc makes a FluxSource of a function.
type SourceFunc[T any] func(context.Context, Subscriber[T])

// Attach implements Source.
func (f SourceFunc[T]) Attach(ctx context.Context, s Subscriber[T]) { f(ctx, s) }

// Values implements FluxSource.
func (SourceFunc[T]) Values() []T { return nil }
