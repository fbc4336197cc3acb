package operators_test

import (
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestPublicAPIIsDocumented holds every operator, source, terminal and sink to the
// same standard, so that a new one cannot be added without its notes and Example.
func TestPublicAPIIsDocumented(t *testing.T) {
	makesStage := regexp.MustCompile(`^(flux\.Operator|(flux\.)?Flux|\*Sink)\[|ParallelFlux\[`)
	for _, name := range []string{"operators", "flux", "sink"} {
		api := readDocumentedAPI(t, filepath.Join("..", name))
		stages := 0
		for _, fn := range api.funcs {
			title, result := name+"."+fn.Name, ""
			if results := fn.Decl.Type.Results; results != nil {
				result = types.ExprString(results.List[0].Type)
			}
			switch {
			case title == "flux.New", title == "flux.Attach": // Their behaviour is the caller's.
				assert.True(t, api.shown[fn.Name], "no Example uses %s", title)
			case fn.Recv == "" && makesStage.MatchString(result):
				stages++
				for _, note := range []string{"Demand:", "Termination:", "Reactor:"} {
					assert.Contains(t, fn.Doc, "\n"+note, "the comment of %s lacks a note", title)
				}
				fallthrough
			case strings.HasPrefix(fn.Recv, "Flux["):
				assert.True(t, slices.ContainsFunc(fn.Examples, exampleIsChecked), "%s has no Example with checked output", title)
			case strings.HasSuffix(result, "Option"), result == "RetrySpec":
				assert.True(t, api.shown[fn.Name], "no Example uses %s", title)
			}
		}
		assert.Positive(t, stages, "nothing was recognised in package %s", name)
	}
}

type documentedAPI struct {
	funcs []*doc.Func     // exported functions and methods
	shown map[string]bool // the names that Examples select
}

func readDocumentedAPI(t *testing.T, dir string) documentedAPI {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	require.NoError(t, err)
	positions := token.NewFileSet()
	files := make([]*ast.File, len(paths))
	for i, path := range paths {
		files[i], err = parser.ParseFile(positions, path, nil, parser.ParseComments)
		require.NoError(t, err)
	}
	api := documentedAPI{shown: map[string]bool{}}
	for _, example := range doc.Examples(files...) {
		for node := range ast.Preorder(example.Code) {
			if selector, ok := node.(*ast.SelectorExpr); ok && exampleIsChecked(example) {
				api.shown[selector.Sel.Name] = true
			}
		}
	}
	pkg, err := doc.NewFromFiles(positions, files, dir)
	require.NoError(t, err)
	api.funcs = pkg.Funcs
	for _, typ := range pkg.Types {
		api.funcs = slices.Concat(api.funcs, typ.Funcs, typ.Methods)
	}
	return api
}

func exampleIsChecked(example *doc.Example) bool { return example.Output != "" }
