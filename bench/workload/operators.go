package workload

import (
	"fmt"
	"slices"
)

const (
	// buffer is the size of every queue between goroutines: Sluice's and Reactor's default.
	buffer  = 256
	fewKeys = 1000
	rails   = 2

	roMergeMap = "ro (MergeMap)"
)

// A pipeline reduces the integers below n to a checksum.
type pipeline func(n int) (int, error)

func triple(v int) int   { return v * 3 }
func even(v int) bool    { return v%2 == 0 }
func add(a, b int) int   { return a + b }
func keyOf(v int) int    { return v % fewKeys }
func mix(acc, v int) int { return acc + v*v } // Unlike a sum, it depends on how values were grouped.

// work takes about 1.5 µs.
func work(v int) int {
	x := v + 1
	for range 700 {
		x ^= x << 13
		x ^= x >> 7
		x ^= x << 17
	}
	return x
}

// A reference is the plain loop that gives a workload's right answer.
type reference struct {
	loop    func(n int) int
	answers map[int]int
}

func newReference(loop func(n int) int) reference { return reference{loop, map[int]int{}} }

// check returns a contender that runs p and compares its result with the loop's.
func (r reference) check(name string, p pipeline) Contender {
	return Contender{Name: name, Run: func(t Trial) (Figures, error) {
		want, known := r.answers[t.Size]
		if !known {
			want = r.loop(t.Size)
			r.answers[t.Size] = want
		}
		return timed(t.Size, func() error {
			got, err := p(t.Size)
			if err == nil && got != want {
				return fmt.Errorf("checksum is %d, want %d", got, want)
			}
			return err
		})
	}}
}

func (r reference) contender() Contender {
	return r.check(loop, func(n int) (int, error) { return r.loop(n), nil })
}

func onReactor(benchmark string) Contender {
	return Contender{Name: Reactor, Every: 2, JMH: []string{"Operators." + benchmark}}
}

func againstPeers(speed float64, variants ...string) Target {
	return Target{
		About:   fmt.Sprintf("%g× the best Go peer", speed),
		Against: slices.Concat([]string{rxGo, samberRo, rillName}, variants),
		Speed:   speed,
	}
}

func operatorSection() Section {
	var (
		chain    = newReference(loopChain)
		pairs    = newReference(loopFlatMap)
		groups   = newReference(loopGroupBy)
		sum      = newReference(loopSum)
		parallel = newReference(loopWork)

		nearReactor = Target{About: "within 2× of Reactor", Against: []string{Reactor}, Speed: 0.5}
		likeChannel = Target{About: "no slower than a raw buffered channel", Against: []string{channels}, Speed: 1}
	)
	return Section{
		Title: "Operators",
		Method: "Figures are per element of the source. The Go peers are RxGo, ro and rill. " +
			"Every queue that can be sized holds 256 values.",
		Workloads: []Workload{{
			Name: "map-filter-reduce", About: "map, filter and reduce over a range", Size: 500_000,
			Contenders: []Contender{
				chain.check(Sluice, sluiceChain), chain.check(rxGo, rxgoChain), chain.check(samberRo, roChain),
				chain.check(rillName, rillChain), chain.check(channels, channelChain), chain.contender(),
				onReactor("mapFilterReduce"),
			},
			Targets: []Target{
				againstPeers(3), nearReactor,
				{About: "no allocation per element", Metric: Allocs, Limit: 0.001},
			},
		}, {
			Name: "flatmap", About: "flatMap to inner streams of two values", Size: 100_000,
			Contenders: []Contender{
				pairs.check(Sluice, sluiceFlatMap), pairs.check(rxGo, rxgoFlatMap), pairs.check(samberRo, roFlatMap),
				pairs.check(roMergeMap, roMergeMapPairs), pairs.check(rillName, rillFlatMap),
				pairs.check(channels, channelFlatMap), pairs.contender(), onReactor("flatMap"),
			},
			Targets: []Target{againstPeers(10, roMergeMap), nearReactor},
		}, {
			Name: "groupby", Size: 500_000,
			About: "groupBy over 1,000 keys, then flatMap to each group's sum. rill has no groupBy, and uses MapReduce",
			Contenders: []Contender{
				groups.check(Sluice, sluiceGroupBy), groups.check(rxGo, rxgoGroupBy), groups.check(samberRo, roGroupBy),
				groups.check(rillName, rillGroupBy), groups.check(channels, channelGroupBy), groups.contender(),
				onReactor("groupBy"),
			},
			Targets: []Target{againstPeers(3), nearReactor},
		}, {
			Name: "handoff", About: "a range on one goroutine, summed on another (SubscribeOn, then PublishOn)", Size: 500_000,
			Contenders: []Contender{
				sum.check(Sluice, sluiceHandOff), sum.check(rxGo, rxgoHandOff), sum.check(samberRo, roHandOff),
				sum.check(rillName, rillHandOff), sum.check(channels, channelHandOff),
				{Name: loop, Cannot: "it has one goroutine"}, onReactor("handOff"),
			},
			Targets: []Target{likeChannel, nearReactor},
		}, {
			Name: "handoff-sink", About: "the same, pushed into a sink by a goroutine of the caller's", Size: 500_000,
			Contenders: []Contender{
				sum.check(Sluice, sluiceSinkHandOff), sum.check(channels, channelHandOff), onReactor("sinkHandOff"),
			},
			Targets: []Target{likeChannel, nearReactor},
		}, {
			Name: "parallel", About: "parallel and runOn with two rails, and about 1.5 µs of work per value", Size: 50_000,
			Contenders: []Contender{
				parallel.check(Sluice, sluiceParallel), parallel.check(rxGo, rxgoParallel), parallel.check(samberRo, roParallel),
				parallel.check(rillName, rillParallel), parallel.check(channels, channelParallel), parallel.contender(),
				onReactor("parallel"),
			},
			Targets: []Target{{About: "1.5× a serial loop", Against: []string{loop}, Speed: 1.5}},
		}},
	}
}
