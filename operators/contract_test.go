package operators_test

import (
	"go/ast"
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

	"github.com/sluice/sluice/internal/contract"
)

func contractRows() []contract.Row {
	return slices.Concat(sourceRows(), sinkRows(), relayRows(), chainRows(), mergeRows(), timeRows(), splitRows(),
		combiningRows(), waitingRows(), sharingRows())
}

func TestContract(t *testing.T) { contract.Run(t, contractRows()) }

func TestEveryOperatorSourceAndSinkHasAContractRow(t *testing.T) {
	var covered []string
	for _, row := range contractRows() {
		functions, _, _ := strings.Cut(row.Name, " ")
		covered = append(covered, strings.Split(functions, "+")...)
	}
	exported := slices.Concat(streamMakers(t, ".", ""), streamMakers(t, "../flux", "flux."), streamMakers(t, "../sink", "sink."))
	for _, name := range exported {
		assert.True(t, slices.Contains(covered, name), "%s has no row in the contract suite", name)
	}
	assert.Subset(t, exported, covered, "a row names a function that does not exist")
}

// streamMakers lists the exported functions in dir that return a Flux, an operator or a sink.
func streamMakers(t *testing.T, dir, prefix string) (names []string) {
	t.Helper()
	stream := regexp.MustCompile(`(Flux|Operator|Sink)\[`)
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	require.NoError(t, err)
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		for _, decl := range file.Decls {
			fn, ok := decl.(*ast.FuncDecl)
			if ok && fn.Recv == nil && fn.Name.IsExported() && fn.Type.Results != nil &&
				stream.MatchString(types.ExprString(fn.Type.Results.List[0].Type)) {
				names = append(names, prefix+fn.Name.Name)
			}
		}
	}
	return names
}
