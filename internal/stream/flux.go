package stream

import "context"

// Flux is what a flux.Flux is made of. It is here so that stages can look inside.
type Flux[T any] struct {
	_      [0]func() // It is not comparable.
	source Source[T]
}

// NewFlux returns the Flux that subscribes to source.
func NewFlux[T any](source Source[T]) Flux[T] { return Flux[T]{source: source} }

// Source returns the argument of NewFlux, or nil for the zero Flux.
func (f Flux[T]) Source() Source[T] { return f.source }

// Attach implements Source.
func (f Flux[T]) Attach(ctx context.Context, s Subscriber[T]) {
	if f.source == nil {
		EndEmpty(s, nil)
	} else {
		f.source.Attach(ctx, s)
	}
}

// SourceFunc makes a Source of a function.
type SourceFunc[T any] func(context.Context, Subscriber[T])

// Attach implements Source.
func (f SourceFunc[T]) Attach(ctx context.Context, s Subscriber[T]) { f(ctx, s) }
