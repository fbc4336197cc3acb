package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/sink"
)

const ms = time.Millisecond

type contextKey struct{}

func sum(a, b int) int { return a + b }

func digits(sum, v int) int { return sum*10 + v }

func orNull(v *int) string {
	if v == nil {
		return "null"
	}
	return fmt.Sprint(*v)
}

// ports are the twins of the entries in operators/testdata/recorder/Recipes.java.
var ports = map[string]func(r *replay){
	"justOrEmpty": func(r *replay) { play(r, flux.Concat(justOrEmpty[int](nil), justOrEmpty(new(7)))) },
	"fromRunnable": func(r *replay) {
		play(r, fromRunnable(func(context.Context) error { r.note("run"); return nil }))
	},
	"then":              func(r *replay) { play(r, then(r.a())) },
	"thenReturn":        func(r *replay) { play(r, thenReturn(r.a(), 7)) },
	"when":              func(r *replay) { play(r, when(r.a(), r.b(0))) },
	"whenDelayError":    func(r *replay) { play(r, whenDelayError(r.a(), r.b(0))) },
	"monoZip":           func(r *replay) { play(r, monoZip(r.a(), r.b(0), sum)) },
	"zipWhen":           func(r *replay) { play(r, zipWhen(r.a(), r.b, sum)) },
	"Mono.flatMap":      func(r *replay) { play(r, r.a().Transform(operators.ConcatMap(r.b))) },
	"Mono.flatMapMany":  func(r *replay) { play(r, r.a().Transform(operators.SwitchMap(r.b))) },
	"Mono.delayElement": func(r *replay) { play(r, r.a().Transform(operators.DelayElements[int](7*ms))) },
	"doOnSuccess":       func(r *replay) { play(r, doOnSuccess(r.a(), func(v *int) { r.note("success " + orNull(v)) })) },
	"next": func(r *replay) {
		play(r, next(r.a().Transform(operators.DoOnCancel[int](func() { r.note("cancel") }))))
	},
	"Mono.usingWhen": func(r *replay) { play(r, flux.Transaction(r.begin, r.work, r.finish)) },
	"singleOrEmpty":  func(r *replay) { play(r, singleOrEmpty(r.a())) },

	"flatMapIterable": func(r *replay) {
		play(r, flatMapIterable(r.a(), func(v int) []int {
			if v == 1 {
				return nil
			}
			return []int{v + 100, v + 200}
		}))
	},
	"ofType": func(r *replay) {
		play(r, ofType[string](flux.Pipe(r.a(), operators.Map(func(v int) any {
			if v%2 == 0 {
				return v
			}
			return fmt.Sprint("s", v)
		}))))
	},
	"index":    func(r *replay) { play(r, index(r.a(), func(i, v int) int { return i*100 + v })) },
	"scan":     func(r *replay) { play(r, scan(r.a(), digits)) },
	"reduce":   func(r *replay) { play(r, reduce(r.a(), digits)) },
	"takeLast": func(r *replay) { play(r, takeLast(r.a(), 2)) },
	"collectMap": func(r *replay) {
		play(r, flux.Pipe(collectMap(r.a(), func(v int) int { return v % 2 }), operators.Map(func(m map[int]int) (values []int) {
			for _, key := range slices.Sorted(maps.Keys(m)) {
				values = append(values, m[key])
			}
			return values
		})))
	},
	"sort":              func(r *replay) { play(r, sort(r.a(), cmp.Compare)) },
	"collectSortedList": func(r *replay) { play(r, collectSortedList(r.a(), cmp.Compare)) },
	"hasElements":       func(r *replay) { play(r, hasElements(r.a())) },
	"any": func(r *replay) {
		play(r, hasElements(r.a().Transform(operators.Filter(func(v int) bool { return v == 1 }))))
	},
	"ignoreElements":   func(r *replay) { play(r, r.a().Transform(operators.Then[int](flux.Empty[int]()))) },
	"concatWithValues": func(r *replay) { play(r, r.a().Transform(operators.ConcatWith(flux.Just(8, 9)))) },

	"flatMapDelayError":            func(r *replay) { play(r, flatMapDelayError(r.a(), r.b, operators.Concurrency(1))) },
	"flatMapDelayError/concurrent": func(r *replay) { play(r, flatMapDelayError(r.a(), r.b)) },
	"switchOnFirst": func(r *replay) {
		play(r, switchOnFirst(r.a(), func(first *int, all flux.Flux[int]) flux.Flux[int] {
			if first == nil {
				return all.Transform(operators.OnErrorReturn(9))
			}
			return all.Transform(operators.Map(func(v int) int { return *first*100 + v }))
		}))
	},
	"switchOnFirst/later": func(r *replay) {
		play(r, switchOnFirst(r.a(), func(_ *int, all flux.Flux[int]) flux.Flux[int] {
			return all.Transform(operators.DelaySubscription[int](7 * ms))
		}))
	},
	"switchOnFirst/unread": func(r *replay) {
		play(r, switchOnFirst(r.a(), func(*int, flux.Flux[int]) flux.Flux[int] {
			return flux.Delay(3 * ms).Transform(operators.DoOnNext(func(int) { r.note("other") }))
		}))
	},
	"delaySubscription":   func(r *replay) { play(r, delaySubscription(r.a(), r.b(0))) },
	"onBackpressureError": func(r *replay) { play(r, onBackpressureError(r.a())) },
	"limitRate": func(r *replay) {
		play(r, r.a().Transform(operators.PublishOn[int](scheduler.Immediate(), operators.Prefetch(2))))
	},
	"take(Duration)": func(r *replay) { play(r, r.a().Transform(operators.TakeUntilOther[int](flux.Delay(22*ms)))) },
	"createOnRequest": func(r *replay) {
		play(r, createOnRequest(func(_ context.Context, out *sink.Sink[int]) func(int64) {
			sent := 0
			return func(n int64) {
				r.note(fmt.Sprint("asked for ", min(n, 99)))
				for ; n > 0 && sent < 4; n, sent = n-1, sent+1 {
					_ = out.TryEmit(sent)
				}
				if sent == 4 {
					out.Complete()
				}
			}
		}))
	},
	"window":                  func(r *replay) { play(r, r.read(flux.Pipe(r.a(), operators.Window[int](2)), 99)) },
	"windowEvery":             func(r *replay) { play(r, r.read(windowEvery(r.a(), 18*ms), 99)) },
	"windowEvery/first-value": func(r *replay) { play(r, r.read(windowEvery(r.a(), 22*ms), 1)) },
	"windowEvery/first-window": func(r *replay) {
		play(r, r.read(windowEvery(r.a(), 22*ms).Transform(operators.Take[flux.Flux[int]](1)), 99))
	},
	"refCount":    func(r *replay) { play(r, r.withSecondReader(refCount(r.a(), 2))) },
	"autoConnect": func(r *replay) { play(r, r.withSecondReader(autoConnect(r.ctx, r.a(), 2))) },

	"usingWhen":        func(r *replay) { play(r, usingWhen(r.begin, r.work, r.finish)) },
	"doAfterTerminate": func(r *replay) { play(r, doAfterTerminate(r.a(), func() { r.note("after") })) },
	"doOnEach": func(r *replay) {
		play(r, doOnEach(r.a(), func(ctx context.Context, v *int, err error) {
			r.note(fmt.Sprint(ctx.Value(contextKey{}), " ", orNull(v), " ", err != nil))
		}).Transform(operators.ContextWrite[int](func(ctx context.Context) context.Context {
			return context.WithValue(ctx, contextKey{}, "each")
		})))
	},
}
