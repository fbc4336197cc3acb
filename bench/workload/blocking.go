package workload

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/destel/rill"
	"github.com/reactivex/rxgo/v2"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
)

const callsAtOnce = 64

// A call stands for a request to a server, and is how long that takes.
type call time.Duration

func (c call) do(v int) int {
	time.Sleep(time.Duration(c))
	return triple(v)
}

func (c call) try(v int) (int, error) { return c.do(v), nil }

// withContext does to ctx what net/http does for a request: it derives a context that it
// cancels afterwards, and selects on that.
func (c call) withContext(ctx context.Context, v int) (int, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	select {
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	default:
		return c.try(v)
	}
}

// inOrder is a fold whose result depends on the order of the values.
func inOrder(acc, v int) int { return acc*31 + v }

func blockingSection() Section {
	answers := func(fold func(acc, v int) int) reference {
		return newReference(func(n int) (acc int) {
			for v := range n {
				acc = fold(acc, triple(v))
			}
			return acc
		})
	}
	row := func(name, about string, c call, contenders ...Contender) Workload {
		millis := time.Duration(c).Milliseconds()
		w := Workload{
			Name: fmt.Sprintf("%s/%dms", name, millis), About: about, Size: 50_000, Contenders: contenders,
			Targets: []Target{{About: "within 1.5× errgroup's time", Rival: errGroup, Against: []string{errGroup}, Speed: 1 / 1.5}},
		}
		if millis > 0 {
			w.Size = 5000
		}
		return w
	}
	var unordered, ordered []Workload
	sum, sequence := answers(add), answers(inOrder)
	for _, c := range []call{0, call(time.Millisecond)} {
		unordered = append(unordered, row("blocking-go", "FlatMap to flux.Go, with the results in any order", c,
			sum.check(Sluice, c.sluiceGo), sum.check(errGroup, c.errGroup(add)), sum.check(rillName, c.rillMap),
			sum.check(rxGo, c.rxgoPool), sum.check(samberRo, c.roRails), c.onReactor("flatMap"),
		))
		ordered = append(ordered, row("blocking-mapconcurrent", "MapConcurrent, with the results in the order of the source", c,
			sequence.check(Sluice, c.sluiceMapConcurrent), sequence.check(errGroup, c.errGroup(inOrder)),
			sequence.check(rillName, c.rillOrderedMap), c.onReactor("flatMapSequential"),
		))
	}
	instant := call(0)
	unordered = append(unordered, row("blocking-context", "`blocking-go` with a call that uses its context as an HTTP client does", instant,
		sum.check(Sluice, instant.sluiceGoWithContext), sum.check(errGroup, instant.errGroupWithContext),
	))
	return Section{
		Title: "Blocking calls",
		Method: "Times are nanoseconds per call, with up to 64 calls at once. A name ends with how long each call sleeps. " +
			"At 0 ms it returns at once, which leaves only the library's own cost.",
		Caveats: []string{
			"errgroup keeps every result in a slice, while the others pass results on as they come. " +
				"To keep the order in bounded memory, they may have to wait for a slow call before they start another.",
		},
		Workloads: append(unordered, ordered...),
	}
}

func (c call) onReactor(benchmark string) Contender {
	return Contender{Name: Reactor, Every: 4, JMH: []string{
		"Blocking." + benchmark, "-p", fmt.Sprint("sleepNanos=", int64(c)),
	}}
}

func (c call) sluiceGo(n int) (int, error) {
	start := func(v int) flux.Flux[int] {
		return flux.Go(func(context.Context) (int, error) { return c.try(v) })
	}
	return sluiceFold(flux.Pipe(flux.Range(0, n), operators.FlatMap(start, operators.Concurrency(callsAtOnce))), add)
}

func (c call) sluiceGoWithContext(n int) (int, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	start := func(v int) flux.Flux[int] {
		return flux.Go(func(ctx context.Context) (int, error) { return c.withContext(ctx, v) })
	}
	return flux.Pipe2(flux.Range(0, n), operators.FlatMap(start, operators.Concurrency(callsAtOnce)), operators.Reduce(0, add)).BlockLast(ctx)
}

func (c call) errGroupWithContext(n int) (int, error) {
	group, ctx := errgroup.WithContext(context.Background())
	group.SetLimit(callsAtOnce)
	var sum atomic.Int64
	for v := range n {
		group.Go(func() error {
			result, err := c.withContext(ctx, v)
			sum.Add(int64(result))
			return err
		})
	}
	err := group.Wait()
	return int(sum.Load()), err
}

func (c call) sluiceMapConcurrent(n int) (int, error) {
	try := func(_ context.Context, v int) (int, error) { return c.try(v) }
	return sluiceFold(flux.Pipe(flux.Range(0, n), operators.MapConcurrent(callsAtOnce, try)), inOrder)
}

func (c call) errGroup(fold func(acc, v int) int) pipeline {
	return func(n int) (acc int, err error) {
		group, _ := errgroup.WithContext(context.Background())
		group.SetLimit(callsAtOnce)
		results := make([]int, n)
		for v := range n {
			group.Go(func() (err error) {
				results[v], err = c.try(v)
				return err
			})
		}
		err = group.Wait()
		for _, v := range results {
			acc = fold(acc, v)
		}
		return acc, err
	}
}

func (c call) rillMap(n int) (int, error) { return rillSum(rill.Map(rillRange(n), callsAtOnce, c.try)) }

func (c call) rillOrderedMap(n int) (acc int, err error) {
	err = rill.ForEach(rill.OrderedMap(rillRange(n), callsAtOnce, c.try), 1, func(v int) error {
		acc = inOrder(acc, v)
		return nil
	})
	return acc, err
}

func (c call) rxgoPool(n int) (int, error) {
	return rxgoSum(rxgoRange(n).Map(rxgoFunc(c.do), rxgo.WithPool(callsAtOnce), rxgoBuffered()))
}

func (c call) roRails(n int) (int, error) { return roOnRails(n, callsAtOnce, c.do) }
