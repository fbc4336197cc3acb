package sluice_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	module      = "github.com/sluice/sluice/"
	clockModule = "github.com/benbjohnson/clock"
)

// layers lists the library's packages from the bottom up. A package imports only
// from the layers below its own.
var layers = [][]string{
	{"internal/check", "internal/queue"},
	{"internal/env"},
	{"scheduler"},
	{"internal/stream", "scheduler/inject"},
	{"flux"},
	{"operators", "sink", "virtualtime"},
	{"flux/rxbridge", "handler/internal/clock", "handler/internal/container"},
	{"handler/internal/ledger"},
	{"handler/internal/gate", "handler/internal/journal", "handler/internal/ready"},
	{"handler/internal/keys"},
	{"handler"},
	{"handler/admin/health"},
	{"handler/admin", "handler/config", "handler/kafka", "handler/metrics"},
}

func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, pkg) })
}

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...).Output()
	require.NoError(t, err)
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func TestImportsRunOneWay(t *testing.T) {
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		paths := strings.Fields(line)
		pkg, below := strings.CutPrefix(paths[0], module)
		if !below || strings.HasPrefix(pkg, "examples/") || pkg == "internal/contract" {
			continue
		}
		require.NotEqual(t, -1, layerOf(pkg), "%s has no layer", pkg)
		for _, path := range paths[1:] {
			if imported, ours := strings.CutPrefix(path, module); ours {
				assert.Contains(t, slices.Concat(layers[:layerOf(pkg)]...), imported, "%s must not import it", pkg)
				assert.False(t, (pkg == "handler" || strings.HasPrefix(pkg, "handler/internal/")) && strings.HasPrefix(imported, "internal/"),
					"handler shows that users could have written it, so it must not import %s", imported)
			}
		}
	}
}

func TestTheMainPackagesNeedOnlyTheClock(t *testing.T) {
	modules := goList(t, "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}",
		"./scheduler", "./flux", "./operators", "./sink", "./virtualtime", "./handler")
	assert.Equal(t, []string{clockModule}, modules)
}

func TestTheModuleCanBeInstalled(t *testing.T) {
	assert.NotContains(t, read(t, "go.mod"), "replace", "a replace directive stops go install and go run")
}
