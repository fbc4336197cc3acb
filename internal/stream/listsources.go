package stream

import (
	"context"

	"github.com/sluice/sluice/internal/env"
)

// Read sets l, which must be zero, to the values of f, and reports whether f is a list.
// The zero Flux is an empty one.
func (l *List[T]) Read(f Flux[T]) bool {
	switch source := any(f.source).(type) {
	case nil:
	case *fewValues[T]:
		l.Len, l.Values = source.count, source.values[:]
	case *intRange:
		l.Len, l.Start = source.count, source.start
	case *listSource[T]:
		*l = source.list
	default:
		return false
	}
	return true
}

// IsList reports whether f is a list, which starts no work that anything must wait for.
func (f Flux[T]) IsList() bool { return new(List[T]).Read(f) }

// ReadsLists reports whether a list may stand in for its stages. It may not if a hook has to
// be told of the values that they drop.
func ReadsLists(e *env.Env) bool { return e == nil || e.Discard == nil && e.Skip == nil }

// Just returns the list of a copy of values.
func Just[T any](values []T) Flux[T] {
	if len(values) == 0 || len(values) > maxFewValues {
		return FromSlice(append([]T(nil), values...))
	}
	return NewFlux[T](&fewValues[T]{[...]T{values[0], values[len(values)-1]}, len(values)})
}

// FromSlice returns the list of values.
func FromSlice[T any](values []T) Flux[T] {
	if len(values) == 0 {
		return Flux[T]{}
	}
	return NewFlux[T](&listSource[T]{list: List[T]{Len: len(values), Values: values}})
}

// Range returns the list of count integers from start on. count must be positive.
func Range(start, count int) Flux[int] { return NewFlux[int](&intRange{start, count}) }

// DerivedList returns a Flux of list, which is not empty and calls functions of the user's.
// staged must give the same values, by way of stages. asError is as for [List.emit].
func DerivedList[T any](list List[T], staged Flux[T], asError func(any) error) Flux[T] {
	return NewFlux[T](&listSource[T]{list, staged.source, asError})
}

const maxFewValues = 2

// fewValues is a short list, whose values cost no allocation of their own.
type fewValues[T any] struct {
	values [maxFewValues]T
	count  int
}

func (s *fewValues[T]) Attach(_ context.Context, down Subscriber[T]) {
	down.OnSubscribe(&listReader[T]{list: List[T]{Len: s.count, Values: s.values[:]}, down: down})
}

type intRange struct{ start, count int }

func (s *intRange) Attach(_ context.Context, down Subscriber[int]) {
	down.OnSubscribe(&listReader[int]{list: List[int]{Len: s.count, Start: s.start}, down: down})
}

type listSource[T any] struct {
	list    List[T]
	staged  Source[T] // nil if the list is plain
	asError func(any) error
}

func (s *listSource[T]) Attach(ctx context.Context, down Subscriber[T]) {
	if s.staged == nil || ReadsLists(env.Find(ctx)) {
		down.OnSubscribe(&listReader[T]{list: s.list, down: down, asError: s.asError})
	} else {
		s.staged.Attach(ctx, down)
	}
}
