package operators_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/sluice/sluice/flux"
	c "github.com/sluice/sluice/internal/contract"
	ops "github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
)

type rowOp = flux.Operator[int, int]

// rowWith is the row of an operator that takes fn, which is marked as a user's function.
func rowWith[A, B, R any](name string, traits c.Trait, op func(func(A) B) flux.Operator[int, R], fn func(*c.Kit, A) B) c.Row {
	return c.Operator(name, traits, func(k *c.Kit) flux.Operator[int, R] {
		return op(func(a A) B { k.Call("fn"); return fn(k, a) })
	})
}

// tapRow is rowWith for a function that only looks.
func tapRow[A any](name string, op func(func(A)) rowOp) c.Row {
	return c.Operator(name, 0, func(k *c.Kit) rowOp { return op(func(A) { k.Call("fn") }) })
}

func hookRow(name string, op func(func()) rowOp) c.Row {
	return c.Operator(name, 0, func(k *c.Kit) rowOp { return op(func() { k.Call("fn") }) })
}

// otherRow is the row of an operator that takes a second input.
func otherRow(name string, traits c.Trait, op func(flux.Flux[int]) rowOp) c.Row {
	return c.Operator(name, traits, func(k *c.Kit) rowOp { return op(k.Inner()) })
}

func rowSame(_ *c.Kit, v int) int   { return v }
func rowHalf(_ *c.Kit, v int) int   { return v / 2 }
func rowEven(_ *c.Kit, v int) bool  { return v%2 == 0 }
func rowFirst(_ *c.Kit, v int) bool { return v%1000 < 2 }

func rowInner(k *c.Kit, v int) flux.Flux[int] {
	k.Use(v)
	return k.Inner()
}

func relayRows() []c.Row {
	folding := func(k *c.Kit) func(int, int) int {
		return func(sum, v int) int { k.Call("fn"); k.Use(v); return sum + 1 }
	}
	return []c.Row{
		rowWith("Map", 0, ops.Map[int, int], rowSame),
		c.Operator("TryMap", 0, func(k *c.Kit) rowOp {
			return ops.TryMap(func(v int) (int, error) { k.Call("fn"); return v, nil })
		}),
		c.Operator("Handle", 0, func(k *c.Kit) rowOp {
			return ops.Handle(func(v int, out *ops.SynchronousSink[int]) {
				if k.Call("fn"); v%2 == 0 {
					out.Next(v)
				} else {
					k.Use(v)
				}
			})
		}),
		rowWith("Filter", c.Lossy, ops.Filter[int], rowEven),
		c.Plain("Distinct", 0, ops.Distinct[int]()),
		rowWith("DistinctBy", c.Lossy, ops.DistinctBy[int, int], rowHalf),
		c.Plain("DistinctUntilChanged", 0, ops.DistinctUntilChanged[int]()),
		rowWith("DistinctUntilChangedBy", c.Lossy, ops.DistinctUntilChangedBy[int, int], rowHalf),
		c.Plain("Take", c.Early, ops.Take[int](3)),
		c.Plain("Take more than there are", 0, ops.Take[int](1000)),
		c.Plain("Take none", c.Silent, ops.Take[int](0)),
		rowWith("TakeWhile", c.Early|c.Silent, ops.TakeWhile[int], rowFirst),
		rowWith("TakeUntil", c.Early, ops.TakeUntil[int], func(k *c.Kit, v int) bool { return !rowFirst(k, v) }),
		c.Operator("TakeUntilOther", 0, func(k *c.Kit) rowOp { return ops.TakeUntilOther[int](k.Idle()) }),
		c.Plain("TakeUntilOther firing", c.Early|c.Silent, ops.TakeUntilOther[int](flux.Delay(c.Tick))),
		c.Plain("Skip", c.Lossy, ops.Skip[int](2)),
		rowWith("SkipWhile", c.Lossy, ops.SkipWhile[int], rowFirst),
		c.Operator("Reduce", 0, func(k *c.Kit) rowOp { return ops.Reduce(0, folding(k)) }),
		c.Operator("Scan", 0, func(k *c.Kit) rowOp { return ops.Scan(0, folding(k)) }),
		c.Source("Count", 0, func(k *c.Kit) flux.Flux[int] {
			return ops.Count[int]()(c.View(k.Input(), func(v int) int { k.Use(v); return 0 }))
		}),
		c.Plain("CollectList", 0, ops.CollectList[int]()),
		tapRow("DoOnNext", ops.DoOnNext[int]),
		tapRow("DoOnRequest", ops.DoOnRequest[int]),
		tapRow("DoOnError", ops.DoOnError[int]),
		tapRow("DoFinally", ops.DoFinally[int]),
		hookRow("DoOnSubscribe", ops.DoOnSubscribe[int]),
		hookRow("DoOnComplete", ops.DoOnComplete[int]),
		hookRow("DoOnTerminate", ops.DoOnTerminate[int]),
		hookRow("DoOnCancel", ops.DoOnCancel[int]),
		c.Plain("Checkpoint", 0, ops.Checkpoint[int]("row")),
		c.Plain("Log", 0, ops.Log[int](slog.New(slog.DiscardHandler), "row")),
		c.Plain("OnBackpressureBuffer", 0, ops.OnBackpressureBuffer[int](rowRoom)),
		c.Plain("OnBackpressureBuffer overflowing", c.Early|c.Fails, ops.OnBackpressureBuffer[int](2)),
		c.Plain("OnBackpressureDrop", c.Lossy, ops.OnBackpressureDrop[int]()),
		c.Plain("OnBackpressureLatest", c.Lossy, ops.OnBackpressureLatest[int]()),
	}
}

func chainRows() []c.Row {
	return []c.Row{
		c.Plain("flux.Compose", c.Early, flux.Compose(ops.Skip[int](1), ops.PublishOn[int](scheduler.Immediate()), ops.Take[int](3))),
		c.Plain("StartWith", 0, ops.StartWith(1, 2)),
		otherRow("ConcatWith", 0, ops.ConcatWith[int]),
		otherRow("SwitchIfEmpty", 0, ops.SwitchIfEmpty[int]),
		otherRow("Then", c.Lossy, ops.Then[int, int]),
		c.Plain("DefaultIfEmpty", 0, ops.DefaultIfEmpty(1)),
		c.Plain("Repeat", 0, ops.Repeat[int](1)),
		c.Plain("Retry", 0, ops.Retry[int](2)),
		c.Operator("RetryWhen", 0, func(k *c.Kit) rowOp {
			return ops.RetryWhen[int](ops.FixedDelay(2, c.Tick).
				Filter(func(error) bool { k.Call("Filter"); return true }).
				BeforeRetry(func(ops.RetrySignal) { k.Call("BeforeRetry") }))
		}),
		rowWith("OnErrorResume", 0, ops.OnErrorResume[int], func(k *c.Kit, _ error) flux.Flux[int] { return k.Inner() }),
		rowWith("OnErrorMap", 0, ops.OnErrorMap[int], func(_ *c.Kit, err error) error { return fmt.Errorf("mapped: %w", err) }),
		c.Plain("OnErrorReturn", c.Recovers, ops.OnErrorReturn(1)),
		c.Plain("OnErrorComplete", c.Recovers, ops.OnErrorComplete[int]()),
		c.Plain("OnErrorStop", 0, ops.OnErrorStop[int]()),
		c.Source("OnErrorContinue", 0, func(k *c.Kit) flux.Flux[int] {
			return k.Input().Transform(
				ops.TryMap(func(v int) (int, error) { return v, []error{nil, errors.New("odd")}[v%2] }),
				ops.OnErrorContinue[int](func(_ error, v any) { k.Use(v.(int)); k.Call("fn") }))
		}),
	}
}

func mergeRows() []c.Row {
	merging := func(op func(func(int) flux.Flux[int], ...ops.FlatMapOption) rowOp, opts ...ops.FlatMapOption) func(func(int) flux.Flux[int]) rowOp {
		return func(fn func(int) flux.Flux[int]) rowOp { return op(fn, opts...) }
	}
	concurrently := func(opts ...ops.MapConcurrentOption) func(*c.Kit) rowOp {
		return func(k *c.Kit) rowOp {
			return ops.MapConcurrent(2, func(ctx context.Context, v int) (int, error) {
				k.Call("fn")
				return v, scheduler.Sleep(ctx, c.Tick)
			}, opts...)
		}
	}
	return []c.Row{
		rowWith("FlatMap", 0, merging(ops.FlatMap[int, int]), rowInner),
		rowWith("FlatMap narrow", 0, merging(ops.FlatMap[int, int], ops.Concurrency(2), ops.Prefetch(1)), rowInner),
		rowWith("FlatMapSequential", 0, merging(ops.FlatMapSequential[int, int], ops.Concurrency(3)), rowInner),
		rowWith("ConcatMap", 0, ops.ConcatMap[int, int], rowInner),
		rowWith("SwitchMap", c.Lossy, ops.SwitchMap[int, int], rowInner),
		otherRow("MergeWith", 0, ops.MergeWith[int]),
		c.Operator("MapConcurrent", 0, concurrently()),
		c.Operator("MapConcurrent unordered", c.Unordered, concurrently(ops.Unordered())),
		c.Plain("PublishOn", 0, ops.PublishOn[int](scheduler.Immediate(), ops.Prefetch(2))),
		c.Operator("PublishOn a pool", 0, func(*c.Kit) rowOp { return ops.PublishOn[int](scheduler.NewBounded(2), ops.Prefetch(4)) }),
		c.Operator("SubscribeOn", 0, func(*c.Kit) rowOp { return ops.SubscribeOn[int](scheduler.NewBounded(2)) }),
	}
}

func timeRows() []c.Row {
	const late = c.Early | c.Fails
	idling := func(k *c.Kit, _ int) flux.Flux[int] { return k.Idle() }
	ticking := func(*c.Kit, int) flux.Flux[int] { return flux.Delay(c.Tick) }
	return []c.Row{
		c.Plain("DelaySubscription", 0, ops.DelaySubscription[int](c.Tick)),
		c.Plain("DelayElements", 0, ops.DelayElements[int](c.Tick)),
		c.Plain("Buffer", 0, ops.Buffer[int](2)),
		c.Plain("BufferTimeout", 0, ops.BufferTimeout[int](2, c.Tick)),
		c.Plain("Sample", c.Lossy, ops.Sample[int](c.Tick)),
		c.Plain("SampleFirst", c.Lossy, ops.SampleFirst[int](c.Tick)),
		c.Plain("SampleTimeout", c.Lossy, ops.SampleTimeout[int](c.Tick)),
		rowWith("SampleTimeoutWhen", c.Lossy, ops.SampleTimeoutWhen[int, int], idling),
		rowWith("SampleTimeoutWhen firing", c.Lossy, ops.SampleTimeoutWhen[int, int], ticking),
		c.Operator("SampleTimeoutWith", 0, func(k *c.Kit) rowOp {
			return ops.SampleTimeoutWith(ops.SampleConfig[int]{
				Quiet: 2 * c.Tick, MaxWait: c.Tick,
				Merge:        func(_, next int) int { k.Call("Merge"); return next },
				OnSuperseded: func(v int) { k.Use(v); k.Call("OnSuperseded") },
				Arrival:      func(int) time.Time { k.Call("Arrival"); return time.Now() },
			})
		}),
		c.Plain("Timeout", 0, ops.Timeout[int](time.Hour)),
		c.Plain("Timeout firing", late, ops.Timeout[int](c.Tick)),
		c.Plain("Timeout even unrequested", late, ops.Timeout[int](c.Tick, ops.EvenUnrequested())),
		c.Operator("TimeoutOr", c.Early, func(k *c.Kit) rowOp { return ops.TimeoutOr(c.Tick, k.Inner()) }),
		c.Operator("TimeoutWhen", 0, func(k *c.Kit) rowOp {
			return ops.TimeoutWhen(k.Idle(), func(v int) flux.Flux[int] { k.Call("next"); return idling(k, v) })
		}),
		c.Plain("TimeoutWhen firing", late, ops.TimeoutWhen(flux.Delay(c.Tick), func(v int) flux.Flux[int] { return ticking(nil, v) })),
	}
}

func splitRows() []c.Row {
	type group = ops.Grouped[int, int]
	groups := func(k *c.Kit) flux.Flux[group] {
		return ops.GroupBy(func(v int) int { k.Call("key"); return v % 2 }, ops.Prefetch(4))(k.Input())
	}
	eachGroup := func(op rowOp) func(*c.Kit) flux.Flux[int] {
		return func(k *c.Kit) flux.Flux[int] {
			return ops.FlatMap(func(g group) flux.Flux[int] { return op(g.Flux()) }, ops.Prefetch(1))(groups(k))
		}
	}
	return []c.Row{
		c.Source("GroupBy", c.Hot, func(k *c.Kit) flux.Flux[int] {
			return c.View(groups(k), func(g group) int { k.Watch(g.Flux()); return 0 })
		}),
		c.Source("GroupBy merged", c.Unordered, eachGroup(ops.Skip[int](0))),
		c.Source("GroupBy reopening", c.Unordered, eachGroup(ops.Take[int](1))),
		c.Source("GroupBy timing out", c.Unordered, eachGroup(ops.TimeoutOr(c.Tick, flux.Empty[int]()))),
		c.Source("GroupBy expiring", c.Unordered, eachGroup(ops.TimeoutOr(c.Tick, flux.Empty[int](), ops.WhileIdle()))),
		c.Source("Window", c.Hot, func(k *c.Kit) flux.Flux[int] {
			return c.View(ops.Window[int](2)(k.Input()), func(w flux.Flux[int]) int { k.Watch(w); return 0 })
		}),
		c.Source("Window joined", 0, func(k *c.Kit) flux.Flux[int] {
			return flux.Pipe2(k.Input(), ops.Window[int](2), ops.ConcatMap(func(w flux.Flux[int]) flux.Flux[int] { return w }))
		}),
		c.Operator("Share", c.Hot, func(*c.Kit) rowOp { return ops.Share[int]() }),
		c.Source("Parallel+Sequential", c.Unordered, func(k *c.Kit) flux.Flux[int] { return ops.Sequential(ops.Parallel[int](2)(k.Input())) }),
		c.Source("RunOn+Rails", c.Unordered, func(k *c.Kit) flux.Flux[int] {
			return flux.Pipe4(k.Input(), ops.Parallel[int](2), ops.RunOn[int](scheduler.NewBounded(2), ops.Prefetch(2)),
				ops.Rails(func(rail flux.Flux[int]) flux.Flux[int] {
					k.Call("op")
					return ops.DoOnNext(func(int) { k.Call("fn") })(rail)
				}), ops.Sequential)
		}),
	}
}
