package operators_test

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/sink"
)

// traceSum is the key of the context's value.
type traceSum struct{}

func traceSumOf(ctx context.Context) int64 {
	sum, _ := ctx.Value(traceSum{}).(int64)
	return sum
}

// buildExtended builds the ops of the README's second table.
func (o traceOp) buildExtended(x int64) traceOperator {
	withFlow := func(combine func(...traceFlux) traceFlux) traceOperator {
		other := o.flow().build(x)
		return func(in traceFlux) traceFlux { return combine(in, other) }
	}
	pace := func(ends flux.Flux[int]) traceFlux {
		return flux.Pipe2(ends, operators.Map(traceWiden), o.Pipeline.build(x))
	}
	switch o.Op {
	case "concatDelayError":
		return withFlow(flux.ConcatDelayError)
	case "mergeDelayError":
		return withFlow(flux.MergeDelayError)
	case "firstWithSignal":
		return withFlow(flux.FirstWithSignal)
	case "firstWithValue":
		return withFlow(flux.FirstWithValue)
	case "zip3":
		return withFlow(func(two ...traceFlux) traceFlux {
			return flux.Zip3(two[0], two[1], o.Third.build(x), func(a, b, c int64) int64 { return traceFoldList([]int64{a, b, c}) })
		})
	case "zipSlice":
		return withFlow(func(two ...traceFlux) traceFlux {
			return flux.Pipe(flux.ZipSlice(append(two, o.Third.build(x))), operators.Map(traceFoldList))
		})
	case "withLatestFrom":
		return operators.WithLatestFrom(o.flow().build(x), traceFold)
	case "expand":
		flow := o.flow()
		return operators.Expand(func(v int64) traceFlux {
			if v >= o.K {
				return flux.Empty[int64]()
			}
			return flow.build(v + int64(o.Step))
		})
	case "single":
		return operators.Single[int64]()
	case "bufferUntil":
		return traceThenMap(operators.BufferUntil(o.predicate()), traceFoldList)
	case "delayUntil":
		return operators.DelayUntil(o.flow().build)
	case "filterWhen":
		flow, test := o.flow(), operators.Map(o.predicate())
		return operators.FilterWhen(func(v int64) flux.Flux[bool] { return test(flow.build(v)) })
	case "repeatWhen":
		return operators.RepeatWhen[int64](pace)
	case "repeatWhenEmpty":
		return flux.Compose(operators.Take[int64](1), operators.RepeatWhenEmpty[int64](pace))
	case "using":
		return o.using
	case "contextWrite":
		return operators.ContextWrite[int64](func(ctx context.Context) context.Context {
			return context.WithValue(ctx, traceSum{}, traceSumOf(ctx)+o.Value)
		})
	case "addContext":
		return func(in traceFlux) traceFlux {
			return flux.Defer(func(ctx context.Context) traceFlux {
				return flux.Pipe(in, operators.Map(func(v int64) int64 { return v + traceSumOf(ctx) }))
			})
		}
	case "log":
		return operators.LogAt[int64](nil, slog.LevelDebug, "trace")
	case "checkpoint":
		return operators.Checkpoint[int64]("trace")
	case "share":
		return flux.Compose(operators.Share[int64](), o.readers(flux.Empty[int64]()))
	case "cache":
		return flux.Compose(operators.Take[int64](1), operators.Cache[int64](o.Ms.duration()), o.readers(flux.Empty[int64]()))
	case "sink":
		o.newSink() // It refuses a bad description now, and not at the subscription.
		return o.throughSink
	}
	panic(fmt.Sprintf("unknown op %q", o.Op))
}

// using takes no time to release after a cancel, as a trace must leave no timer behind.
func (o traceOp) using(in traceFlux) traceFlux {
	return flux.Defer(func(ctx context.Context) traceFlux {
		uncancelled, cancel := context.WithCancel(ctx)
		return flux.Using(
			func(ctx context.Context) (traceFlux, error) { return in, scheduler.Sleep(ctx, o.Ms.duration()) },
			untouched[int64],
			func(context.Context, traceFlux) error {
				_ = scheduler.Sleep(uncancelled, o.Step.duration())
				return nil
			},
		).Transform(operators.DoFinally[int64](func(operators.Ending) { cancel() }))
	})
}

// readers merges each reader's pipeline over the shared Flux, and last the feeder.
func (o traceOp) readers(feeder traceFlux) traceOperator {
	return func(shared traceFlux) traceFlux {
		var inputs []traceFlux
		for i, pipeline := range o.Readers {
			inputs = append(inputs, pipeline.build(int64(i))(shared))
		}
		return flux.Merge(append(inputs, feeder)...)
	}
}

func (o traceOp) throughSink(in traceFlux) traceFlux {
	return flux.Defer(func(context.Context) traceFlux {
		s := o.newSink()
		feeder := in.Transform(
			operators.DoOnNext(func(v int64) { _ = s.TryEmit(v) }),
			operators.DoOnError[int64](s.Fail),
			operators.DoOnComplete[int64](s.Complete),
			operators.OnErrorComplete[int64](),
			operators.Then[int64](flux.Empty[int64]()))
		return o.readers(feeder)(s.Flux())
	})
}

func (o traceOp) newSink() *sink.Sink[int64] {
	const buffer = 256
	switch o.Strategy {
	case "unicast":
		return sink.NewUnicast[int64](buffer)
	case "multicast":
		return sink.NewMulticast[int64](buffer)
	case "replay":
		return sink.NewReplay[int64](o.N, buffer)
	case "broadcast":
		return sink.NewBroadcast[int64](o.N, buffer)
	case "one":
		return sink.NewOne[int64]()
	}
	panic(fmt.Sprintf("unknown strategy %q", o.Strategy))
}

func (o traceOp) retryPolicy() operators.RetryPolicy {
	if o.Strategy != "from" {
		return o.retrySpec()
	}
	return operators.RetryFunc(func(_ context.Context, signal operators.RetrySignal) flux.Flux[struct{}] {
		if signal.TotalRetries >= o.N {
			return flux.Error[struct{}](signal.Failure)
		}
		return operators.DelaySubscription[struct{}](o.Ms.duration() * time.Duration(signal.TotalRetries+1))(flux.Just(struct{}{}))
	})
}
