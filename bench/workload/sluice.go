package workload

import (
	"context"
	"sync"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/sink"
)

func sluiceFold(f flux.Flux[int], fold func(acc, v int) int) (int, error) {
	return flux.Pipe(f, operators.Reduce(0, fold)).BlockLast(context.Background())
}

func sluiceChain(n int) (int, error) {
	return sluiceFold(flux.Range(0, n).Transform(operators.Map(triple), operators.Filter(even)), add)
}

// The stages run on the goroutine that emits, so the Flux has ended once Complete returns.
func sluiceSinkChain(n int) (sum int, err error) {
	ctx := context.Background()
	in := sink.NewUnicast[int](buffer)
	in.Flux().Transform(operators.Map(triple), operators.Filter(even), operators.Reduce(0, add)).
		Listen(ctx, func(v int) { sum = v }, func(ending error) { err = ending })
	for v := range n {
		if err := in.Emit(ctx, v); err != nil {
			return 0, err
		}
	}
	in.Complete()
	return sum, err
}

func sluiceFlatMap(n int) (int, error) {
	pair := func(v int) flux.Flux[int] { return flux.Just(v, v+1) }
	return sluiceFold(flux.Pipe(flux.Range(0, n), operators.FlatMap(pair)), add)
}

func sluiceFlatMapRanges(n int) (int, error) {
	pair := func(v int) flux.Flux[int] { return flux.Range(v, 2) }
	return sluiceFold(flux.Pipe(flux.Range(0, n), operators.FlatMap(pair)), add)
}

func sluiceFlatMapTakes(n int) (int, error) {
	firstTwo := operators.Take[int](2)
	pair := func(v int) flux.Flux[int] { return firstTwo(flux.Range(v, 3)) }
	return sluiceFold(flux.Pipe(flux.Range(0, n), operators.FlatMap(pair)), add)
}

func sluiceGroupBy(n int) (int, error) {
	return sluiceFold(flux.Pipe2(flux.Range(0, n),
		operators.GroupBy(keyOf),
		operators.FlatMap(func(g operators.Grouped[int, int]) flux.Flux[int] {
			return flux.Pipe(g.Flux(), operators.Reduce(0, add))
		}),
	), mix)
}

// Without SubscribeOn, the range would be refilled on the consumer's own worker.
func sluiceHandOff(n int) (int, error) {
	return sluiceFold(flux.Range(0, n).Transform(
		operators.SubscribeOn[int](scheduler.NewBounded(1)),
		operators.PublishOn[int](scheduler.NewBounded(1)),
	), add)
}

func sluiceSinkHandOff(n int) (int, error) {
	in := sink.NewUnicast[int](buffer)
	var producer sync.WaitGroup
	defer producer.Wait()
	producer.Go(func() {
		for v := range n {
			if err := in.Emit(context.Background(), v); err != nil {
				in.Fail(err)
				return
			}
		}
		in.Complete()
	})
	return sluiceFold(flux.Pipe(in.Flux(), operators.PublishOn[int](scheduler.NewBounded(1))), add)
}

func sluiceParallel(n int) (int, error) {
	return sluiceFold(flux.Pipe4(flux.Range(0, n),
		operators.Parallel[int](rails),
		operators.RunOn[int](scheduler.NewParallel()),
		operators.Rails(operators.Map(work)),
		operators.Sequential,
	), add)
}
