package virtualtime_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/virtualtime"
)

// FuzzMarbles checks that any text is either refused with its column or is a diagram that
// a source plays exactly, and that no text makes a comparison or its drawing panic.
func FuzzMarbles(f *testing.F) {
	for _, seed := range [][2]string{
		{"-a-b-|", "-a-(bc)-#"}, {"  ^--!", "  -é(1|)"}, {"[ab]-[]-([c][d]|)", "1--2"}, {"(a", "a)"},
		{"[a-", "(-)"}, {"a|b", "a b"}, {"", " "}, {"\xff", "\t-"}, {"^-|", "(^!)"},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, diagram, other string) {
		inRun(t, func() {
			playAndCompare[string](t, diagram, other)
			playAndCompare[[]string](t, diagram, other)
			playAndCompare[int](t, diagram, other)
		})
	})
}

func playAndCompare[T any](t *testing.T, diagram, other string) {
	var m virtualtime.Marbles[T]
	failures := func(test func(testing.TB)) string { return strings.Join((&recorder{TB: t}).run(test), "\n") }
	var source *virtualtime.Source[T]
	if refusal := failures(func(tb testing.TB) { source = m.Cold(tb, diagram) }); refusal != "" {
		require.Contains(t, refusal, "malformed diagram, at column ")
		failures(func(tb testing.TB) { m.Expect(tb, flux.Never[T](), diagram) })
		return
	}
	assert.Empty(t, failures(func(tb testing.TB) { m.Expect(tb, source.Flux(), diagram) }), "cold")
	assert.Empty(t, failures(func(tb testing.TB) { m.Expect(tb, m.Hot(tb, diagram).Flux(), diagram) }), "hot")

	failures(func(tb testing.TB) { source.ExpectSubscriptions(tb, other) })
	failures(func(tb testing.TB) { m.Expect(tb, source.Flux(), other) })
	failures(func(tb testing.TB) { m.Expect(tb, source.Flux(), diagram, virtualtime.Demand(other)) })
}
