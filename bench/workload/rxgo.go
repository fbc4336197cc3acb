package workload

import (
	"context"

	"github.com/reactivex/rxgo/v2"
)

// RxGo's channels are unbuffered unless each stage is told otherwise.
func rxgoBuffered() rxgo.Option { return rxgo.WithBufferedChannel(buffer) }

func rxgoRange(n int) rxgo.Observable { return rxgo.Range(0, n, rxgoBuffered()) }

func rxgoFunc(fn func(int) int) rxgo.Func {
	return func(_ context.Context, v any) (any, error) { return fn(v.(int)), nil }
}

// rxgoSum is a loop because Reduce would add a goroutine, and box every partial sum.
func rxgoSum(o rxgo.Observable) (sum int, err error) {
	for item := range o.Observe() {
		if item.Error() {
			return 0, item.E
		}
		sum += item.V.(int)
	}
	return sum, nil
}

func rxgoStages(source rxgo.Observable) (int, error) {
	return rxgoSum(source.
		Map(rxgoFunc(triple), rxgoBuffered()).
		Filter(func(v any) bool { return even(v.(int)) }, rxgoBuffered()))
}

func rxgoChain(n int) (int, error) { return rxgoStages(rxgoRange(n)) }

func rxgoChannelChain(n int) (int, error) {
	return rxgoStages(rxgo.FromChannel(produce(func(out chan<- rxgo.Item) {
		for v := range n {
			out <- rxgo.Of(v)
		}
	})))
}

// The inner stream is a filled channel because Just would start a goroutine for each.
func rxgoFlatMap(n int) (int, error) {
	return rxgoSum(rxgoRange(n).FlatMap(func(item rxgo.Item) rxgo.Observable {
		return rxgo.FromChannel(filled(item, rxgo.Of(item.V.(int)+1)))
	}, rxgoBuffered()))
}

// FlatMap reads one inner stream at a time, so it would hang on a second group.
// Each group is read by a goroutine instead.
func rxgoGroupBy(n int) (int, error) {
	groups := rxgoRange(n).GroupBy(fewKeys, func(item rxgo.Item) int { return keyOf(item.V.(int)) }, rxgoBuffered())
	sums := make(chan rxgo.Item, fewKeys)
	for group := range groups.Observe() {
		go func() {
			sum, err := rxgoSum(group.V.(rxgo.Observable))
			sums <- rxgo.Item{V: sum, E: err}
		}()
	}
	checksum := 0
	for range fewKeys {
		sum := <-sums
		if sum.Error() {
			return 0, sum.E
		}
		checksum = mix(checksum, sum.V.(int))
	}
	return checksum, nil
}

// Range has a goroutine of its own.
func rxgoHandOff(n int) (int, error) { return rxgoSum(rxgoRange(n)) }

func rxgoParallel(n int) (int, error) {
	return rxgoSum(rxgoRange(n).Map(rxgoFunc(work), rxgo.WithPool(rails), rxgoBuffered()))
}
