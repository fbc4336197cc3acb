package workload

import (
	"fmt"

	"github.com/samber/ro"
)

// ro's Range is of int64. Converting inside each function saves it a stage.
type roStream = ro.Observable[int64]

func roRange(n int) roStream { return ro.Range(0, int64(n)) }

func roAdd(a, b int64) int64 { return a + b }

func roFold(o roStream, fold func(acc, v int64) int64) (int, error) {
	results, err := ro.Collect(ro.Reduce(fold, 0)(o))
	if err != nil {
		return 0, err
	}
	if len(results) != 1 {
		return 0, fmt.Errorf("got %d results, want 1", len(results))
	}
	return int(results[0]), nil
}

func roStages(source roStream) roStream {
	return ro.Pipe2(source,
		ro.Map(func(v int64) int64 { return int64(triple(int(v))) }),
		ro.Filter(func(v int64) bool { return even(int(v)) }),
	)
}

func roChain(n int) (int, error) { return roFold(roStages(roRange(n)), roAdd) }

func roSubjectChain(n int) (sum int, err error) {
	in := ro.NewPublishSubject[int64]()
	ro.Reduce(roAdd, 0)(roStages(in)).Subscribe(ro.NewObserver(
		func(v int64) { sum = int(v) }, func(ending error) { err = ending }, func() {},
	))
	for v := range int64(n) {
		in.Next(v)
	}
	in.Complete()
	return sum, err
}

func roPair(v int64) roStream { return ro.Just(v, v+1) }

// ro's FlatMap is Reactor's concatMap, and its MergeMap is flatMap. Either will do here.
func roFlatMap(n int) (int, error) { return roFold(ro.FlatMap(roPair)(roRange(n)), roAdd) }

func roMergeMapPairs(n int) (int, error) { return roFold(ro.MergeMap(roPair)(roRange(n)), roAdd) }

func roRangeOfTwo(v int64) roStream { return ro.Range(v, v+2) }

func roFlatMapRanges(n int) (int, error) { return roFold(ro.FlatMap(roRangeOfTwo)(roRange(n)), roAdd) }

func roMergeMapRanges(n int) (int, error) {
	return roFold(ro.MergeMap(roRangeOfTwo)(roRange(n)), roAdd)
}

func roGroupBy(n int) (int, error) {
	return roFold(ro.Pipe2(roRange(n),
		ro.GroupBy(func(v int64) int { return keyOf(int(v)) }),
		ro.MergeMap(ro.Reduce(roAdd, 0)),
	), func(acc, v int64) int64 { return int64(mix(int(acc), int(v))) })
}

func roHandOff(n int) (int, error) { return roFold(ro.ObserveOn[int64](buffer)(roRange(n)), roAdd) }

func roParallel(n int) (int, error) { return roOnRails(n, rails, work) }

// ro has no parallel operator, and MergeMap has no limit, so each rail is a group with a goroutine.
func roOnRails(n int, count int64, fn func(int) int) (int, error) {
	return roFold(ro.Pipe2(roRange(n),
		ro.GroupBy(func(v int64) int64 { return v % count }),
		ro.MergeMap(func(rail roStream) roStream {
			return ro.Pipe2(rail, ro.ObserveOn[int64](buffer), ro.Map(func(v int64) int64 { return int64(fn(int(v))) }))
		}),
	), roAdd)
}
