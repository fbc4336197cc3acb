package virtualtime_test

import (
	"go/ast"
	"go/doc/comment"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/virtualtime"
)

// tick is the time of one column in a doc comment.
const tick = time.Second

// TestDocDiagrams plays the diagram in the doc comment of each source and operator.
func TestDocDiagrams(t *testing.T) {
	rows := diagramRows()
	// A diagram cannot show a channel, and the others only join operators together.
	undrawn := []string{"flux.FromChan", "flux.New", "flux.Compose"}
	for name, fn := range exportedFunctions(t, "flux", "operators") {
		lines, row := diagramIn(fn.Doc.Text()), rows[name]
		delete(rows, name)
		if len(lines) == 0 && row == nil && (!makesStream(fn) || slices.Contains(undrawn, name)) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			require.NotEmpty(t, lines, "its doc comment has no diagram")
			require.NotNil(t, row, "diagramRows does not say how to build it")
			d := &docDiagram{t: t, lines: lines}
			inRun(t, func() { row(d) })
			assert.Empty(t, slices.Collect(maps.Keys(d.lines)), "lines of the diagram that its row does not use")
		})
	}
	assert.Empty(t, slices.Collect(maps.Keys(rows)), "rows for functions that do not exist")
}

func exportedFunctions(t *testing.T, packages ...string) map[string]*ast.FuncDecl {
	functions := map[string]*ast.FuncDecl{}
	for _, pkg := range packages {
		paths, err := filepath.Glob(filepath.Join("..", pkg, "*.go"))
		require.NoError(t, err)
		for _, path := range slices.DeleteFunc(paths, func(p string) bool { return strings.HasSuffix(p, "_test.go") }) {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
			require.NoError(t, err)
			for _, decl := range file.Decls {
				if fn, ok := decl.(*ast.FuncDecl); ok && fn.Name.IsExported() && fn.Recv == nil {
					functions[pkg+"."+fn.Name.Name] = fn
				}
			}
		}
	}
	return functions
}

func makesStream(fn *ast.FuncDecl) bool {
	results := fn.Type.Results
	return results != nil && regexp.MustCompile(`(Flux|Operator)\[`).MatchString(types.ExprString(results.List[0].Type))
}

// diagramIn returns the lines of the diagram by name, cut at the column where time starts.
func diagramIn(doc string) map[string]string {
	named := regexp.MustCompile(`(?m)^([\w()]+): +(\S+)$`)
	lines := map[string]string{}
	for _, block := range new(comment.Parser).Parse(doc).Content {
		code, ok := block.(*comment.Code)
		if !ok || !strings.Contains(code.Text, "result:") {
			continue
		}
		origin := len(code.Text)
		for _, m := range named.FindAllStringSubmatch(code.Text, -1) {
			origin = min(origin, len(m[0])-len(m[2]))
		}
		for line := range strings.Lines(code.Text) {
			name, _, _ := strings.Cut(line, ":")
			lines[name] = strings.TrimSuffix(line[origin:], "\n")
		}
	}
	return lines
}

// A docDiagram hands a row the lines of a diagram, each of which must be used.
type docDiagram struct {
	t      *testing.T
	lines  map[string]string
	checks []func()
}

func (d *docDiagram) take(name string) string {
	line, ok := d.lines[name]
	require.True(d.t, ok, "the diagram has no line %q", name)
	delete(d.lines, name)
	return line
}

// line returns a cold source, which has to be first subscribed where its line begins.
func (d *docDiagram) line(name string) flux.Flux[string] {
	text := d.take(name)
	begins := time.Duration(len(text)-len(strings.TrimLeft(text, " "))) * tick
	source, subscribed := timedSubscriptions(virtualtime.Marbles[string]{Err: errBoom}.Cold(d.t, text).Flux())
	d.checks = append(d.checks, func() {
		if assert.NotEmpty(d.t, *subscribed, "%s is never subscribed", name) {
			assert.Equal(d.t, begins, (*subscribed)[0], "when %s is subscribed", name)
		}
	})
	return source
}

// inner returns the function that lines such as fn(a) stand for.
func (d *docDiagram) inner(function string) func(string) flux.Flux[string] {
	sources := map[string]flux.Flux[string]{}
	for name := range d.lines {
		if argument, ok := strings.CutPrefix(name, function+"("); ok {
			sources[strings.TrimSuffix(argument, ")")] = d.line(name)
		}
	}
	return func(v string) flux.Flux[string] {
		assert.Contains(d.t, sources, v, "the diagram has no line %s(%s)", function, v)
		return sources[v]
	}
}

// gives checks f against the result line.
func gives[R any](d *docDiagram, f flux.Flux[R]) {
	var opts []virtualtime.Option
	if _, ok := d.lines["demand"]; ok {
		opts = append(opts, virtualtime.Demand(d.take("demand")))
	}
	virtualtime.Marbles[R]{Tick: tick}.Expect(d.t, f, d.take("result"), opts...)
	for _, check := range d.checks {
		check()
	}
}
