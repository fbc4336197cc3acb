package workload

import (
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/handler"
)

func memorySection() Section {
	row := func(name, about string, keysPerPartition int, limit float64) Workload {
		contender := func(name string, start starter) Contender {
			return Contender{Name: name, Run: func(t Trial) (Figures, error) { return weigh(start, t.Size, keysPerPartition) }}
		}
		return Workload{
			Name: name, About: about, Size: 100_000, Every: 5,
			Contenders: []Contender{contender(Sluice, startSluice), contender(Floor, startFloor)},
			Targets:    []Target{{About: fmt.Sprintf("at most %g B per live key", limit), Metric: KeyBytes, Limit: limit}},
		}
	}
	return Section{
		Title: "Memory",
		Method: "This is the growth of heap and stacks, after a collection, while each of 100,000 keys has an event in its quiet period. " +
			"The keys' strings are the caller's, and are not counted. " +
			"What is retained is read once the keys have expired, with the handler still running.",
		Workloads: []Workload{
			row("memory-1key", "no DebounceKey", 0, 1100),
			row("memory-2key", "one debounce key in each partition", 1, 1536),
			row("memory-2key-shared", "100 debounce keys in each partition", 100, 1536),
		},
	}
}

var errTooSlow = errors.New("a quiet period ended before the keys were weighed")

// weigh needs a quiet period long enough to emit and weigh every key. It begins
// with 2 s for 100,000, and on a slow machine tries again with more.
func weigh(start starter, keys, keysPerPartition int) (Figures, error) {
	for debounce := 200*time.Millisecond + time.Duration(keys)*18*time.Microsecond; ; debounce *= 2 {
		figures, err := weighWithin(debounce, start, keys, keysPerPartition)
		if !errors.Is(err, errTooSlow) || debounce > 10*time.Second {
			return figures, err
		}
	}
}

func weighWithin(debounce time.Duration, start starter, keys, keysPerPartition int) (figures Figures, err error) {
	events := newEvents(keys, keysPerPartition)
	defer runtime.KeepAlive(events)
	var handled atomic.Int64
	d, err := start(debouncerConfig{
		debounce: debounce,
		twoKeys:  keysPerPartition > 0,
		tune:     func(p *handler.Properties) { p.PartitionTTLFactor = 1 },
		handle:   func(event) { handled.Add(1) },
	})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, d.drain()) }()

	empty, goroutines := settledBytes(), runtime.NumGoroutine()
	for _, e := range events {
		if err := d.emit(e); err != nil {
			return nil, err
		}
	}
	if !eventually(debounce, func() bool { return d.holds(keys) }) {
		return nil, errTooSlow
	}
	live := settledBytes() - empty
	goroutines = max(runtime.NumGoroutine()-goroutines, 0)
	if handled.Load() > 0 {
		return nil, errTooSlow
	}
	if !eventually(2*debounce+10*time.Second, func() bool { return handled.Load() == int64(keys) && d.holds(0) }) {
		return nil, fmt.Errorf("the keys did not expire; %d of %d were handled", handled.Load(), keys)
	}
	return Figures{
		KeyBytes:   live / float64(keys),
		Goroutines: float64(goroutines) / float64(keys),
		Retained:   100 * max(settledBytes()-empty, 0) / live,
	}, nil
}

// settledBytes is the memory in use once the workers have caught up.
func settledBytes() float64 {
	time.Sleep(100 * time.Millisecond)
	return heapBytes()
}

func heapBytes() float64 {
	runtime.GC()
	runtime.GC() // A sync.Pool takes two to empty.
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc + m.StackInuse)
}

func eventually(limit time.Duration, done func() bool) bool {
	for start := time.Now(); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > limit {
			return false
		}
	}
	return true
}
