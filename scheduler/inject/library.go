package inject

import (
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
)

// modules are the paths of the modules that the program's author is working on.
type modules []string

func ownModules() modules {
	var own modules
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Path != "" {
		own = append(own, build.Main.Path)
		for _, dep := range build.Deps {
			if dep.Version == "(devel)" { // It is in the workspace.
				own = append(own, dep.Path)
			}
		}
	}
	return own
}

func (m modules) contain(pkg string) bool {
	if pkg == "" || pkg == "main" {
		return true
	}
	if len(m) == 0 { // The program was built without modules, so we can recognise only the standard library.
		host, _, _ := strings.Cut(pkg, "/")
		return strings.Contains(host, ".")
	}
	pkg = strings.TrimSuffix(pkg, "_test") + "/"
	return slices.ContainsFunc(m, func(module string) bool { return strings.HasPrefix(pkg, module+"/") })
}

// isGuarded reports whether a struct is built to be changed by several goroutines.
func isGuarded(t reflect.Type) bool {
	if pkg := t.PkgPath(); pkg == "sync" || pkg == "sync/atomic" {
		return true
	}
	for f := range t.Fields() {
		switch f.Type {
		case reflect.TypeFor[sync.Mutex](), reflect.TypeFor[*sync.Mutex](),
			reflect.TypeFor[sync.RWMutex](), reflect.TypeFor[*sync.RWMutex]():
			return true
		}
	}
	return false
}
