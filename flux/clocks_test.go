package flux_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	ops "github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

// TestBothClocksAgree runs random timed pipelines whose functions block. Set
// SLUICE_PIPELINES to try more of them.
func TestBothClocksAgree(t *testing.T) {
	pipelines, err := strconv.ParseUint(os.Getenv("SLUICE_PIPELINES"), 10, 64)
	if err != nil {
		pipelines = 300
	}
	endings := map[string]int{}
	for seed := range pipelines {
		var virtual, actual pipelineResult
		virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
			virtual = runRandomPipeline(seed, testClock{Context: ctx, block: func(d time.Duration) { _ = scheduler.Sleep(ctx, d) }})
			vt.Advance(longEnough)
		})
		synctest.Test(t, func(t *testing.T) {
			actual = runRandomPipeline(seed, testClock{Context: t.Context(), block: time.Sleep})
			time.Sleep(longEnough)
		})
		require.Equal(t, virtual, actual, "seed %d", seed)
		endings[actual.Ending]++
	}
	for _, ending := range []string{"completed", "timed out", "failed"} {
		require.Positive(t, endings[ending], "no pipeline %s", ending)
	}
}

const longEnough = 100 * 365 * 24 * time.Hour

var errDrawn = errors.New("drawn")

type pipelineResult struct {
	Pipeline string
	Values   []int
	Ending   string
}

func runRandomPipeline(seed uint64, c testClock) pipelineResult {
	d := &pipelineDraw{testClock: c, Rand: rand.New(rand.NewPCG(seed, 1))}
	values, err := d.pipeline(1).Collect(c)
	result := pipelineResult{d.text.String(), values, fmt.Sprint(err)}
	switch {
	case err == nil:
		result.Ending = "completed"
	case errors.Is(err, flux.ErrTimeout):
		result.Ending = "timed out"
	case errors.Is(err, errDrawn):
		result.Ending = "failed"
	}
	return result
}

type pipelineDraw struct {
	testClock
	*rand.Rand
	text strings.Builder
}

// duration is one to eleven hours, so two sums of durations are very unlikely to fall
// within the milliseconds of a takeover.
func (d *pipelineDraw) duration() time.Duration {
	return time.Hour + time.Duration(d.Int64N(int64(10*time.Hour)))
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
			if d.block(wait(v)); !yield(v) {
				return
			}
		}
		d.block(wait(-1))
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
		return flux.Just(v).Transform(ops.DelaySubscription[int](wait(v)))
	}), ops.ConcatWith(flux.Empty[int]().Transform(ops.DelaySubscription[int](wait(-1)))))
}

func (d *pipelineDraw) operator(depth int) flux.Operator[int, int] {
	n, limit, wait := 1+d.IntN(3), d.duration(), d.durationByValue()
	work := func(_ context.Context, v int) (int, error) {
		if d.block(wait(v)); wait(v)%11 == 0 {
			return 0, errDrawn
		}
		return v, nil
	}
	call := func(v int) flux.Flux[int] {
		return flux.Go(func(ctx context.Context) (int, error) { return work(ctx, v) })
	}
	names := []string{
		"TryMap", "MapConcurrent", "FlatMap", "ConcatMap", "SwitchMap", "Timeout", "TimeoutOr", "RetryWhen",
		"SampleTimeout", "BufferTimeout", "DelayElements", "PublishOn", "Take", "Using",
	}
	if depth > 0 {
		names = append(names, "MergeWith", "Zip")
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
		return ops.RetryWhen[int](ops.FixedDelay(n, limit))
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
	case "Using":
		return func(f flux.Flux[int]) flux.Flux[int] {
			return flux.Using(func(context.Context) (int, error) { d.block(limit); return 0, nil },
				func(int) flux.Flux[int] { return f },
				func(context.Context, int) error { d.block(wait(0)); return nil })
		}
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
