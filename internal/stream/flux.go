package stream

import "context"

// Flux is what a flux.Flux is made of. It is here so that stages can look inside.
type Flux[T any] struct {
	_      [0]func() // It is not comparable.
	source FluxSource[T]
}

// A FluxSource is the Source behind a Flux.
type FluxSource[T any] interface {
	Source[T]
	// List returns the source's values, if it is a list. Otherwise their Len is 0.
	List() List[T]
}

// NewFlux returns the Flux that subscribes to source.
func NewFlux[T any](source FluxSource[T]) Flux[T] { return Flux[T]{source: source} }

// Source returns the argument of NewFlux, or nil for the zero Flux.
func (f Flux[T]) Source() FluxSource[T] { return f.source }

// List is that of the source.
func (f Flux[T]) List() (l List[T]) {
	if f.source != nil {
		l = f.source.List()
	}
	return l
}

// StartsNoWork reports whether f is empty or a list, so that nothing need wait for it.
func (f Flux[T]) StartsNoWork() bool { return f.source == nil || f.source.List().Len > 0 }

// Attach implements Source.
func (f Flux[T]) Attach(ctx context.Context, s Subscriber[T]) {
	if f.source == nil {
		EndEmpty(s, nil)
	} else {
		f.source.Attach(ctx, s)
	}
}

// NoList is embedded in a FluxSource that is not a list.
type NoList[T any] struct{}

// List implements FluxSource.
func (NoList[T]) List() (none List[T]) { return none }

// SourceFunc makes a FluxSource, which is not a list, of a function.
type SourceFunc[T any] func(context.Context, Subscriber[T])

// Attach implements Source.
func (f SourceFunc[T]) Attach(ctx context.Context, s Subscriber[T]) { f(ctx, s) }

// List implements FluxSource.
func (SourceFunc[T]) List() (none List[T]) { return none }
