package operators_test

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
)

// modelFilters let some of the values through. Like the other lists of stages, it
// takes every count, size and duration from n.
func modelFilters(n int) []modelStage {
	const traits = modelConserves | modelNeedsOrder
	hit := func(v int64) bool { return v%int64(n+1) == 1 }
	miss := func(v int64) bool { return !hit(v) }
	endAtHit := func(keep int, err error) func(modelResult) modelResult {
		return func(r modelResult) modelResult {
			if i := slices.IndexFunc(r.values, hit); i >= 0 {
				return modelResult{values: r.values[:i+keep], err: err}
			}
			return r
		}
	}
	failOnHit := operators.TryMap(func(v int64) (int64, error) {
		if hit(v) {
			return 0, errModel
		}
		return v, nil
	})
	withoutHits := modelValues(func(in []int64) []int64 { return slices.DeleteFunc(in, hit) })
	return []modelStage{
		{"Filter", modelConserves, operators.Filter(miss), withoutHits},
		{"Take", traits, operators.Take[int64](n - 1), func(r modelResult) modelResult {
			if len(r.values) >= n-1 {
				return modelResult{values: r.values[:n-1]}
			}
			return r
		}},
		{"TakeWhile", traits, operators.TakeWhile(miss), endAtHit(0, nil)},
		{"TakeUntil", traits, operators.TakeUntil(hit), endAtHit(1, nil)},
		{"TryMap", traits, failOnHit, endAtHit(0, errModel)},
		{"OnErrorContinue", 0, func(f modelFlux) modelFlux {
			return f.Transform(operators.OnErrorStop[int64](), failOnHit, operators.OnErrorContinue[int64](func(error, any) {}))
		}, withoutHits},
		{"Skip", traits, operators.Skip[int64](n), modelValues(func(in []int64) []int64 { return in[min(n, len(in)):] })},
		{"SkipWhile", traits, operators.SkipWhile(miss), modelValues(func(in []int64) []int64 {
			for len(in) > 0 && miss(in[0]) {
				in = in[1:]
			}
			return in
		})},
		{"DistinctUntilChanged", traits, operators.DistinctUntilChanged[int64](), modelValues(slices.Compact)},
		{"Distinct", modelConserves, operators.Distinct[int64](), modelValues(func(in []int64) (out []int64) {
			for _, v := range in {
				if !slices.Contains(out, v) {
					out = append(out, v)
				}
			}
			return out
		})},
	}
}

// modelTransforms make new values.
func modelTransforms(n int) []modelStage {
	const nested = modelOvertakes | modelGrows
	expand := func(v int64) []int64 { return []int64{v, v + 1, v + 2}[:v%4] }
	inner := func(v int64) modelFlux { return modelLate(v, flux.FromSlice(expand(v))) }
	expanded := modelValues(func(in []int64) (out []int64) {
		for _, v := range in {
			out = append(out, expand(v)...)
		}
		return out
	})
	summary := func(fn func([]int64) int64) func(modelResult) modelResult {
		return func(r modelResult) modelResult {
			if r.err != nil {
				return modelResult{err: r.err}
			}
			return modelResult{values: []int64{fn(r.values)}}
		}
	}
	batched := func(r modelResult) modelResult {
		out := modelResult{err: r.err}
		for batch := range slices.Chunk(r.values, n) {
			if len(batch) == n || r.err == nil {
				out.values = append(out.values, traceFoldList(batch))
			}
		}
		return out
	}
	limits := []operators.FlatMapOption{operators.Concurrency(n), operators.Prefetch(n)}
	others := slices.Repeat([]int64{7, 8}, n)
	return []modelStage{
		{"Map", 0, operators.Map(func(v int64) int64 { return v / 2 }), modelValues(func(in []int64) []int64 {
			for i := range in {
				in[i] /= 2
			}
			return in
		})},
		{"Scan", modelNeedsOrder, operators.Scan(1, traceFold), modelValues(func(in []int64) (out []int64) {
			for i := range len(in) + 1 {
				out = append(out, traceFoldList(in[:i]))
			}
			return out
		})},
		{"Reduce", modelNeedsOrder, operators.Reduce(1, traceFold), summary(traceFoldList)},
		{"CollectList", modelNeedsOrder, traceThenMap(operators.CollectList[int64](), traceFoldList), summary(traceFoldList)},
		{"Count", 0, traceThenMap(operators.Count[int64](), traceWiden), summary(func(in []int64) int64 { return int64(len(in)) })},
		{"Buffer", modelNeedsOrder, traceThenMap(operators.Buffer[int64](n), traceFoldList), batched},
		{"Window, Reduce", modelNeedsOrder | modelOvertakes,
			modelChain(operators.Window[int64](n), operators.ConcatMap(operators.Reduce(1, traceFold))), batched},
		{"ConcatMap", nested, operators.ConcatMap(inner), expanded},
		{"FlatMapSequential", nested, operators.FlatMapSequential(inner, limits...), expanded},
		{"FlatMap", nested | modelShuffles, operators.FlatMap(inner, limits...), expanded},
		{"GroupBy, Reduce", modelNeedsOrder | modelOvertakes | modelShuffles, modelGroups(n, operators.Reduce(1, traceFold)),
			modelValues(func(in []int64) (out []int64) {
				groups := map[int64][]int64{}
				for _, v := range in {
					groups[v%int64(n)] = append(groups[v%int64(n)], v)
				}
				for _, group := range groups {
					out = append(out, traceFoldList(group))
				}
				return out
			})},
		{"StartWith", 0, operators.StartWith(others...), modelValues(func(in []int64) []int64 { return slices.Concat(others, in) })},
		{"MergeWith", modelOvertakes | modelShuffles, operators.MergeWith(flux.FromSlice(others)),
			modelValues(func(in []int64) []int64 { return append(in, others...) })},
		{"Zip", modelNeedsOrder | modelOvertakes, func(f modelFlux) modelFlux { return flux.Zip(f, flux.FromSlice(others), traceFold) },
			modelValues(func(in []int64) (out []int64) {
				for i := range min(len(in), len(others)) {
					out = append(out, traceFold(in[i], others[i]))
				}
				return out
			})},
	}
}

// modelRecoveries go on after an ending.
func modelRecoveries(n int) []modelStage {
	other := flux.Just[int64](7, 8)
	after := func(ending error, next func(modelResult) modelResult) func(modelResult) modelResult {
		return func(r modelResult) modelResult {
			if !errors.Is(r.err, ending) {
				return r
			}
			rest := next(r)
			return modelResult{values: slices.Concat(r.values, rest.values), err: rest.err}
		}
	}
	play := func(values ...int64) func(modelResult) modelResult {
		return func(modelResult) modelResult { return modelResult{values: values} }
	}
	rounds := n % 3
	again := modelValues(func(in []int64) []int64 { return slices.Repeat(in, rounds) })
	return []modelStage{
		{"ConcatWith", 0, operators.ConcatWith(other), after(nil, play(7, 8))},
		{"Repeat", modelConserves | modelGrows, operators.Repeat[int64](rounds), after(nil, again)},
		{"Retry", modelConserves | modelGrows, operators.Retry[int64](rounds), after(errModel, again)},
		{"OnErrorResume", 0, operators.OnErrorResume(func(error) modelFlux { return other }), after(errModel, play(7, 8))},
		{"OnErrorReturn", 0, operators.OnErrorReturn[int64](9), after(errModel, play(9))},
		{"OnErrorComplete", modelConserves, operators.OnErrorComplete[int64](), after(errModel, play())},
		{"SwitchIfEmpty", 0, operators.SwitchIfEmpty(other), func(r modelResult) modelResult {
			if len(r.values) > 0 {
				return r
			}
			return after(nil, play(7, 8))(r)
		}},
		{"Then", 0, operators.Then[int64](other), func(r modelResult) modelResult {
			return after(nil, play(7, 8))(modelResult{err: r.err})
		}},
	}
}

// modelCarriers pass on every value, by some longer way.
func modelCarriers(n int) []modelStage {
	const holds = modelConserves | modelOvertakes
	same := func(r modelResult) modelResult { return r }
	d, pool, prefetch := time.Duration(n)*time.Millisecond, scheduler.NewBounded(2), operators.Prefetch(n)
	single := func(v int64) modelFlux { return modelLate(v, modelPush([]int64{v})) }
	slowly := func(ctx context.Context, v int64) (int64, error) {
		return v, scheduler.Sleep(context.WithoutCancel(ctx), time.Duration(v%3)*time.Millisecond)
	}
	return []modelStage{
		{"PublishOn", modelConserves, operators.PublishOn[int64](pool, prefetch), same},
		{"SubscribeOn", modelConserves, operators.SubscribeOn[int64](pool), same},
		{"DelaySubscription", modelConserves, operators.DelaySubscription[int64](d), same},
		{"OnBackpressureBuffer, ample", modelConserves, operators.OnBackpressureBuffer[int64](1 << 20), same},
		{"Timeout, ample", modelConserves, operators.Timeout[int64](modelSettled / 2), same},
		{"TakeUntilOther, never", modelConserves, operators.TakeUntilOther[int64](flux.Never[int]()), same},
		{"DelayElements", holds, operators.DelayElements[int64](d), same},
		{"Buffer, ConcatMap", holds, modelChain(operators.Buffer[int64](n), operators.ConcatMap(modelPush[int64])), same},
		{"BufferTimeout, ConcatMap", holds, modelChain(operators.BufferTimeout[int64](3, d), operators.ConcatMap(modelPush[int64])), same},
		{"Window, FlatMapSequential", holds,
			modelChain(operators.Window[int64](n), operators.FlatMapSequential(func(w modelFlux) modelFlux { return w })), same},
		{"FlatMapSequential, one each", holds, operators.FlatMapSequential(single, operators.Concurrency(n)), same},
		{"FlatMap, one each", holds | modelShuffles, operators.FlatMap(single, operators.Concurrency(n)), same},
		{"MapConcurrent", holds, operators.MapConcurrent(n, slowly), same},
		{"MapConcurrent, Unordered", holds | modelShuffles, operators.MapConcurrent(n, slowly, operators.Unordered()), same},
		{"GroupBy, PublishOn", holds | modelShuffles, modelGroups(n, operators.PublishOn[int64](pool, prefetch)), same},
		{"GroupBy, expiring", holds | modelShuffles,
			modelGroups(n, operators.TimeoutOr(d, flux.Empty[int64](), operators.WhileIdle())), same},
		{"Parallel", holds | modelShuffles, func(f modelFlux) modelFlux {
			return flux.Pipe3(f, operators.Parallel[int64](n%4), operators.RunOn[int64](pool, prefetch), operators.Sequential)
		}, same},
	}
}

// modelLossy drop values according to time and demand, so they have no slice model.
func modelLossy(n int) []modelStage {
	d := time.Duration(n) * time.Millisecond
	stages := []modelStage{
		{name: "SampleTimeout", op: operators.SampleTimeout[int64](d)},
		{name: "SampleTimeoutWhen", op: operators.SampleTimeoutWhen(func(int64) flux.Flux[int] { return flux.Delay(d) })},
		{name: "Sample", op: func(f modelFlux) modelFlux {
			// Sample ticks for as long as its source is open, so this bounds the ticks.
			return f.Transform(operators.TakeUntilOther[int64](flux.Delay(time.Second)), operators.Sample[int64](d))
		}},
		{name: "SampleFirst", op: operators.SampleFirst[int64](d)},
		{name: "OnBackpressureBuffer", op: operators.OnBackpressureBuffer[int64](n)},
		{name: "OnBackpressureDrop", op: operators.OnBackpressureDrop[int64]()},
		{name: "OnBackpressureLatest", op: operators.OnBackpressureLatest[int64]()},
		{name: "Timeout", op: operators.Timeout[int64](d)},
		{name: "TakeUntilOther", op: operators.TakeUntilOther[int64](flux.Delay(d))},
		{name: "SwitchMap", op: operators.SwitchMap(func(v int64) modelFlux { return modelLate(v, modelPush([]int64{v})) })},
		{name: "Zip, keeping one side", op: func(f modelFlux) modelFlux {
			return flux.Zip(f, flux.Range(0, n), func(v int64, _ int) int64 { return v })
		}},
		{name: "GroupBy, Take", op: modelGroups(n, operators.Take[int64](2))},
		{name: "GroupBy, Timeout", op: modelGroups(n, operators.TimeoutOr(d, flux.Empty[int64]()))},
		{name: "GroupBy, SampleTimeout", op: modelGroups(n, operators.SampleTimeout[int64](d))},
		{name: "Window, Take", op: modelChain(operators.Window[int64](n), operators.FlatMap(operators.Take[int64](2)))},
	}
	for i := range stages {
		stages[i].traits = modelConserves
	}
	return stages
}

// modelValues is the model of a stage that leaves the ending as it is.
func modelValues(fn func([]int64) []int64) func(modelResult) modelResult {
	return func(r modelResult) modelResult { return modelResult{values: fn(r.values), err: r.err} }
}

// modelLate holds back the inner Flux of an odd v, so that inner Fluxes cross.
func modelLate(v int64, inner modelFlux) modelFlux {
	if v%2 == 0 {
		return inner
	}
	return inner.Transform(operators.DelayElements[int64](time.Millisecond))
}

func modelChain[T any](first flux.Operator[int64, T], second flux.Operator[T, int64]) modelOperator {
	return func(f modelFlux) modelFlux { return second(first(f)) }
}

func modelGroups(keys int, each modelOperator) modelOperator {
	return modelChain(
		operators.GroupBy(func(v int64) int64 { return v % int64(keys) }),
		operators.FlatMap(func(g operators.Grouped[int64, int64]) modelFlux { return each(g.Flux()) }))
}
