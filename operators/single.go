package operators

import (
	"context"
	"errors"
	"fmt"

	"github.com/sluice/sluice/flux"
)

var (
	errNoValue     = fmt.Errorf("operators.Single: %w", flux.ErrEmpty)
	errSecondValue = errors.New("operators.Single: the source emitted more than one value")
)

// Single checks that the source has exactly one value, and emits it when the source
// completes.
//
//	source: -a---|
//	result: -----(a|)
//
// Demand: the first request asks the source for two values.
//
// Termination: fails with flux.ErrEmpty if the source completes without a value. A
// second value fails it with another error, and cancels the source. After any error,
// the values are discarded.
//
// Reactor: Flux.single.
func Single[T any]() flux.Operator[T, T] {
	return stateful(func(context.Context) flux.Operator[T, T] {
		count := 0
		verdict := flux.Defer(func(context.Context) flux.Flux[T] {
			switch count {
			case 0:
				return flux.Error[T](errNoValue)
			case 1:
				return flux.Empty[T]()
			}
			return flux.Error[T](errSecondValue)
		})
		return func(source flux.Flux[T]) flux.Flux[T] {
			checked := source.Transform(Take[T](2), DoOnNext(func(T) { count++ }), ConcatWith(verdict))
			return flux.Pipe2(checked, CollectList[T](), Map(func(values []T) T { return values[0] }))
		}
	})
}
