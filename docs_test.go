package sluice_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return strings.ReplaceAll(string(content), "\r\n", "\n")
}

func filesEndingIn(t *testing.T, suffix string) (paths []string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		if strings.HasSuffix(path, suffix) {
			paths = append(paths, path)
		}
		return err
	}))
	require.NotEmpty(t, paths)
	return paths
}

// words removes the differences of layout between an excerpt and its source.
func words(code string) string { return strings.Join(strings.Fields(code), " ") }

var (
	goBlock  = regexp.MustCompile("(?s)```go\n(.*?)```")
	anyCode  = regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
	link     = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.*)$`)
	unlinked = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestEveryGoBlockComesFromCodeThatIsTested(t *testing.T) {
	var tested []string
	for _, path := range filesEndingIn(t, ".go") {
		if tests, _ := filepath.Glob(filepath.Join(filepath.Dir(path), "*_test.go")); len(tests) > 0 {
			tested = append(tested, words(read(t, path)))
		}
	}
	for _, page := range filesEndingIn(t, ".md") {
		for _, block := range goBlock.FindAllStringSubmatch(read(t, page), -1) {
			excerpt := words(block[1])
			assert.True(t, slices.ContainsFunc(tested, func(code string) bool { return strings.Contains(code, excerpt) }),
				"%s has a block that is in no tested Go file:\n%s", page, block[1])
		}
	}
}

func TestTheHandlersDocumentationShowsItsPipeline(t *testing.T) {
	var shown strings.Builder
	for line := range strings.Lines(read(t, "handler/doc.go")) {
		if code, indented := strings.CutPrefix(line, "//\t"); indented {
			shown.WriteString(code)
		}
	}
	require.Contains(t, shown.String(), "flux.Pipe")
	assert.Contains(t, words(read(t, "handler/flow.go")), words(shown.String()))
}

func TestEveryLinkResolves(t *testing.T) {
	for _, page := range filesEndingIn(t, ".md") {
		for _, match := range link.FindAllStringSubmatch(anyCode.ReplaceAllString(read(t, page), ""), -1) {
			if strings.Contains(match[1], "://") {
				continue // Tests do not use the network.
			}
			file, anchor, _ := strings.Cut(match[1], "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); assert.NoError(t, err, "%s links to %s", page, match[1]) && anchor != "" {
				assert.Contains(t, anchors(read(t, target)), anchor, "%s links to %s", page, match[1])
			}
		}
	}
}

func anchors(page string) (found []string) {
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		found = append(found, strings.ReplaceAll(unlinked.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return found
}

// exported returns the names of a package, such as "flux.Just" and "flux.Flux.All",
// and whether each is a function.
func exported(t *testing.T, dir string) map[string]bool {
	t.Helper()
	names := map[string]bool{}
	add := func(isFunc bool, path ...string) {
		if !slices.ContainsFunc(path, func(name string) bool { return !ast.IsExported(name) }) {
			names[filepath.Base(dir)+"."+strings.Join(path, ".")] = isFunc
		}
	}
	paths, err := filepath.Glob(dir + "/*.go")
	require.NoError(t, err)
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		ast.Inspect(file, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.FuncDecl:
				if node.Recv == nil {
					add(true, node.Name.Name)
				} else {
					add(false, firstName(node.Recv.List[0].Type), node.Name.Name)
				}
				return false
			case *ast.ValueSpec:
				for _, name := range node.Names {
					add(false, name.Name)
				}
			case *ast.TypeSpec:
				add(false, node.Name.Name)
				for member := range ast.Preorder(node.Type) {
					if field, ok := member.(*ast.Field); ok {
						for _, name := range field.Names {
							add(false, node.Name.Name, name.Name)
						}
					}
				}
			}
			return true
		})
	}
	return names
}

func firstName(expr ast.Expr) string {
	for node := range ast.Preorder(expr) {
		if name, ok := node.(*ast.Ident); ok {
			return name.Name
		}
	}
	return ""
}

func TestThePortingTablesHaveEveryOperatorAndOnlyRealNames(t *testing.T) {
	var guide string
	for _, page := range []string{"porting", "reference/reactor", "reference/kotlin-handler", "reference/rxgo"} {
		guide += read(t, "docs/"+page+".md")
	}
	for _, dir := range slices.Concat(layers...) {
		if strings.HasPrefix(dir, "internal/") {
			continue
		}
		names := exported(t, dir)
		mentioned := regexp.MustCompile(`\b`+filepath.Base(dir)+`(\.[A-Z]\w*)+`).FindAllString(guide, -1)
		for _, name := range mentioned {
			_, exists := names[name]
			assert.True(t, exists, "the porting guide or one of its tables names %s, which does not exist", name)
		}
		for name, isFunc := range names {
			if isFunc && slices.Contains([]string{"flux", "operators", "sink"}, dir) && !strings.HasPrefix(name, "flux.Pipe") {
				assert.True(t, slices.Contains(mentioned, name), "docs/reference/reactor.md lacks %s", name)
			}
		}
	}
}
