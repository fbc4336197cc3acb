package operators_test

import (
	"context"
	"log/slog"
	"time"

	"github.com/sluice/sluice/flux"
	c "github.com/sluice/sluice/internal/contract"
	ops "github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/sink"
)

// rowUsed is an input whose values are not followed, as they may be used many times.
func rowUsed(k *c.Kit, input flux.Flux[int]) flux.Flux[int] {
	return c.View(input, func(v int) int { k.Use(v); return 0 })
}

func combiningRows() []c.Row {
	several := func(name string, traits c.Trait, combine func(...flux.Flux[int]) flux.Flux[int]) c.Row {
		return c.Source(name, traits, func(k *c.Kit) flux.Flux[int] { return combine(k.Input(), k.Inner(), k.Inner()) })
	}
	return []c.Row{
		several("flux.ConcatDelayError", 0, flux.ConcatDelayError[int]),
		several("flux.MergeDelayError", 0, flux.MergeDelayError[int]),
		several("flux.FirstWithSignal", 0, flux.FirstWithSignal[int]),
		several("flux.FirstWithValue", c.Fails, flux.FirstWithValue[int]),
		c.Source("flux.Zip3", c.Lossy, func(k *c.Kit) flux.Flux[int] {
			return flux.Zip3(k.Input(), k.Input(), k.Inner(), func(a, b, c int) int { k.Call("combine"); k.Use(a, b, c); return 0 })
		}),
		c.Source("flux.ZipSlice", c.Lossy, func(k *c.Kit) flux.Flux[[]int] {
			return flux.ZipSlice([]flux.Flux[int]{k.Input(), k.Inner(), k.Input(), k.Input()})
		}),
		c.Source("flux.ZipSlice of one", 0, func(k *c.Kit) flux.Flux[[]int] { return flux.ZipSlice([]flux.Flux[int]{k.Input()}) }),
		c.Operator("WithLatestFrom", c.Lossy, func(k *c.Kit) rowOp {
			return ops.WithLatestFrom(flux.Concat(flux.Just(1), k.Idle()), func(v, _ int) int { k.Call("combine"); return v })
		}),
		c.Operator("WithLatestFrom waiting", c.Lossy|c.Silent, func(k *c.Kit) rowOp {
			return ops.WithLatestFrom(k.Idle(), func(v, _ int) int { return v })
		}),
		rowWith("Expand", 0, ops.Expand[int], func(k *c.Kit, v int) flux.Flux[int] {
			if v/1_000_000 == 1 && rowFirst(k, v) { // Only the start of the first input.
				return k.Inner()
			}
			return flux.Empty[int]()
		}),
		c.Plain("Single", c.Early|c.Fails, ops.Single[int]()),
		c.Plain("Single of one", c.Early|c.Fails, flux.Compose(ops.Take[int](1), ops.Single[int]())),
		rowWith("ContextWrite", 0, ops.ContextWrite[int], func(_ *c.Kit, ctx context.Context) context.Context { return ctx }),
		c.Plain("LogAt", 0, ops.LogAt[int](slog.New(slog.DiscardHandler), slog.LevelDebug, "row")),
	}
}

func waitingRows() []c.Row {
	twice := func(k *c.Kit) rowOp {
		return func(ends flux.Flux[int]) flux.Flux[int] {
			k.Call("pace")
			rounds := 0
			return ends.Transform(ops.TakeWhile(func(int) bool { rounds++; return rounds < 2 }), ops.DelayElements[int](c.Tick))
		}
	}
	return []c.Row{
		fixedRow("flux.IntervalAfter", c.Endless|c.Fails, flux.IntervalAfter(0, c.Tick)),
		rowWith("DelayUntil", 0, ops.DelayUntil[int, int], func(*c.Kit, int) flux.Flux[int] { return flux.Delay(c.Tick) }),
		rowWith("FilterWhen", c.Lossy, ops.FilterWhen[int], func(k *c.Kit, v int) flux.Flux[bool] {
			return ops.DelaySubscription[bool](c.Tick)(flux.Just(rowEven(k, v)))
		}),
		c.Plain("RateLimit", 0, ops.RateLimit[int](2, c.Tick)),
		c.Operator("RepeatWhen", 0, func(k *c.Kit) rowOp { return ops.RepeatWhen[int](twice(k)) }),
		c.Operator("RepeatWhenEmpty", 0, func(k *c.Kit) rowOp { return ops.RepeatWhenEmpty[int](twice(k)) }),
		rowWith("BufferUntil", 0, ops.BufferUntil[int], rowEven),
		c.Operator("BufferWeighted", 0, func(k *c.Kit) flux.Operator[int, []int] {
			return ops.BufferWeighted(3, c.Tick, func(v int) int { k.Call("weight"); return v % 5 })
		}),
	}
}

func sharingRows() []c.Row {
	return []c.Row{
		c.Source("Cache", c.Outlives, func(k *c.Kit) flux.Flux[int] {
			k.Finally(func() { time.Sleep(time.Second) }) // A source with one value is given time to complete.
			return ops.Cache[int](time.Hour)(rowUsed(k, k.Input()))
		}),
		c.Source("sink.NewOne", c.Early, func(k *c.Kit) flux.Flux[int] {
			s := sink.NewOne[int]()
			k.Pump(func(int) bool { _ = s.TryEmit(0); return false }, s.Complete, s.Fail)
			return s.Flux()
		}),
		c.Source("sink.NewBroadcast", 0, func(k *c.Kit) flux.Flux[int] {
			s := sink.NewBroadcast[int](2, 2)
			k.Pump(func(int) bool { _ = s.TryEmit(0); return false }, s.Complete, s.Fail)
			return s.Flux()
		}),
	}
}
