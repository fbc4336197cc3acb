package workload

import (
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/handler"
)

// floodStamps is prime, so that the timed events fall on every key and publisher.
const floodStamps = 61

// variants returns w with one key function and two, each with one publisher and eight.
func variants(w Workload, tr traffic, contenders func(traffic) []Contender) []Workload {
	var all []Workload
	for _, keyFunctions := range []int{1, 2} {
		for _, publishers := range []int{1, 8} {
			tr.publishers, tr.twoKeys = publishers, keyFunctions == 2
			variant := w
			variant.Name = fmt.Sprintf("%s/%dkey/%dpub", w.Name, keyFunctions, publishers)
			variant.Contenders = contenders(tr)
			all = append(all, variant)
		}
	}
	return all
}

func besideFloor(tr traffic) []Contender {
	return []Contender{tr.contender(Sluice, startSluice), tr.contender(Floor, startFloor)}
}

// besideFloors adds the floor with one publisher, because eight slow it down.
func besideFloors(tr traffic) []Contender {
	contenders := besideFloor(tr)
	if tr.publishers > 1 {
		tr.publishers = 1
		contenders = append(contenders, tr.contender(LoneFloor, startFloor))
	}
	return contenders
}

func besideFloorsAndReactor(tr traffic) []Contender {
	reactor := Contender{Name: Reactor, Every: 4, JMH: []string{
		"Handler.flood",
		"-p", fmt.Sprint("perKey=", tr.perKey),
		"-p", fmt.Sprint("debounceMicros=", tr.debounce.Microseconds()),
		"-p", fmt.Sprint("inTurn=", tr.inTurn),
		"-p", fmt.Sprint("publishers=", tr.publishers),
		"-p", fmt.Sprint("twoKeys=", tr.twoKeys),
	}}
	if tr.twoKeys {
		reactor.Every = 5 // These are the costliest measurements of the run.
	}
	return append(besideFloors(tr), reactor)
}

func quarterOfTheFloor() Target {
	return Target{About: "a quarter of the faster floor", Rival: "the faster floor", Against: []string{Floor, LoneFloor}, Speed: 0.25}
}

func handlerSection() Section {
	var (
		floorOnly = []Target{quarterOfTheFloor()}
		both      = []Target{{About: "3× the original on Reactor", Against: []string{Reactor}, Speed: 3}, quarterOfTheFloor()}

		busy      = traffic{perKey: 200, debounce: 2 * time.Second}
		recurring = traffic{
			perKey: 20, debounce: 100 * time.Microsecond, inTurn: true, stampEvery: floodStamps,
			tune: func(p *handler.Properties) { p.PartitionTTLFactor = int(20 * time.Second / p.DebounceTime) },
		}
	)
	observed := func(w Workload, tr traffic) []Workload {
		tr.observed = true
		return variants(w, tr, besideFloors)[:2] // The number of key functions does not change what observing costs.
	}
	return Section{
		Title: "Handler",
		Method: "Times are nanoseconds per event, from the first Emit until Shutdown has drained. " +
			"A name ends with the number of key functions and the number of publishers. " +
			"The delays here are those of an overloaded handler.",
		Caveats: []string{
			"Eight publishers contend for the floor's one mutex and slow it down, which would flatter Sluice. " +
				"So those rows also run the floor with one publisher, and the target is judged against the faster of the two.",
			"In `handler-cliff`, the slower contender must handle more of the events, as the shares that were handled show. " +
				"The times are for unequal work, so they give no speed and no verdict.",
			"In the `observed` rows, only Sluice reports outcomes and keeps metrics. The floor has neither.",
			"The original on Reactor loses events when publishers collide, when its buffer is full, and when a partition expires. " +
				"Here its publishers share a lock and wait for room, and it takes no part where partitions expire. " +
				"It is not run with 100,000 keys or more.",
		},
		Workloads: slices.Concat(
			variants(Workload{
				Name: "handler-1k", Size: 200_000, Targets: both,
				About: "1,000 keys and a 2 s debounce, so nearly every event is superseded",
			}, busy, besideFloorsAndReactor),
			observed(Workload{
				Name: "handler-1k-observed", Size: 200_000, Targets: floorOnly,
				About: "`handler-1k` with an OnOutcome and a Prometheus collector",
			}, busy),
			variants(Workload{
				Name: "handler-recurring", Size: 200_000, Every: 2, Targets: both,
				About: "10,000 keys, each sent again only once its last event has been handled, so every event is. " +
					"The debounce is 0.1 ms, and keys are kept for the default 20 s",
			}, recurring, besideFloorsAndReactor),
			observed(Workload{
				Name: "handler-recurring-observed", Size: 200_000, Every: 2, Targets: floorOnly,
				About: "`handler-recurring` with an OnOutcome and a Prometheus collector",
			}, recurring),
			variants(Workload{
				Name: "handler-100k", About: "100,000 keys and a 2 s debounce", Size: 1_000_000, Every: 3, Targets: floorOnly,
			}, traffic{perKey: 10, debounce: 2 * time.Second}, besideFloors),
			variants(Workload{
				Name: "handler-new-keys", Size: 50_000, Every: 2, Targets: floorOnly,
				About: "every event has a new key and is handled. The debounce is 1 ms, so keys expire after 10 ms",
			}, traffic{perKey: 1, debounce: time.Millisecond, stampEvery: floodStamps}, besideFloors),
			variants(Workload{
				Name: "handler-cliff", Size: 500_000, Every: 5, Unequal: true,
				About: "100,000 keys and a 100 ms debounce. A handler that takes longer than that to go round the keys " +
					"must handle every event, and one that takes over 1 s must also make each key anew",
			}, traffic{perKey: 5, debounce: 100 * time.Millisecond, stampEvery: floodStamps}, besideFloor),
		),
	}
}

func scaleSection() Section {
	workloads := variants(Workload{
		Name: "handler-1m", Size: 2_000_000, Every: 5, Targets: []Target{quarterOfTheFloor()},
		About: "1,000,000 keys. Each has two events, and no quiet period ends before Shutdown",
	}, traffic{
		perKey: 2, debounce: time.Hour, tune: func(p *handler.Properties) { p.MaxPending *= 2 },
	}, func(tr traffic) []Contender {
		return slices.Insert(besideFloors(tr), 1, Contender{Name: Sluice + ", 100,000 keys", Run: func(t Trial) (Figures, error) {
			return tr.run(startSluice, t.Size/10/tr.perKey)
		}})
	})
	// The two at the ends have the least work and the most.
	workloads[1].Extra, workloads[2].Extra = true, true
	return Section{
		Title: "Handler with a million keys",
		Method: "Times are nanoseconds per event, beside those of the same traffic on a tenth as many keys. " +
			"MaxPending is doubled, as its default would make Emit wait at the millionth key.",
		Workloads: workloads,
	}
}

func delaySection() Section {
	return Section{
		Title:  "Handler delay",
		Method: "This is the time from the end of a quiet period to the start of Handle, in a handler that keeps up.",
		Workloads: variants(Workload{
			Name: "delay", About: "20,000 events a second over 1,000 keys, with a 10 ms debounce", Size: 8000, Every: 2,
		}, traffic{perKey: 8, debounce: 10 * time.Millisecond, gap: 50 * time.Microsecond, stampEvery: 1}, besideFloor),
	}
}
