package operators_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
)

type (
	traceFlux     = flux.Flux[int64]
	traceOperator = flux.Operator[int64, int64]
)

// A traceKind is a kind of error, and an error of that kind.
type traceKind string //nolint:errname // Mostly used as a name.

func (k traceKind) Error() string { return string(k) }

func traceKindOf(err error) traceKind {
	switch {
	case traceIsJoined(err):
		return "several"
	case errors.Is(err, flux.ErrRetriesExhausted): // Before the kinds that it may wrap.
		return "retriesExhausted"
	case errors.Is(err, flux.ErrTimeout):
		return "timeout"
	case errors.Is(err, flux.ErrOverflow):
		return "overflow"
	case errors.Is(err, flux.ErrEmpty):
		return "empty"
	}
	kind := traceKind("other")
	errors.As(err, &kind)
	return kind
}

// traceIsJoined reports whether err, under any checkpoints, was made by errors.Join.
func traceIsJoined(err error) bool {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return reflect.TypeOf(err) == reflect.TypeOf(errors.Join(err))
}

func traceFold(a, b int64) int64 { return (a*31 + b) % 1_000_003 }

func traceFoldList(values []int64) int64 {
	folded := int64(1)
	for _, v := range values {
		folded = traceFold(folded, v)
	}
	return folded
}

func traceWiden(n int) int64 { return int64(n) }

// traceThenMap turns what op emits back into the one type of value that traces have.
func traceThenMap[T any](op flux.Operator[int64, T], fn func(T) int64) traceOperator {
	return func(in traceFlux) traceFlux { return flux.Pipe2(in, op, operators.Map(fn)) }
}

func (f *traceFlow) build(x int64) traceFlux { return f.Pipeline.build(x)(f.Source.build(x)) }

func (s traceSource) build(x int64) traceFlux {
	if s.First != nil {
		return flux.Pipe(flux.IntervalAfter(s.First.duration(), s.Interval.duration()), operators.Map(traceWiden))
	}
	if s.Interval != 0 {
		return flux.Pipe(flux.Interval(s.Interval.duration()), operators.Map(traceWiden))
	}
	if len(s.Scripts) == 0 {
		panic(`a source needs "interval" or "scripts"`)
	}
	var rounds []traceFlux
	for _, script := range s.Scripts {
		rounds = append(rounds, script.build(x))
	}
	return flux.Defer(func(context.Context) traceFlux {
		round := rounds[0]
		if len(rounds) > 1 {
			rounds = rounds[1:]
		}
		return round
	})
}

func (s traceScript) build(x int64) traceFlux {
	type event = func(*flux.Emitter[int64])
	events := map[traceMillis][]event{}
	for _, v := range s.Values {
		at := traceMillis(v[0])
		events[at] = append(events[at], func(out *flux.Emitter[int64]) { out.Next(v[1] + x) })
	}
	switch s.End {
	case "":
	case "complete":
		events[s.EndAt] = append(events[s.EndAt], (*flux.Emitter[int64]).Complete)
	case "error":
		events[s.EndAt] = append(events[s.EndAt], func(out *flux.Emitter[int64]) { out.Fail(traceKind("source")) })
	default:
		panic(fmt.Sprintf("unknown end %q", s.End))
	}
	return flux.Defer(func(context.Context) traceFlux {
		var timers traceTimers
		return flux.Create(func(ctx context.Context, out *flux.Emitter[int64]) {
			play := func(at traceMillis) {
				for _, event := range events[at] {
					event(out)
				}
			}
			for _, at := range slices.Sorted(maps.Keys(events)) {
				if at > 0 && ctx.Err() == nil {
					timers.after(ctx, at.duration(), func() { play(at) })
				}
			}
			play(0)
		}).Transform(operators.DoFinally[int64](func(operators.Ending) { timers.stop() }))
	})
}

func (p tracePipeline) build(x int64) traceOperator {
	ops := make([]traceOperator, len(p))
	for i, op := range p {
		ops[i] = op.build(x)
	}
	return func(in traceFlux) traceFlux { return in.Transform(ops...) }
}

func (o traceOp) build(x int64) traceOperator {
	ms := o.Ms.duration()
	switch o.Op {
	case "map":
		return o.mapping(x)
	case "filter":
		return operators.Filter(o.predicate())
	case "take":
		return operators.Take[int64](o.N)
	case "takeWhile":
		return operators.TakeWhile(o.predicate())
	case "takeUntilOther":
		return operators.TakeUntilOther[int64](o.flow().build(x))
	case "skip":
		return operators.Skip[int64](o.N)
	case "skipWhile":
		return operators.SkipWhile(o.predicate())
	case "scan":
		return operators.Scan(o.Value, traceFold)
	case "reduce":
		return operators.Reduce(o.Value, traceFold)
	case "count":
		return traceThenMap(operators.Count[int64](), traceWiden)
	case "collectList":
		return traceThenMap(operators.CollectList[int64](), traceFoldList)
	case "distinctUntilChanged":
		return operators.DistinctUntilChanged[int64]()
	case "startWith":
		return operators.StartWith(o.Values...)
	case "defaultIfEmpty":
		return operators.DefaultIfEmpty(o.Value)
	case "switchIfEmpty":
		return operators.SwitchIfEmpty(o.flow().build(x))
	case "concat":
		return operators.ConcatWith(o.flow().build(x))
	case "merge":
		return operators.MergeWith(o.flow().build(x))
	case "zip":
		other := o.flow().build(x)
		return func(in traceFlux) traceFlux { return flux.Zip(in, other, traceFold) }
	case "combineLatest":
		other := o.flow().build(x)
		return func(in traceFlux) traceFlux { return flux.CombineLatest(in, other, traceFold) }
	case "flatMap":
		return operators.FlatMap(o.flow().build, o.concurrency()...)
	case "flatMapSequential":
		return operators.FlatMapSequential(o.flow().build, o.concurrency()...)
	case "concatMap":
		return operators.ConcatMap(o.flow().build)
	case "switchMap":
		return operators.SwitchMap(o.flow().build)
	case "groupBy":
		k := o.divisor()
		group := operators.GroupBy(func(v int64) int64 { return v % k })
		each := operators.FlatMap(func(g operators.Grouped[int64, int64]) traceFlux { return o.Pipeline.build(g.Key())(g.Flux()) })
		return func(in traceFlux) traceFlux { return flux.Pipe2(in, group, each) }
	case "window":
		window := operators.Window[int64](o.N)
		if o.Value > 0 {
			all := window
			window = func(in traceFlux) flux.Flux[traceFlux] {
				return flux.Pipe2(in, all, operators.Take[traceFlux](int(o.Value)))
			}
		}
		each := operators.FlatMap(func(w traceFlux) traceFlux { return o.Pipeline.build(x)(w) })
		return func(in traceFlux) traceFlux { return flux.Pipe2(in, window, each) }
	case "buffer":
		return traceThenMap(operators.Buffer[int64](o.N), traceFoldList)
	case "bufferTimeout":
		return traceThenMap(operators.BufferTimeout[int64](o.N, ms), traceFoldList)
	case "sampleTimeout":
		if o.K == 0 {
			return operators.SampleTimeout[int64](ms)
		}
		return operators.SampleTimeoutWhen(func(v int64) flux.Flux[int] { return flux.Delay(o.delay(v)) })
	case "sample":
		return operators.Sample[int64](ms)
	case "sampleFirst":
		return operators.SampleFirst[int64](ms)
	case "timeout":
		if o.Flow == nil {
			return operators.Timeout[int64](ms, operators.EvenUnrequested())
		}
		return operators.TimeoutOr(ms, o.Flow.build(x), operators.EvenUnrequested())
	case "delayElements":
		return operators.DelayElements[int64](ms)
	case "delaySubscription":
		return operators.DelaySubscription[int64](o.delay(x))
	case "retry":
		return operators.Retry[int64](o.N)
	case "retryWhen":
		return operators.RetryWhen[int64](o.retryPolicy())
	case "repeat":
		return operators.Repeat[int64](o.N)
	case "onErrorResume":
		fallback := o.flow().build(x)
		return operators.OnErrorResume(func(err error) traceFlux {
			if o.actsOn(err) {
				return fallback
			}
			return flux.Error[int64](err)
		})
	case "onErrorReturn":
		return o.withTargets(func(targets ...error) traceOperator { return operators.OnErrorReturn(o.Value, targets...) })
	case "onErrorComplete":
		return o.withTargets(operators.OnErrorComplete[int64])
	case "onErrorMap":
		return operators.OnErrorMap[int64](func(err error) error {
			if o.actsOn(err) {
				return o.To
			}
			return err
		})
	case "onBackpressureBuffer":
		return operators.OnBackpressureBuffer[int64](o.N)
	case "onBackpressureDrop":
		return operators.OnBackpressureDrop[int64]()
	case "onBackpressureLatest":
		return operators.OnBackpressureLatest[int64]()
	case "publishOn":
		return operators.PublishOn[int64](scheduler.NewParallel())
	case "subscribeOn":
		return operators.SubscribeOn[int64](scheduler.NewParallel())
	case "parallel":
		split, run := operators.Parallel[int64](o.N), operators.RunOn[int64](scheduler.NewParallel())
		each := operators.Rails(o.Pipeline.build(x))
		return func(in traceFlux) traceFlux { return flux.Pipe4(in, split, run, each, operators.Sequential) }
	}
	return o.buildExtended(x)
}

func (o traceOp) mapping(x int64) traceOperator {
	switch o.Fn {
	case "add":
		return operators.Map(func(v int64) int64 { return v + o.K })
	case "mul":
		return operators.Map(func(v int64) int64 { return v * o.K })
	case "div":
		k := o.divisor()
		return operators.Map(func(v int64) int64 { return v / k })
	case "mod":
		k := o.divisor()
		return operators.Map(func(v int64) int64 { return v % k })
	case "tag":
		return operators.Map(func(v int64) int64 { return traceFold(x, v) })
	case "failOnMultipleOf":
		k := o.divisor()
		return operators.TryMap(func(v int64) (int64, error) {
			if v%k == 0 {
				return 0, traceKind("user")
			}
			return v, nil
		})
	}
	panic(fmt.Sprintf("unknown mapping %q", o.Fn))
}

func (o traceOp) predicate() func(int64) bool {
	switch o.Fn {
	case "lt":
		return func(v int64) bool { return v < o.K }
	case "ge":
		return func(v int64) bool { return v >= o.K }
	case "multipleOf", "notMultipleOf":
		k, wanted := o.divisor(), o.Fn == "multipleOf"
		return func(v int64) bool { return (v%k == 0) == wanted }
	}
	panic(fmt.Sprintf("unknown predicate %q", o.Fn))
}

func (o traceOp) retrySpec() operators.RetrySpec {
	var spec operators.RetrySpec
	switch o.Strategy {
	case "max":
		spec = operators.MaxRetries(o.N)
	case "fixedDelay":
		spec = operators.FixedDelay(o.N, o.Ms.duration())
	case "backoff":
		spec = operators.Backoff(o.N, o.Ms.duration()).Jitter(0)
	default:
		panic(fmt.Sprintf("unknown strategy %q", o.Strategy))
	}
	if o.MaxMs != nil {
		spec = spec.MaxBackoff(o.MaxMs.duration())
	}
	if o.Transient {
		spec = spec.Transient()
	}
	return spec.Filter(o.actsOn)
}

func (o traceOp) actsOn(err error) bool { return o.On == "" || o.On == traceKindOf(err) }

// withTargets builds an operator that matches by errors.Is. That looks inside an
// error, whereas "on" means the outermost, so the error is reduced to its kind first.
func (o traceOp) withTargets(build func(targets ...error) traceOperator) traceOperator {
	if o.On == "" {
		return build()
	}
	toKind := operators.OnErrorMap[int64](func(err error) error { return traceKindOf(err) })
	return func(in traceFlux) traceFlux { return in.Transform(toKind, build(o.On)) }
}

func (o traceOp) flow() *traceFlow {
	if o.Flow == nil {
		panic(o.Op + ` needs a "flow"`)
	}
	return o.Flow
}

func (o traceOp) divisor() int64 {
	if o.K <= 0 {
		panic(o.Op + ` needs a positive "k"`)
	}
	return o.K
}

func (o traceOp) concurrency() []operators.FlatMapOption {
	if o.N == 0 {
		return nil
	}
	return []operators.FlatMapOption{operators.Concurrency(o.N)}
}

func (o traceOp) delay(v int64) time.Duration {
	if o.K == 0 {
		return o.Ms.duration()
	}
	return (o.Ms + traceMillis(v%o.K)*o.Step).duration()
}
