package flux_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/contract"
	ops "github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/virtualtime"
)

// pipelineCount is how many random pipelines a test draws. Set SLUICE_PIPELINES to try more.
func pipelineCount() uint64 {
	if count, err := strconv.ParseUint(os.Getenv("SLUICE_PIPELINES"), 10, 64); err == nil {
		return count
	}
	return 300
}

// TestBothClocksAgree runs random timed pipelines whose functions block, fail and panic.
func TestBothClocksAgree(t *testing.T) {
	log := contract.CaptureLog(t)
	endings := map[string]int{}
	for seed := range pipelineCount() {
		var virtual, actual pipelineResult
		virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
			c := testClock{Context: ctx, block: func(d time.Duration) { _ = scheduler.Sleep(ctx, d) }}
			virtual = newDraw(c, seed).run(t, log, func() { vt.Advance(longEnough) })
		})
		synctest.Test(t, func(t *testing.T) {
			c := testClock{Context: t.Context(), block: time.Sleep}
			actual = newDraw(c, seed).run(t, log, func() { time.Sleep(longEnough) })
		})
		assert.Equal(t, virtual, actual, "seed %d", seed)
		endings[actual.Ending]++
	}
	for _, ending := range []string{"completed", "timed out", "failed", "cancelled", "panicked"} {
		require.Positive(t, endings[ending], "no pipeline %s", ending)
	}
}

// TestEndingsHoldWhenEventsFallTogether draws from a few durations, so that real goroutines
// race. The result is then up to them, but the rules on endings are not.
func TestEndingsHoldWhenEventsFallTogether(t *testing.T) {
	log := contract.CaptureLog(t)
	for seed := range pipelineCount() {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := newDraw(testClock{Context: t.Context(), block: time.Sleep}, seed)
				d.racing = true
				d.run(t, log, func() { time.Sleep(longEnough) })
			})
		})
	}
}

const longEnough = 100 * 365 * 24 * time.Hour

var errDrawn = errors.New("drawn")

type pipelineResult struct {
	Pipeline string
	Values   []int
	Ending   string
}

func newDraw(c testClock, seed uint64) *pipelineDraw {
	return &pipelineDraw{testClock: c, Rand: rand.New(rand.NewPCG(seed, 1)), seed: seed}
}

func (d *pipelineDraw) run(t *testing.T, log *contract.Log, settle func()) pipelineResult {
	pipeline, ctx := d.pipeline(1), d.Context
	if d.pick("Collect", "Collect", "Collect", "deadline") == "deadline" {
		ctx = d.deadline(d.rounded(4 * d.duration()))
	}
	values, err := pipeline.Collect(ctx)
	d.returned.Store(true)
	settle()
	d.audit(t, fmt.Sprintf("seed %d:%s", d.seed, &d.text), fmt.Sprint(err), strings.Join(log.Take(), ""))

	result := pipelineResult{d.text.String(), values, fmt.Sprint(err)}
	switch _, panicked := errors.AsType[*flux.PanicError](err); {
	case err == nil:
		result.Ending = "completed"
	case panicked:
		result.Ending = "panicked"
	case errors.Is(err, flux.ErrTimeout):
		result.Ending = "timed out"
	case errors.Is(err, errDrawn):
		result.Ending = "failed"
	case errors.Is(err, errDeadline):
		result.Ending = "cancelled"
	}
	return result
}

type pipelineDraw struct {
	testClock
	*rand.Rand
	seed   uint64
	racing bool
	text   strings.Builder

	returned  atomic.Bool  // the terminal has
	lateCalls atomic.Int32 // that were running after that
	resources atomic.Int32 // acquired and not released
	failures  atomic.Int32 // panics and errors from release, which are numbered from 1
	retried   sync.Map     // the texts of the errors that a Retry has answered
}

// work is the body of a user's function.
func (d *pipelineDraw) work(duration time.Duration) {
	if d.block(d.rounded(duration)); d.returned.Load() {
		d.lateCalls.Add(1)
	}
}

func failureText(number int32) string { return fmt.Sprintf("<failure %d>", number) }

// newFailure returns an error that must be reported exactly once.
func (d *pipelineDraw) newFailure() error {
	return fmt.Errorf("%w %s", errDrawn, failureText(d.failures.Add(1)))
}

// audit checks the rules on endings, given what the terminal returned and what was logged.
func (d *pipelineDraw) audit(t *testing.T, name, returned, logged string) {
	t.Helper()
	assert.Zero(t, d.resources.Load(), "resources are left by %s", name)
	has := func(operators ...string) bool {
		return slices.ContainsFunc(operators, func(operator string) bool { return strings.Contains(name, operator) })
	}
	if !has("Cache") { // Its run may go on with no terminal waiting.
		assert.Zero(t, d.lateCalls.Load(), "calls outlasted the terminal of %s", name)
	}
	if !has("Cache", "Share") && d.failures.Load() <= 16 { // No terminal waits for a source that is still shared.
		assert.NotContains(t, logged, "<failure", "the terminal should have returned it, in %s", name)
	}
	// A Retry that finds a commit passes its error on, and one on a branch answers only a copy.
	mayAlsoPass := has("Transaction", "GroupBy", "Window", "Parallel")
	for number := range d.failures.Load() {
		failure := failureText(number + 1)
		reports := strings.Count(returned+logged, failure)
		for text := range d.retried.Range {
			if strings.Contains(text.(string), failure) && (reports == 0 || !mayAlsoPass) {
				reports++
			}
		}
		assert.Equal(t, 1, reports, "reports of %s by %s\nreturned: %s", failure, name, returned)
	}
}

// duration is one to eleven hours, so two sums of durations are very unlikely to fall
// within the milliseconds of a takeover.
func (d *pipelineDraw) duration() time.Duration {
	return time.Hour + time.Duration(d.Int64N(int64(10*time.Hour)))
}

// rounded is how long something takes for which duration was drawn.
func (d *pipelineDraw) rounded(duration time.Duration) time.Duration {
	if d.racing {
		return duration.Truncate(4 * time.Hour)
	}
	return duration
}

// durationByValue keeps apart calls that start together.
func (d *pipelineDraw) durationByValue() func(v int) time.Duration {
	seed := d.Uint64()
	return func(v int) time.Duration {
		return (&pipelineDraw{Rand: rand.New(rand.NewPCG(seed, uint64(v)))}).duration()
	}
}

func (d *pipelineDraw) pick(names ...string) string {
	name := names[d.IntN(len(names))]
	d.text.WriteString(" " + name)
	return name
}

func (d *pipelineDraw) pipeline(depth int) flux.Flux[int] {
	f := d.source()
	for range 1 + d.IntN(4) {
		f = d.operator(depth)(f)
	}
	return f
}

// source waits before each value and before its ending, so that no two fall together.
func (d *pipelineDraw) source() flux.Flux[int] {
	first, count, wait := d.IntN(1_000_000), 1+d.IntN(6), d.durationByValue()
	each := func(yield func(int) bool) {
		for v := first; v < first+count; v++ {
			if d.work(wait(v)); !yield(v) {
				return
			}
		}
		d.work(wait(-1))
	}
	switch d.pick("FromSeq", "Generate", "timers") {
	case "FromSeq":
		return flux.FromSeq(each)
	case "Generate":
		return flux.Generate(func(_ context.Context, emit func(int) error) (err error) {
			each(func(v int) bool { err = emit(v); return err == nil })
			return err
		})
	}
	return flux.Range(first, count).Transform(ops.ConcatMap(func(v int) flux.Flux[int] {
		return flux.Just(v).Transform(ops.DelaySubscription[int](d.rounded(wait(v))))
	}), ops.ConcatWith(flux.Empty[int]().Transform(ops.DelaySubscription[int](d.rounded(wait(-1))))))
}

func (d *pipelineDraw) operator(depth int) flux.Operator[int, int] {
	n, limit, wait := 1+d.IntN(3), max(d.rounded(d.duration()), 2), d.durationByValue()
	work := func(_ context.Context, v int) (int, error) {
		switch d.work(wait(v)); wait(v) % 16 {
		case 0:
			return 0, errDrawn
		case 1:
			panic(d.newFailure())
		}
		return v, nil
	}
	call := func(v int) flux.Flux[int] {
		return flux.Go(func(ctx context.Context) (int, error) { return work(ctx, v) })
	}
	names := []string{
		"TryMap", "MapConcurrent", "FlatMap", "ConcatMap", "SwitchMap", "Timeout", "TimeoutOr", "RetryWhen",
		"SampleTimeout", "BufferTimeout", "DelayElements", "PublishOn", "Take", "TakeUntilOther",
		"Using", "Transaction", "Share", "Cache",
	}
	if depth > 0 {
		names = append(names, "MergeWith", "Zip")
	}
	if d.racing { // These make events fall together by themselves.
		names = append(names, "GroupBy", "Window", "Parallel", "Repeat", "Nested", "Hooks", "SubscribeOn", "Sink", "Multicast")
	}
	switch name := d.pick(names...); name {
	case "TryMap":
		return ops.TryMap(func(v int) (int, error) { return work(d, v) })
	case "MapConcurrent":
		return ops.MapConcurrent(n, work, ops.Unordered())
	case "FlatMap":
		return ops.FlatMap(call, ops.Concurrency(n))
	case "ConcatMap":
		return ops.ConcatMap(call)
	case "SwitchMap":
		return ops.SwitchMap(call)
	case "Timeout":
		return ops.Timeout[int](2 * limit)
	case "TimeoutOr":
		return ops.TimeoutOr(limit, call(0))
	case "RetryWhen":
		return ops.RetryWhen[int](ops.FixedDelay(n, limit).BeforeRetry(func(s ops.RetrySignal) {
			d.retried.Store(s.Failure.Error(), true)
		}))
	case "SampleTimeout":
		return ops.SampleTimeout[int](limit / 2)
	case "BufferTimeout":
		return func(f flux.Flux[int]) flux.Flux[int] {
			return flux.Pipe2(f, ops.BufferTimeout[int](n, limit), ops.Map(func(batch []int) int { return batch[0] + len(batch) }))
		}
	case "DelayElements":
		return ops.DelayElements[int](limit)
	case "PublishOn":
		return ops.PublishOn[int](scheduler.NewBounded(2), ops.Prefetch(n))
	case "Take":
		return ops.Take[int](n + 1)
	case "TakeUntilOther":
		return ops.TakeUntilOther[int](flux.Delay(3 * limit))
	case "Using", "Transaction":
		return d.resource(name, limit, wait(0))
	case "Share":
		return func(f flux.Flux[int]) flux.Flux[int] {
			shared := after(limit, f).Transform(ops.Share[int]())
			return flux.Merge(shared, shared.Transform(ops.Take[int](n)))
		}
	case "GroupBy":
		each := d.operator(0)
		return func(f flux.Flux[int]) flux.Flux[int] {
			return flux.Pipe2(f, ops.GroupBy(func(v int) int { return v % n }),
				ops.FlatMap(func(g ops.Grouped[int, int]) flux.Flux[int] { return each(g.Flux()) }))
		}
	case "Window":
		each := d.operator(0)
		return func(f flux.Flux[int]) flux.Flux[int] { return flux.Pipe2(f, ops.Window[int](n), ops.ConcatMap(each)) }
	case "Parallel":
		each := d.operator(0)
		return func(f flux.Flux[int]) flux.Flux[int] {
			return flux.Pipe3(f, ops.Parallel[int](n), ops.Rails(each), ops.Sequential)
		}
	case "Hooks":
		return flux.Compose(ops.DoOnCancel[int](func() { d.work(wait(0)) }), ops.DoFinally[int](func(ops.Ending) { d.work(wait(1)) }))
	case "SubscribeOn":
		return ops.SubscribeOn[int](scheduler.NewBounded(2))
	case "Sink":
		return ops.MergeWith(d.pushed(sink.NewUnicast[int], wait))
	case "Multicast":
		return ops.MergeWith(d.pushed(sink.NewMulticast[int], wait))
	case "Repeat":
		return ops.Repeat[int](1)
	case "Nested":
		first, second := d.operator(0), d.operator(0)
		return ops.FlatMap(func(v int) flux.Flux[int] { return call(v).Transform(first, second) }, ops.Concurrency(n))
	case "Cache":
		return ops.Cache[int](limit)
	default:
		d.text.WriteString(" (")
		other := d.pipeline(depth - 1)
		d.text.WriteString(" )")
		if name == "MergeWith" {
			return ops.MergeWith(other)
		}
		return func(f flux.Flux[int]) flux.Flux[int] { return flux.Zip(f, other, func(a, b int) int { return a + b }) }
	}
}

// pushed is a sink that is fed by a goroutine from outside the pipeline.
func (d *pipelineDraw) pushed(newSink func(int) *sink.Sink[int], wait func(int) time.Duration) flux.Flux[int] {
	return flux.Defer(func(context.Context) flux.Flux[int] {
		s := newSink(4)
		go func() {
			defer s.Complete()
			for v := range 4 {
				d.block(d.rounded(wait(v)))
				_ = s.TryEmit(v)
			}
		}()
		return s.Flux()
	})
}

// resource puts a Flux inside a Using or a Transaction, one in four of which fails to release.
func (d *pipelineDraw) resource(kind string, acquiring, releasing time.Duration) flux.Operator[int, int] {
	acquire := func(context.Context) (int, error) { //nolint:unparam // Using needs the error.
		d.work(acquiring)
		return int(d.resources.Add(1)), nil
	}
	release := func(context.Context, int) error {
		d.work(releasing)
		if d.resources.Add(-1); releasing%4 == 0 {
			return d.newFailure()
		}
		return nil
	}
	return func(f flux.Flux[int]) flux.Flux[int] {
		use := func(int) flux.Flux[int] { return f }
		if kind == "Using" {
			return flux.Using(acquire, use, release)
		}
		return flux.Transaction(acquire, use, func(ctx context.Context, r int, _ error) error { return release(ctx, r) })
	}
}
