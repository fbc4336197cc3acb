package virtualtime

import (
	"path"
	"reflect"
	goruntime "runtime"
	"slices"
	"strings"
)

// A caller is a kind of goroutine. It never says which task is running, as a task may
// have other goroutines work for it.
type caller int

const (
	usersGoroutine caller = iota
	testsGoroutine
	sluicesGoroutine
)

// currentCaller tells the kind of the calling goroutine from the outermost function on
// its stack that it knows. Nothing else can: a wait is given only a context, and the
// test shares that with its tasks.
func currentCaller() caller {
	stack := make([]uintptr, 64)
	depth := goruntime.Callers(0, stack)
	for ; depth == len(stack); depth = goruntime.Callers(0, stack) {
		stack = make([]uintptr, 4*depth)
	}
	stack = stack[:depth-1] // The last is runtime.goexit.
	module := path.Dir(reflect.TypeFor[caller]().PkgPath()) + "/"
	for i, pc := range slices.Backward(stack) {
		name := strings.TrimPrefix(goruntime.FuncForPC(pc-1).Name(), module)
		switch {
		case hasAnyPrefix(name, "testing.", "runtime.main", "virtualtime.(*Scheduler).run", "virtualtime.(*Steps["):
			return testsGoroutine
		case i == len(stack)-1 && hasAnyPrefix(name, "virtualtime.", "flux.", "internal/env.", "internal/stream."):
			return sluicesGoroutine
		}
	}
	return usersGoroutine
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}
