package workload

import (
	"runtime"
	"testing"
	"time"
)

// The contenders that appear in many workloads.
const (
	Sluice  = "Sluice"
	Floor   = "floor"
	Reactor = "Reactor"
	// LoneFloor is the floor with one publisher, in a workload that has eight.
	LoneFloor = "floor, 1 publisher"

	rxGo     = "RxGo"
	samberRo = "ro"
	rillName = "rill"
	channels = "raw channels"
	loop     = "plain loop"
	errGroup = "errgroup"
)

// A Section is the workloads that share a table.
type Section struct {
	Title     string
	Method    string
	Workloads []Workload
	// Caveats say where a comparison is not of like with like.
	Caveats []string
}

// All returns every workload.
func All() []Section {
	return []Section{
		operatorSection(), blockingSection(), handlerSection(), scaleSection(), delaySection(),
		backlogSection(), memorySection(), timerSection(),
	}
}

// A Workload is one job that every contender does, with the same input.
type Workload struct {
	Name  string
	About string
	// Size counts the elements, events or keys of one full run.
	Size int
	// Every is n for a costly workload that is measured only in every nth round.
	Every int
	// Extra leaves a costly workload out of a run that does not ask for it by name.
	Extra bool
	// Unequal means that the contenders end up with different amounts of work, so
	// their times give no speed.
	Unequal bool
	// Contenders begins with Sluice.
	Contenders []Contender
	Targets    []Target
}

// A Contender is one way to do a workload. It has either a Run or a JMH.
type Contender struct {
	Name string
	// Run does the job once, and returns an error if the result is wrong.
	Run func(Trial) (Figures, error)
	// JMH is the name of a benchmark in the reactor directory, and its arguments.
	JMH []string
	// Every is as in Workload. A JVM takes seconds to warm up.
	Every int
}

// A Trial is the setting of one run.
type Trial struct {
	Size int
	// T is needed only by testing/synctest.
	T *testing.T
}

// SmallSize is the size for a warm-up or a check of results.
func (w Workload) SmallSize() int { return max(w.Size/100, 2*fewKeys) }

// A Metric is something measured. Its value is its unit in `go test -bench`.
type Metric string

// An item is an element, an event or a timer's firing.
const (
	Time         Metric = "ns/item"
	Allocs       Metric = "allocs/item"
	HandledShare Metric = "%handled"
	DelayP50     Metric = "p50-ns"
	DelayP99     Metric = "p99-ns"
	KeyBytes     Metric = "B/key"
	Goroutines   Metric = "goroutines/key"
	Retained     Metric = "%retained"
	Growth       Metric = "%growth"
)

// Figures are the measurements of one run.
type Figures map[Metric]float64

// A Target is either a least speed relative to the fastest of some contenders, or
// an upper limit on a metric.
type Target struct {
	About string

	Against []string
	Speed   float64
	// Rival is the chart's name for the Go contenders in Against. A target with none
	// is left out of that half of the chart.
	Rival string

	Metric Metric
	Limit  float64
}

// timed measures job, which processes that many items.
func timed(items int, job func() error) (Figures, error) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start := time.Now()
	err := job()
	elapsed := time.Since(start)
	runtime.ReadMemStats(&after)
	return Figures{
		Time:   float64(elapsed) / float64(items),
		Allocs: float64(after.Mallocs-before.Mallocs) / float64(items),
	}, err
}

// Mean averages each metric over the runs that have it.
func Mean(runs []Figures) Figures {
	mean, counts := Figures{}, map[Metric]float64{}
	for _, run := range runs {
		for metric, value := range run {
			counts[metric]++
			mean[metric] += (value - mean[metric]) / counts[metric]
		}
	}
	return mean
}
