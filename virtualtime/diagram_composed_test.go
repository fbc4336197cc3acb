package virtualtime_test

import (
	"context"
	"log/slog"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
)

// composedDiagramRows are the diagramRows of the functions that race, wait and repeat.
func composedDiagramRows() map[string]row {
	ofTwo := func(combine func(...letters) letters) row {
		return func(d *docDiagram) { gives(d, combine(d.line("first"), d.line("second"))) }
	}
	three := func(d *docDiagram) []letters { return []letters{d.line("first"), d.line("second"), d.line("third")} }
	paced := operators.DelayElements[int](2 * tick)
	return map[string]row{
		"flux.IntervalAfter":    source(flux.IntervalAfter(tick, 3*tick)),
		"flux.ConcatDelayError": ofTwo(flux.ConcatDelayError[string]),
		"flux.MergeDelayError":  ofTwo(flux.MergeDelayError[string]),
		"flux.FirstWithSignal":  ofTwo(flux.FirstWithSignal[string]),
		"flux.FirstWithValue":   func(d *docDiagram) { gives(d, flux.FirstWithValue(three(d)...)) },
		"flux.ZipSlice":         func(d *docDiagram) { gives(d, flux.ZipSlice(three(d))) },
		"flux.Zip3": func(d *docDiagram) {
			in := three(d)
			gives(d, flux.Zip3(in[0], in[1], in[2], func(a, b, c string) []string { return []string{a, b, c} }))
		},

		"operators.BufferUntil":    through(operators.BufferUntil(odd)),
		"operators.BufferWeighted": through(operators.BufferWeighted(5, 8*tick, func(v string) int { return add(0, v) })),
		"operators.Cache":          through(operators.Cache[string](tick)),
		"operators.ContextWrite":   through(operators.ContextWrite[string](context.WithoutCancel)),
		"operators.LogAt":          through(operators.LogAt[string](slog.New(slog.DiscardHandler), slog.LevelDebug, "letters")),
		"operators.RateLimit":      through(operators.RateLimit[string](2, 5*tick)),
		"operators.RepeatWhen":     through(operators.RepeatWhen[string](paced)),
		"operators.Single":         through(operators.Single[string]()),
		"operators.DelayUntil":     withInner("fn", operators.DelayUntil[string, string]),
		"operators.Expand":         withInner("next", operators.Expand[string]),
		"operators.FilterWhen": withInner("keep", func(keep func(string) letters) flux.Operator[string, string] {
			return operators.FilterWhen(func(v string) flux.Flux[bool] {
				return flux.Pipe(keep(v), operators.Map(func(answer string) bool { return answer == "t" }))
			})
		}),
		"operators.RepeatWhenEmpty": func(d *docDiagram) {
			round, rounds := d.inner("round"), ""
			gives(d, operators.RepeatWhenEmpty[string](paced)(flux.Defer(func(context.Context) letters {
				rounds = map[string]string{"": "1", "1": "2"}[rounds]
				return round(rounds)
			})))
		},
		"operators.WithLatestFrom": func(d *docDiagram) { through(operators.WithLatestFrom(d.line("other"), pair))(d) },
	}
}
