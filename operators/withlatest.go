package operators

import (
	"context"
	"sync/atomic"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
)

// WithLatestFrom combines each value of the source with the latest value of other.
// A value that comes before other has emitted is discarded.
//
//	source: -a---b-----c-----|
//	other:  ---1-----2-|
//	result: -----[b1]--[c2]--|
//
// Demand: passed on, with one more for each value discarded. other is subscribed
// first and read without limit. Its values may be used many times, so they do not
// go to the discard hook.
//
// Termination: with the source, which cancels other. It also ends if other fails, or
// completes without a value, or on a panic in combine.
//
// Reactor: Flux.withLatestFrom.
func WithLatestFrom[T, U, R any](other flux.Flux[U], combine func(T, U) R) flux.Operator[T, R] {
	check.NotNil("operators.WithLatestFrom", "combine", combine != nil)
	return stateful(func(context.Context) flux.Operator[T, R] {
		var latest atomic.Pointer[U]
		remembered := flux.Pipe2(other, DoOnNext(func(v U) { latest.Store(&v) }), ending[U, U](false))
		endsEarly := flux.Concat(remembered, flux.Defer(func(context.Context) flux.Flux[U] {
			if latest.Load() == nil {
				return flux.Empty[U]()
			}
			return flux.Never[U]()
		}))
		combined := Handle(func(v T, out *SynchronousSink[R]) {
			if with := latest.Load(); with != nil {
				out.Next(combine(v, *with))
			} else {
				out.rejected = true
			}
		})
		return func(source flux.Flux[T]) flux.Flux[R] {
			return flux.Pipe2(source, TakeUntilOther[T](endsEarly), combined)
		}
	})
}
