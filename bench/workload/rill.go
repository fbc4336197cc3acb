package workload

import "github.com/destel/rill"

// rillRange fills a buffered channel itself, as rill.Generate's has no buffer.
func rillRange(n int) <-chan rill.Try[int] {
	return produce(func(out chan<- rill.Try[int]) {
		for v := range n {
			out <- rill.Try[int]{Value: v}
		}
	})
}

func rillAdd(a, b int) (int, error) { return a + b, nil }

func rillSum(in <-chan rill.Try[int]) (int, error) {
	sum, _, err := rill.Reduce(in, 1, rillAdd)
	return sum, err
}

func rillChain(n int) (int, error) {
	return rillSum(rill.FilterMap(rillRange(n), 1, func(v int) (int, bool, error) {
		v = triple(v)
		return v, even(v), nil
	}))
}

func rillFlatMap(n int) (int, error) {
	return rillSum(rill.FlatMap(rillRange(n), 1, func(v int) <-chan rill.Try[int] {
		return rill.FromSlice([]int{v, v + 1}, nil)
	}))
}

func rillGroupBy(n int) (int, error) {
	sums, err := rill.MapReduce(rillRange(n), 1, func(v int) (int, int, error) { return keyOf(v), v, nil }, 1, rillAdd)
	return mixAll(sums), err
}

// Reduce runs on the calling goroutine, and the range on its own.
func rillHandOff(n int) (int, error) { return rillSum(rillRange(n)) }

func rillParallel(n int) (int, error) {
	return rillSum(rill.Map(rillRange(n), rails, func(v int) (int, error) { return work(v), nil }))
}
