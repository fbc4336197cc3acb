package rxbridge_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reactivex/rxgo/v2"
	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
)

// TestRxGoRowsOfThePortingGuide runs both libraries, to keep the guide's differences true.
func TestRxGoRowsOfThePortingGuide(t *testing.T) { synctest.Test(t, compareWithRxGo) }

func compareWithRxGo(t *testing.T) {
	errBad := errors.New("bad")
	rx := func(items ...any) rxgo.Observable { return rxgo.Just(items...)(rxgo.WithContext(t.Context())) }
	observed := func(o rxgo.Iterable) string {
		got := []any{}
		for item := range o.Observe() {
			if item.Error() {
				item.V = item.E
			}
			got = append(got, item.V)
		}
		return fmt.Sprint(got)
	}
	rxAdd := func(_ context.Context, sum, v any) (any, error) {
		if sum == nil {
			return v, nil
		}
		return sum.(int) + v.(int), nil
	}
	rxSame := func(_ context.Context, v any) (any, error) { return v, nil }
	rxTwice := func(item rxgo.Item) rxgo.Observable { return rx(item.V, item.V) }
	rxOdd := func(v any) bool { return v.(int)%2 == 1 }
	add := func(sum, v int) int { return sum + v }
	odd := func(v int) bool { return v%2 == 1 }
	numbers, broken := flux.Just(1, 2, 3), flux.Concat(flux.Just(1), flux.Error[int](errBad), flux.Just(2))

	row := func(name string, theirs rxgo.Iterable, wantTheirs, ours, wantOurs string) {
		assert.Equal(t, wantTheirs, observed(theirs), "RxGo's %s", name)
		assert.Equal(t, wantOurs, ours, "our %s", name)
	}
	same := func(name string, theirs rxgo.Iterable, ours string) { assert.Equal(t, observed(theirs), ours, name) }

	row("Just", rx([]int{1, 2}), "[1 2]", collected(flux.Just([]int{1, 2})), "[[1 2]]")
	row("Timer", rxgo.Timer(rxgo.WithDuration(time.Second)), "[]", collected(flux.Delay(time.Second)), "[0]")
	row("Scan", rx(1, 2, 3).Scan(rxAdd), "[1 3 6]", collected(operators.Scan(0, add)(numbers)), "[0 1 3 6]")
	row("Reduce", rxgo.Empty().Reduce(rxAdd), "[]", collected(operators.Reduce(0, add)(flux.Empty[int]())), "[0]")
	row("OnErrorReturnItem", rx(1, errBad, 2).OnErrorReturnItem(9), "[1 9 2]", collected(operators.OnErrorReturn(9)(broken)), "[1 9]")
	row("OnErrorReturn", rx(1, errBad, 2).OnErrorReturn(func(error) any { return 9 }), "[1 9 2]",
		collected(operators.OnErrorReturn(9)(broken)), "[1 9]")
	row("Debounce", rx(1, 2, 3).Debounce(rxgo.WithDuration(time.Second)), "[]", collected(operators.SampleTimeout[int](time.Second)(numbers)), "[3]")
	row("ContinueOnError", rx(1, errBad, 2).Map(rxSame, rxgo.WithErrorStrategy(rxgo.ContinueOnError)), "[1 bad 2]",
		collected(operators.OnErrorContinue[int](func(error, any) {})(broken)), "[1 bad]")
	row("BufferWithCount", rx(1, errBad).BufferWithCount(2), "[bad [1]]", collected(operators.Buffer[int](2)(broken)), "[bad]")

	same("Thrown", rxgo.Thrown(errBad), collected(flux.Error[int](errBad)))
	same("Range", rxgo.Range(5, 3), collected(flux.Range(5, 3)))
	same("Concat", rxgo.Concat([]rxgo.Observable{rx(1, 2, 3), rx(4)}), collected(flux.Concat(numbers, flux.Just(4))))
	same("Filter", rx(1, 2, 3).Filter(rxOdd), collected(operators.Filter(odd)(numbers)))
	same("Take", rx(1, 2, 3).Take(2), collected(operators.Take[int](2)(numbers)))
	same("TakeWhile", rx(1, 2, 3).TakeWhile(rxOdd), collected(operators.TakeWhile(odd)(numbers)))
	same("TakeUntil", rx(2, 3, 4).TakeUntil(rxOdd), collected(operators.TakeUntil(odd)(flux.Just(2, 3, 4))))
	same("Skip", rx(1, 2, 3).Skip(2), collected(operators.Skip[int](2)(numbers)))
	same("SkipWhile", rx(1, 2, 3).SkipWhile(rxOdd), collected(operators.SkipWhile(odd)(numbers)))
	same("Count", rx(1, 2, 3).Count(), collected(operators.Count[int]()(numbers)))
	same("DefaultIfEmpty", rxgo.Empty().DefaultIfEmpty(9), collected(operators.DefaultIfEmpty(9)(flux.Empty[int]())))
	same("StartWith", rx(1, 2, 3).StartWith(rx(9)), collected(operators.StartWith(9)(numbers)))
	same("Repeat", rx(1, 2, 3).Repeat(1, nil), collected(operators.Repeat[int](1)(numbers)))
	same("Retry", rx(1, errBad).Retry(1, func(error) bool { return true }), collected(operators.Retry[int](1)(broken)))
	same("FlatMap", rx(1, 2, 3).FlatMap(rxTwice), collected(operators.ConcatMap(func(v int) flux.Flux[int] { return flux.Just(v, v) })(numbers)))
	same("BufferWithCount", rx(1, 2, 3).BufferWithCount(2), collected(operators.Buffer[int](2)(numbers)))
	// RxGo's can overshoot its count, so there is only one buffer here.
	same("BufferWithTimeOrCount", rx(1, 2, 3).BufferWithTimeOrCount(rxgo.WithDuration(time.Second), 3),
		collected(operators.BufferTimeout[int](3, time.Second)(numbers)))
	same("Distinct", rx(1, 2, 1).Distinct(rxSame), collected(operators.Distinct[int]()(flux.Just(1, 2, 1))))
	same("DistinctUntilChanged", rx(1, 1, 2, 1).DistinctUntilChanged(rxSame), collected(operators.DistinctUntilChanged[int]()(flux.Just(1, 1, 2, 1))))
	same("OnErrorResumeNext", rx(1, errBad).OnErrorResumeNext(func(error) rxgo.Observable { return rx(9) }),
		collected(operators.OnErrorResume(func(error) flux.Flux[int] { return flux.Just(9) })(broken)))
	same("ZipFromIterable", rx(1, 2, 3).ZipFromIterable(rx(1, 2, 3), rxAdd), collected(flux.Zip(numbers, numbers, add)))
}

// collected lists the values of f, and last its error.
func collected[T any](f flux.Flux[T]) string {
	got := []any{}
	if err := f.ForEach(context.Background(), func(v T) error { got = append(got, v); return nil }); err != nil {
		got = append(got, err)
	}
	return fmt.Sprint(got)
}
