package operators

import (
	"context"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/stream"
)

// Filter emits the values that keep accepts, and discards the rest. Here it keeps
// odd numbers:
//
//	source: -1-2-3-4-|
//	result: -1---3---|
//
// Demand: passed on, with one more for each value discarded.
//
// Termination: with the source, or on a panic in keep.
//
// Reactor: Flux.filter.
func Filter[T any](keep func(T) bool) flux.Operator[T, T] {
	check.NotNil("operators.Filter", "keep", keep != nil)
	staged := lift(func(ctx context.Context, down flux.Subscriber[T]) flux.Subscriber[T] {
		return &filter[T]{stream.NewRelay(ctx, down), keep}
	})
	return overList(staged, func(list stream.List[T]) stream.List[T] {
		if earlier := list.Keep; earlier != nil {
			list.Keep = func(v T) bool { return earlier(v) && keep(v) }
		} else {
			list.Keep = keep
		}
		return list
	})
}

type filter[T any] struct {
	stream.Relay[T]
	keep func(T) bool
}

func (f *filter[T]) OnNext(v T) {
	if f.Done {
		stream.Discard(f.Env, v)
		return
	}
	calling := true
	defer func() {
		if calling {
			failOnPanic(&f.Relay, recover(), v)
		}
	}()
	keep := f.keep(v)
	if calling = false; keep {
		f.Down.OnNext(v)
		return
	}
	stream.Discard(f.Env, v)
	f.Up.Request(1)
}

// Distinct emits each value the first time that it comes. It remembers them all.
//
//	source: -a-b-a-c-b-|
//	result: -a-b---c---|
//
// Demand: as [Filter].
//
// Termination: with the source.
//
// Reactor: Flux.distinct.
func Distinct[T comparable]() flux.Operator[T, T] { return DistinctBy(identity[T]) }

// DistinctBy emits the first value of each key. It remembers all the keys. Here
// the key is the capital letter:
//
//	source: -a-b-A-c-|
//	result: -a-b---c-|
//
// Demand: as [Filter].
//
// Termination: with the source, or on a panic in key.
//
// Reactor: Flux.distinct with a key selector.
func DistinctBy[T any, K comparable](key func(T) K) flux.Operator[T, T] {
	check.NotNil("operators.DistinctBy", "key", key != nil)
	return stateful(func(context.Context) flux.Operator[T, T] {
		seen := map[K]struct{}{}
		return Filter(func(v T) bool {
			before := len(seen)
			seen[key(v)] = struct{}{}
			return len(seen) > before
		})
	})
}

// DistinctUntilChanged discards a value that equals the one before it.
//
//	source: -a-a-b-b-a-|
//	result: -a---b---a-|
//
// Demand: as [Filter].
//
// Termination: with the source.
//
// Reactor: Flux.distinctUntilChanged.
func DistinctUntilChanged[T comparable]() flux.Operator[T, T] {
	return DistinctUntilChangedBy(identity[T])
}

// DistinctUntilChangedBy discards a value that has the key of the one before it.
// Here the key is the capital letter:
//
//	source: -a-A-b-a-|
//	result: -a---b-a-|
//
// Demand: as [Filter].
//
// Termination: with the source, or on a panic in key.
//
// Reactor: Flux.distinctUntilChanged with a key selector.
func DistinctUntilChangedBy[T any, K comparable](key func(T) K) flux.Operator[T, T] {
	check.NotNil("operators.DistinctUntilChangedBy", "key", key != nil)
	return stateful(func(context.Context) flux.Operator[T, T] {
		var last K
		begun := false
		return Filter(func(v T) bool {
			k := key(v)
			changed := !begun || k != last
			last, begun = k, true
			return changed
		})
	})
}

func identity[T any](v T) T { return v }
