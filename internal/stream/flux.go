package stream

import "context"

// Flux is what a flux.Flux is made of. It is here so that stages can look inside.
type Flux[T any] struct {
	_      [0]func() // It is not comparable.
	source FluxSource[T]
}

// A FluxSource is the Source behind a Flux. Some are lists: see [AttachList].
type FluxSource[T any] interface {
	Source[T]
	// Len is the number of places in a list, and is negative for any other source.
	Len() int
	// At returns the value at a place in a list, or false if that place is empty. It may
	// call a user's function, so it is called once for each place, in order.
	At(place int) (T, bool)
}

// NewFlux returns the Flux that subscribes to source.
func NewFlux[T any](source FluxSource[T]) Flux[T] { return Flux[T]{source: source} }

// Source returns the argument of NewFlux, or nil for the zero Flux.
func (f Flux[T]) Source() FluxSource[T] { return f.source }

// Len is that of the source. The zero Flux is an empty list.
func (f Flux[T]) Len() int {
	if f.source == nil {
		return 0
	}
	return f.source.Len()
}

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

// Len implements FluxSource.
func (NoList[T]) Len() int { return -1 }

// At implements FluxSource.
func (NoList[T]) At(int) (none T, ok bool) { return none, false }

// SourceFunc makes a FluxSource, which is not a list, of a function.
type SourceFunc[T any] func(context.Context, Subscriber[T])

// Attach implements Source.
func (f SourceFunc[T]) Attach(ctx context.Context, s Subscriber[T]) { f(ctx, s) }

// Len implements FluxSource.
func (SourceFunc[T]) Len() int { return -1 }

// At implements FluxSource.
func (SourceFunc[T]) At(int) (none T, ok bool) { return none, false }
