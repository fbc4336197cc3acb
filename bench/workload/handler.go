package workload

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/handler"
)

// floodStamps is prime, so that the timed events fall on every key and publisher.
const floodStamps = 61

// variants returns w with one publisher and eight, and one key function and two.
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

func besideFloorAndReactor(tr traffic) []Contender {
	return append(besideFloor(tr), Contender{Name: Reactor, Every: 4, JMH: []string{
		"Handler.flood",
		"-p", fmt.Sprint("perKey=", tr.perKey),
		"-p", fmt.Sprint("debounceMillis=", tr.debounce.Milliseconds()),
		"-p", fmt.Sprint("publishers=", tr.publishers),
		"-p", fmt.Sprint("twoKeys=", tr.twoKeys),
	}})
}

func handlerSection() Section {
	quarter := Target{About: "¼ of the floor", Against: []string{Floor}, Speed: 0.25}
	s := Section{
		Title: "Handler",
		Method: "Figures are per event, from the first Emit until Shutdown has flushed and drained. " +
			"Publishers go flat out, Handle only checks the order, logging is off, and all contenders have five workers per core. " +
			"`1pub` and `8pub` count the publishers, which share out the keys. " +
			"`1key` has no DebounceKey, and `2key` has one debounce key in each partition. " +
			"A delay runs from the end of a quiet period, counted from the call of Emit, to the start of Handle; " +
			"here it is that of an overloaded handler. RxGo, ro and rill have no debounce by key with expiry, and take no part.",
	}
	add := func(w Workload, tr traffic, contenders func(traffic) []Contender) {
		s.Workloads = append(s.Workloads, variants(w, tr, contenders)...)
	}
	add(Workload{
		Name: "handler-1k", About: "1,000 keys, 2 s debounce", Size: 200_000,
		Targets: []Target{quarter, {About: "10× the same pipeline on Reactor", Against: []string{Reactor}, Speed: 10}},
	}, traffic{perKey: 200, debounce: 2 * time.Second}, besideFloorAndReactor)
	add(Workload{
		Name: "handler-100k", About: "100,000 keys, 2 s debounce", Size: 1_000_000, Every: 2, Targets: []Target{quarter},
	}, traffic{perKey: 10, debounce: 2 * time.Second}, besideFloor)
	add(Workload{
		Name: "handler-new-keys", Size: 50_000, Every: 2, Targets: []Target{quarter},
		About: "every event has a new key and is handled; 1 ms debounce, so keys expire after 10 ms",
	}, traffic{perKey: 1, debounce: time.Millisecond, stampEvery: floodStamps}, besideFloor)
	add(Workload{
		Name: "handler-recurring", Size: 200_000, Every: 2, Targets: []Target{quarter},
		About: "every event is handled: each of 10,000 keys comes again only once its last event has been; " +
			"0.1 ms debounce, and keys are kept for the default 20 s",
	}, traffic{
		perKey: 20, debounce: 100 * time.Microsecond, inTurn: true, stampEvery: floodStamps,
		tune: func(p *handler.Properties) { p.PartitionTTLFactor = int(20 * time.Second / p.DebounceTime) },
	}, besideFloor)
	add(Workload{
		Name: "handler-cliff", Size: 500_000, Every: 2,
		About: "100,000 keys, 100 ms debounce. A handler that takes longer to go round the keys has to handle " +
			"every event, and after 1 s to make each key anew",
	}, traffic{perKey: 5, debounce: 100 * time.Millisecond, stampEvery: floodStamps}, besideFloor)
	return s
}

func scaleSection() Section {
	const sluiceTenth = Sluice + ", 100,000 keys"
	tenth := func(c Contender) Contender {
		return Contender{Name: c.Name + ", 100,000 keys", Run: func(t Trial) (Figures, error) {
			t.Size /= 10
			return c.Run(t)
		}}
	}
	return Section{
		Title: "Handler with a million keys",
		Method: "Both sizes do the same work per event: each key has two events, and no quiet period ends before Shutdown. " +
			"MaxPending is doubled, as its default would close the gate at the millionth key.",
		Workloads: variants(Workload{
			Name: "handler-1m", About: "1,000,000 keys", Size: 2_000_000, Every: 5,
			Targets: []Target{{
				About: "at most 3× the time per event of 100,000 keys", Against: []string{sluiceTenth}, Speed: 1.0 / 3,
			}},
		}, traffic{
			perKey: 2, debounce: time.Hour, tune: func(p *handler.Properties) { p.MaxPending *= 2 },
		}, func(tr traffic) []Contender {
			full := besideFloor(tr)
			return []Contender{full[0], tenth(full[0]), full[1], tenth(full[1])}
		}),
	}
}

func delaySection() Section {
	return Section{
		Title:  "Handler delay",
		Method: "The time from the end of a quiet period to the start of Handle, in a handler that keeps up.",
		Workloads: variants(Workload{
			Name: "delay", About: "20,000 events a second over 1,000 keys, 10 ms debounce", Size: 8000, Every: 2,
		}, traffic{perKey: 8, debounce: 10 * time.Millisecond, gap: 50 * time.Microsecond, stampEvery: 1}, besideFloor),
	}
}
