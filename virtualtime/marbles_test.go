package virtualtime_test

import (
	"context"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/virtualtime"
)

func TestEachColumnIsOneTick(t *testing.T) {
	inRun(t, func() {
		m := virtualtime.Marbles[[]string]{Tick: time.Minute}
		virtualtime.Verify(t, m.Cold(t, "  -[ab]-([c][])-|  ").Flux()).
			ExpectNext([]string{"a", "b"}).ExpectElapsed(time.Minute).
			ExpectNext([]string{"c"}, []string{}).ExpectElapsed(6 * time.Minute).
			ExpectNoEvent(8 * time.Minute).
			ExpectComplete()
	})
}

func TestValuesAndErrGiveSymbolsTheirMeanings(t *testing.T) {
	inRun(t, func() {
		m := virtualtime.Marbles[int]{Values: map[string]int{"é": 100}, Err: errBoom}
		source := m.Cold(t, "é7#").Flux()
		virtualtime.Verify(t, source).ExpectNext(100, 7).ExpectElapsed(time.Second).ExpectError(errBoom)
		m.Expect(t, source, "é7#")
		assert.Contains(t, failureOf(t, func(tb testing.TB) { m.Expect(tb, flux.Error[int](flux.ErrEmpty), "#") }), `want error "boom" at 0s`)
	})
}

func TestAColdSourceStartsAgainForEachSubscription(t *testing.T) {
	inRun(t, func() {
		var m virtualtime.Marbles[string]
		source := m.Cold(t, "-a-b|")
		m.Expect(t, source.Flux().Transform(operators.Repeat[string](1)), "-a-b-a!")
		source.ExpectSubscriptions(t,
			"^---|",
			"    ^-!")
	})
}

func TestAHotSourceDoesNotWaitForItsSubscriber(t *testing.T) {
	inRun(t, func() {
		var m virtualtime.Marbles[string]
		source := m.Hot(t, "-a-b-c-#")
		m.Expect(t, source.Flux(), "   b-c-#")
		m.Expect(t, source.Flux(), "         #")
		source.ExpectSubscriptions(t,
			"---^---#",
			"---------(^#)")
	})
}

func TestASourceWaitsForDemand(t *testing.T) {
	inRun(t, func() {
		var m virtualtime.Marbles[string]
		m.Expect(t, m.Cold(t, "abc|").Flux(), "a----(bc|)", virtualtime.Demand("1----2"))
	})
}

func TestExpectLeavesNothingOnTheTestsScheduler(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		vt.Advance(time.Hour)
		virtualtime.Marbles[int]{}.Expect(t, flux.Interval(time.Second), "-01", virtualtime.WithContext(ctx), virtualtime.Demand("2-----1"))
		assert.Equal(t, time.Hour+2*time.Second, vt.Elapsed())
	})
}

func TestAWrongDiagramIsDrawnBesideTheRightOne(t *testing.T) {
	inRun(t, func() {
		var m virtualtime.Marbles[string]
		for _, c := range []struct{ source, diagram, want, got, marker, words string }{
			{"-a-b-|", "-a-c-|", "-a-c-|", "-a-b-|", "   ^", `want value "c" at 3s` + "\n\t" + `got  value "b" at 3s`},
			{"-a--b|", "-a-b-|", "-a-b-|", "-a--b|", "   ^", `got  value "b" at 4s`},
			{"-a----|", "-a|", "-a|", "-a----|", "  ^", "got  completion at 6s"},
			{"-a-b", "-a---", "-a---", "-a-b-", "   ^", "want nothing more"},
			{"-a", "-a-|", "-a-|", "-a--", "   ^", "got  nothing more"},
			{"-#", "-|", "-|", "-#", " ^", "got  error"},
			{"(abd|)", "(abc|)", "(abc|)", "(abd|)", "   ^", "at tick 0"},
			{"(ab)-|", "ab---|", "ab---|", "(ab)-|", "  ^", `want value "b" at 1s`},
		} {
			failure := failureOf(t, func(tb testing.TB) { m.Expect(tb, m.Cold(t, c.source).Flux(), c.diagram) })
			assert.Contains(t, failure, "\twant: "+c.want+"\n\tgot:  "+c.got+"\n\t      "+c.marker+"\n")
			assert.Contains(t, failure, c.words)
		}
	})
}

func TestWhatADiagramCannotShowIsPutInWords(t *testing.T) {
	inRun(t, func() {
		expect := func(f flux.Flux[int], diagram string) string {
			return failureOf(t, func(tb testing.TB) { virtualtime.Marbles[int]{}.Expect(tb, f, diagram, virtualtime.TaskBudget(1000)) })
		}
		assert.Contains(t, expect(flux.Delay(1500*time.Millisecond), "-(0|)"), "got  value 0 at 1.5s")
		assert.Contains(t, expect(flux.Just(42), "(1|)"), "got:  (?|)")
		assert.Contains(t, expect(flux.Just(42), "(1|)"), "got  value 42 at 0s")
		assert.Contains(t, expect(flux.Concat(flux.Just(1, 2), flux.Delay(time.Second)), "1-|"), "want: 1----|\n\tgot:  (12)(0|)\n")
		assert.Less(t, len(expect(flux.Range(0, math.MaxInt), "(01|)")), 400)
		assert.Contains(t, expect(flux.Interval(1).Transform(operators.Filter(never)), "---"), "raise the TaskBudget")
	})
}

func TestWrongSubscriptions(t *testing.T) {
	inRun(t, func() {
		var m virtualtime.Marbles[string]
		source := m.Cold(t, "-a-b|")
		m.Expect(t, source.Flux(), "-a!")
		for want, diagrams := range map[string][]string{
			"want: ^---|\n\tgot:  ^-!\n\t        ^\n": {"^---|"},
			"subscription 1 (0 expected, 1 made)":     {},
			"subscription 2 (2 expected, 1 made)":     {"^-!", "--^"},
			"column 3: a subscription has one ^":      {"--!"},
			"column 2: a cannot be in the diagram of": {"^a"},
			`the diagram "--" has no ^`:               {"^-!", "--"},
		} {
			assert.Contains(t, failureOf(t, func(tb testing.TB) { source.ExpectSubscriptions(tb, diagrams...) }), want)
		}
	})
}

func TestAMalformedDiagramPointsAtItsColumn(t *testing.T) {
	inRun(t, func() {
		var m virtualtime.Marbles[string]
		for _, c := range []struct {
			diagram string
			column  int
			want    string
		}{
			{"-(ab", 2, "never closed"},
			{"-a)", 3, "closes nothing"},
			{"-()", 2, "empty"},
			{"(a-b)", 3, "inside parentheses"},
			{"((a))", 2, "inside parentheses"},
			{"é-[ab", 3, "never closed"},
			{"[a|]", 3, "inside a slice"},
			{"-a b", 3, "means nothing"},
			{"-*", 2, "means nothing"},
			{"-|-a", 4, "after the ending |"},
			{"-!", 2, "cannot be in the diagram of a source"},
			{"-[ab]", 2, "add it to Marbles.Values"},
		} {
			failure := failureOf(t, func(tb testing.TB) { m.Cold(tb, c.diagram) })
			assert.Contains(t, failure, c.want)
			assert.True(t, strings.HasSuffix(failure, "\n\t"+c.diagram+"\n\t"+strings.Repeat(" ", c.column-1)+"^"), failure)
		}
		assert.Contains(t, failureOf(t, func(tb testing.TB) { m.Expect(tb, flux.Never[string](), "-^") }), "column 2")
		assert.Contains(t, failureOf(t, func(tb testing.TB) { m.Expect(tb, flux.Never[string](), "-", virtualtime.Demand("1-x")) }),
			"column 3: a request is a digit from 1 to 9")
	})
}
