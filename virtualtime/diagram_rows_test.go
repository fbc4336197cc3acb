package virtualtime_test

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
)

type (
	letters = flux.Flux[string]
	row     = func(*docDiagram)
)

// diagramRows says how to build each function from the lines of its diagram, with the
// arguments that its doc comment gives.
func diagramRows() map[string]row {
	pool := scheduler.NewParallel()
	returnA := func(context.Context) (string, error) { return "a", nil }
	rows := map[string]row{
		"flux.Just":       source(flux.Just("a", "b", "c")),
		"flux.FromSlice":  source(flux.FromSlice([]string{"a", "b", "c"})),
		"flux.FromSeq":    source(flux.FromSeq(slices.Values([]string{"a", "b", "c"}))),
		"flux.Range":      source(flux.Range(1, 3)),
		"flux.Empty":      source(flux.Empty[string]()),
		"flux.Error":      source(flux.Error[string](errBoom)),
		"flux.Never":      source(flux.Never[string]()),
		"flux.Interval":   source(flux.Interval(2 * tick)),
		"flux.Delay":      source(flux.Delay(3 * tick)),
		"flux.FromFunc":   source(flux.FromFunc(returnA)),
		"flux.FromFuncOn": source(flux.FromFuncOn(pool, returnA)),
		"flux.Go":         source(flux.Go(returnA)),
		"flux.Generate": source(flux.Generate(func(ctx context.Context, emit func(string) error) error {
			return errors.Join(scheduler.Sleep(ctx, tick), emit("a"), scheduler.Sleep(ctx, 2*tick), emit("b"), scheduler.Sleep(ctx, 2*tick))
		})),
		"flux.FromSeq2": source(flux.FromSeq2(func(yield func(string, error) bool) { _ = yield("a", nil) && yield("b", nil) })),
		"flux.Using": func(d *docDiagram) {
			used := d.line("use(r)")
			gives(d, flux.Using(returnA, func(string) letters { return used }, func(context.Context, string) error { return nil }))
		},
		"flux.Transaction": func(d *docDiagram) {
			work := d.line("work(r)")
			gives(d, flux.Transaction(returnA, func(string) letters { return work }, func(context.Context, string, error) error { return nil }))
		},
		"operators.Checkpoint": through(operators.Checkpoint[string]("here")),
		"flux.Create": source(flux.Create(func(ctx context.Context, out *flux.Emitter[string]) {
			scheduler.AfterFunc(ctx, 1*tick, func(context.Context) { out.Next("a") })
			scheduler.AfterFunc(ctx, 3*tick, func(context.Context) { out.Next("b") })
			scheduler.AfterFunc(ctx, 5*tick, func(context.Context) { out.Complete() })
		})),
		"flux.Defer": func(d *docDiagram) {
			made := d.line("fn()")
			gives(d, flux.Defer(func(context.Context) letters { return made }))
		},
		"flux.Concat":        func(d *docDiagram) { gives(d, flux.Concat(d.line("first"), d.line("second"))) },
		"flux.Merge":         func(d *docDiagram) { gives(d, flux.Merge(d.line("first"), d.line("second"))) },
		"flux.Zip":           func(d *docDiagram) { gives(d, flux.Zip(d.line("first"), d.line("second"), pair)) },
		"flux.CombineLatest": func(d *docDiagram) { gives(d, flux.CombineLatest(d.line("first"), d.line("second"), pair)) },

		"operators.OnBackpressureBuffer": through(operators.OnBackpressureBuffer[string](2)),
		"operators.OnBackpressureDrop":   through(operators.OnBackpressureDrop[string]()),
		"operators.OnBackpressureLatest": through(operators.OnBackpressureLatest[string]()),

		"operators.Buffer":        through(operators.Buffer[string](2)),
		"operators.BufferTimeout": through(operators.BufferTimeout[string](2, 3*tick)),
		"operators.Window":        via(operators.Window[string](2), operators.FlatMap(operators.CollectList[string]())),
		"operators.GroupBy": via(operators.GroupBy(odd), operators.FlatMap(func(g operators.Grouped[bool, string]) flux.Flux[[]string] {
			return flux.Pipe(g.Flux(), operators.CollectList[string]())
		})),

		"operators.StartWith":         through(operators.StartWith("x")),
		"operators.DefaultIfEmpty":    through(operators.DefaultIfEmpty("x")),
		"operators.Repeat":            through(operators.Repeat[string](1)),
		"operators.DelaySubscription": through(operators.DelaySubscription[string](3 * tick)),
		"operators.DelayElements":     through(operators.DelayElements[string](2 * tick)),
		"operators.ConcatWith":        withOther(operators.ConcatWith[string]),
		"operators.SwitchIfEmpty":     withOther(operators.SwitchIfEmpty[string]),
		"operators.Then":              withOther(operators.Then[string, string]),
		"operators.MergeWith":         withOther(operators.MergeWith[string]),

		"operators.ConcatMap": withInner("fn", operators.ConcatMap[string, string]),
		"operators.SwitchMap": withInner("fn", operators.SwitchMap[string, string]),
		"operators.FlatMap": withInner("fn", func(fn func(string) letters) flux.Operator[string, string] {
			return operators.FlatMap(fn)
		}),
		"operators.FlatMapSequential": withInner("fn", func(fn func(string) letters) flux.Operator[string, string] {
			return operators.FlatMapSequential(fn)
		}),
		"operators.MapConcurrent": through(operators.MapConcurrent(2, func(ctx context.Context, v string) (string, error) {
			if v == "a" {
				return "A", scheduler.Sleep(ctx, 4*tick)
			}
			return strings.ToUpper(v), scheduler.Sleep(ctx, tick)
		})),

		"operators.DoOnNext":      through(operators.DoOnNext(func(string) {})),
		"operators.DoOnSubscribe": through(operators.DoOnSubscribe[string](func() {})),
		"operators.DoOnRequest":   through(operators.DoOnRequest[string](func(int64) {})),
		"operators.DoOnError":     through(operators.DoOnError[string](func(error) {})),
		"operators.DoOnComplete":  through(operators.DoOnComplete[string](func() {})),
		"operators.DoOnTerminate": through(operators.DoOnTerminate[string](func() {})),
		"operators.DoOnCancel":    through(operators.DoOnCancel[string](func() {})),
		"operators.DoFinally":     through(operators.DoFinally[string](func(operators.Ending) {})),
		"operators.Log":           through(operators.Log[string](slog.New(slog.DiscardHandler), "letters")),

		"operators.OnErrorResume": withOther(func(other letters) flux.Operator[string, string] {
			return operators.OnErrorResume(func(error) letters { return other })
		}),
		"operators.OnErrorReturn":   through(operators.OnErrorReturn("x")),
		"operators.OnErrorComplete": through(operators.OnErrorComplete[string]()),
		"operators.OnErrorMap":      through(operators.OnErrorMap[string](func(error) error { return flux.ErrEmpty })),
		"operators.OnErrorContinue": chain(failingFor("b"), operators.OnErrorContinue[string](func(error, any) {})),
		"operators.OnErrorStop": chain(failingFor("b"), operators.OnErrorStop[string](),
			operators.OnErrorContinue[string](func(error, any) {})),
		"operators.Retry":     through(operators.Retry[string](1)),
		"operators.RetryWhen": through(operators.RetryWhen[string](operators.FixedDelay(1, 2*tick))),

		"operators.Filter":                 through(operators.Filter(odd)),
		"operators.Distinct":               through(operators.Distinct[string]()),
		"operators.DistinctBy":             through(operators.DistinctBy(strings.ToUpper)),
		"operators.DistinctUntilChanged":   through(operators.DistinctUntilChanged[string]()),
		"operators.DistinctUntilChangedBy": through(operators.DistinctUntilChangedBy(strings.ToUpper)),
		"operators.Skip":                   through(operators.Skip[string](2)),
		"operators.SkipWhile":              through(operators.SkipWhile(odd)),
		"operators.Take":                   through(operators.Take[string](2)),
		"operators.TakeWhile":              through(operators.TakeWhile(odd)),
		"operators.TakeUntil":              through(operators.TakeUntil(odd)),
		"operators.TakeUntilOther":         withOther(operators.TakeUntilOther[string, string]),

		"operators.Map":    through(operators.Map(strings.ToUpper)),
		"operators.TryMap": through(failingFor("c")),
		"operators.Handle": through(operators.Handle(func(v string, out *operators.SynchronousSink[string]) {
			if v == "d" {
				out.Complete()
			} else if v != "b" {
				out.Next(strings.ToUpper(v))
			}
		})),
		"operators.Reduce":      through(operators.Reduce(0, add)),
		"operators.Scan":        through(operators.Scan(0, add)),
		"operators.Count":       through(operators.Count[string]()),
		"operators.CollectList": through(operators.CollectList[string]()),

		"operators.Parallel":    onRails(operators.Rails(operators.CollectList[string]())),
		"operators.RunOn":       onRails(operators.RunOn[string](pool)),
		"operators.Rails":       onRails(operators.Rails(operators.Map(strings.ToUpper))),
		"operators.Sequential":  via(operators.Parallel[string](2), operators.Sequential[string]),
		"operators.PublishOn":   through(operators.PublishOn[string](pool)),
		"operators.SubscribeOn": through(operators.SubscribeOn[string](pool)),
		"operators.Share":       through(operators.Share[string]()),

		"operators.Sample":        through(operators.Sample[string](4 * tick)),
		"operators.SampleFirst":   through(operators.SampleFirst[string](4 * tick)),
		"operators.SampleTimeout": through(operators.SampleTimeout[string](3 * tick)),
		"operators.SampleTimeoutWith": through(operators.SampleTimeoutWith(
			operators.SampleConfig[string]{Quiet: 3 * tick, MaxWait: 5 * tick})),
		"operators.SampleTimeoutWhen": withInner("quiet", operators.SampleTimeoutWhen[string, string]),

		"operators.Timeout": through(operators.Timeout[string](3 * tick)),
		"operators.TimeoutOr": withOther(func(other letters) flux.Operator[string, string] {
			return operators.TimeoutOr(3*tick, other)
		}),
		"operators.TimeoutWhen": func(d *docDiagram) {
			through(operators.TimeoutWhen(d.line("first"), d.inner("next")))(d)
		},
	}
	maps.Copy(rows, composedDiagramRows())
	return rows
}

func source[T any](f flux.Flux[T]) row { return func(d *docDiagram) { gives(d, f) } }

func through[R any](op flux.Operator[string, R]) row {
	return func(d *docDiagram) { gives(d, op(d.line("source"))) }
}

func via[M, R any](first func(letters) M, second func(M) flux.Flux[R]) row {
	return through(func(f letters) flux.Flux[R] { return second(first(f)) })
}

func chain(ops ...flux.Operator[string, string]) row {
	return through(func(f letters) letters { return f.Transform(ops...) })
}

func withOther(op func(letters) flux.Operator[string, string]) row {
	return func(d *docDiagram) { through(op(d.line("other")))(d) }
}

func withInner(name string, op func(func(string) letters) flux.Operator[string, string]) row {
	return func(d *docDiagram) { through(op(d.inner(name)))(d) }
}

func onRails[R any](op func(operators.ParallelFlux[string]) operators.ParallelFlux[R]) row {
	return via(operators.Parallel[string](2), func(p operators.ParallelFlux[string]) flux.Flux[R] {
		return operators.Sequential(op(p))
	})
}

func pair(a, b string) []string { return []string{a, b} }

func odd(digit string) bool { return add(0, digit)%2 == 1 }

func add(sum int, digit string) int {
	n, _ := strconv.Atoi(digit)
	return sum + n
}

func failingFor(letter string) flux.Operator[string, string] {
	return operators.TryMap(func(v string) (string, error) {
		if v == letter {
			return "", errBoom
		}
		return strings.ToUpper(v), nil
	})
}

// timedSubscriptions returns f, and the times at which that is subscribed.
func timedSubscriptions(f letters) (letters, *[]time.Duration) {
	var times []time.Duration
	start := time.Now()
	return flux.Defer(func(ctx context.Context) letters {
		times = append(times, scheduler.Since(ctx, start))
		return f
	}), &times
}
