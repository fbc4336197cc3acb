package workload

import "fmt"

const (
	// buffer is the size of every queue between goroutines: Sluice's and Reactor's default.
	buffer  = 256
	fewKeys = 1000
	rails   = 2

	roMergeMap = "ro (MergeMap)"
	twoQueues  = "two channels"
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

func aheadOfPeers(variants ...string) Target {
	return Target{
		About: "ahead of every Go peer", Rival: "the best Go peer",
		Against: append([]string{rxGo, samberRo, rillName}, variants...), Speed: 1,
	}
}

func operatorSection() Section {
	var (
		chain    = newReference(loopChain)
		pairs    = newReference(loopFlatMap)
		groups   = newReference(loopGroupBy)
		sum      = newReference(loopSum)
		parallel = newReference(loopWork)

		likeReactor = Target{About: "as fast as Reactor", Against: []string{Reactor}, Speed: 1}
	)
	return Section{
		Title:  "Operators",
		Method: "Times are nanoseconds per element of the source. Every queue that can be sized holds 256 values.",
		Caveats: []string{
			"In `handoff-sink`, Sluice and Reactor each have room for two queues' worth: the sink's, and that of PublishOn. " +
				"A raw channel is only one queue, and two channels need a third goroutine between them, " +
				"so both are shown and neither is a target. The Go peers hand off through one queue, which `handoff` measures.",
		},
		Workloads: []Workload{{
			Name: "map-filter-reduce", About: "map, filter and reduce over a range", Size: 500_000,
			Contenders: []Contender{
				chain.check(Sluice, sluiceChain), chain.check(rxGo, rxgoChain), chain.check(samberRo, roChain),
				chain.check(rillName, rillChain), chain.check(channels, channelChain), chain.contender(),
				onReactor("mapFilterReduce"),
			},
			Targets: []Target{likeReactor, aheadOfPeers()},
		}, {
			Name: "map-sink", Size: 500_000,
			About: "the same stages, with the caller pushing each value into a sink that is safe for concurrent use. " +
				"That is a subject in ro, and a channel in RxGo and rill",
			Contenders: []Contender{
				chain.check(Sluice, sluiceSinkChain), chain.check(rxGo, rxgoChannelChain), chain.check(samberRo, roSubjectChain),
				chain.check(rillName, rillChain), onReactor("sinkMapFilterReduce"),
			},
			Targets: []Target{likeReactor, aheadOfPeers()},
		}, {
			Name: "flatmap", About: "flatMap to a Just of two values", Size: 100_000,
			Contenders: []Contender{
				pairs.check(Sluice, sluiceFlatMap), pairs.check(rxGo, rxgoFlatMap), pairs.check(samberRo, roFlatMap),
				pairs.check(roMergeMap, roMergeMapPairs), pairs.check(rillName, rillFlatMap),
				pairs.check(channels, channelFlatMap), pairs.contender(), onReactor("flatMap"),
			},
			Targets: []Target{likeReactor, aheadOfPeers(roMergeMap)},
		}, {
			Name: "flatmap-range", Size: 100_000,
			About: "flatMap to a Range of two values. " +
				"In RxGo and rill an inner stream is a channel either way, so their code is that of `flatmap`",
			Contenders: []Contender{
				pairs.check(Sluice, sluiceFlatMapRanges), pairs.check(rxGo, rxgoFlatMap), pairs.check(samberRo, roFlatMapRanges),
				pairs.check(roMergeMap, roMergeMapRanges), pairs.check(rillName, rillFlatMap), onReactor("flatMapRanges"),
			},
			Targets: []Target{likeReactor, aheadOfPeers(roMergeMap)},
		}, {
			Name: "flatmap-take", Size: 100_000,
			About:      "flatMap to the first two values of a Range, which must be subscribed to and cancelled",
			Contenders: []Contender{pairs.check(Sluice, sluiceFlatMapTakes), onReactor("flatMapTakes")},
			Targets:    []Target{likeReactor},
		}, {
			Name: "groupby", Size: 500_000,
			About: "groupBy over 1,000 keys, then flatMap to each group's sum. rill has no groupBy, and uses MapReduce",
			Contenders: []Contender{
				groups.check(Sluice, sluiceGroupBy), groups.check(rxGo, rxgoGroupBy), groups.check(samberRo, roGroupBy),
				groups.check(rillName, rillGroupBy), groups.check(channels, channelGroupBy), groups.contender(),
				onReactor("groupBy"),
			},
			Targets: []Target{likeReactor, aheadOfPeers()},
		}, {
			Name: "handoff", About: "a range on one goroutine, summed on another (SubscribeOn, then PublishOn)", Size: 500_000,
			Contenders: []Contender{
				sum.check(Sluice, sluiceHandOff), sum.check(rxGo, rxgoHandOff), sum.check(samberRo, roHandOff),
				sum.check(rillName, rillHandOff), sum.check(channels, channelHandOff),
				onReactor("handOff"),
			},
			Targets: []Target{likeReactor, aheadOfPeers()},
		}, {
			Name: "handoff-sink", About: "the same, pushed into a sink by a goroutine of the caller's", Size: 500_000,
			Contenders: []Contender{
				sum.check(Sluice, sluiceSinkHandOff), sum.check(channels, channelHandOff), sum.check(twoQueues, channelRelay),
				onReactor("sinkHandOff"),
			},
			Targets: []Target{likeReactor},
		}, {
			Name: "parallel", About: "parallel and runOn with two rails, and about 1.5 µs of work per value", Size: 50_000,
			Contenders: []Contender{
				parallel.check(Sluice, sluiceParallel), parallel.check(rxGo, rxgoParallel), parallel.check(samberRo, roParallel),
				parallel.check(rillName, rillParallel), parallel.check(channels, channelParallel), parallel.contender(),
				onReactor("parallel"),
			},
			Targets: []Target{likeReactor, aheadOfPeers()},
		}},
	}
}
