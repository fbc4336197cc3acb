package virtualtime

import (
	"fmt"
	"path"
	"reflect"
	goruntime "runtime"
	"slices"
	"strings"
)

// Go says which bubble a goroutine is in, and what it waits for, only in a stack trace:
//
//	goroutine 7 [chan receive (durable), synctest bubble 1]:
//	main.wait(...)
//		/src/main.go:12 +0x1d

// A goroutine is the trace of one.
type goroutine struct{ name, state, bubble, stack string }

func parseGoroutine(trace string) (g goroutine) {
	header, stack, _ := strings.Cut(trace, "\n")
	name, status, _ := strings.Cut(header, " [")
	state, _, _ := strings.Cut(status, ",")
	_, bubble, _ := strings.Cut(status, "synctest bubble ")
	if end := strings.IndexAny(bubble, " ,]"); end >= 0 {
		bubble = bubble[:end]
	}
	return goroutine{name, state, bubble, stack}
}

// currentBubble identifies the caller's bubble. It is empty outside one.
func currentBubble() string {
	var header [128]byte
	return parseGoroutine(string(header[:goruntime.Stack(header[:], false)])).bubble
}

// goroutinesIn leaves out those that only serve the bubble and its Scheduler.
func goroutinesIn(bubble string) (found []goroutine) {
	traces := make([]byte, 1<<20)
	size := goruntime.Stack(traces, true)
	for ; size == len(traces); size = goruntime.Stack(traces, true) {
		traces = make([]byte, 4*size)
	}
	for trace := range strings.SplitSeq(string(traces[:size]), "\n\n") {
		if g := parseGoroutine(trace); g.bubble == bubble && g.place() != "" {
			found = append(found, g)
		}
	}
	return found
}

// place is the innermost line of the user's on the stack. Failing that, it is the outermost
// function, unless that is part of the test's machinery.
func (g goroutine) place() (outermost string) {
	lines := strings.Split(g.stack, "\n")
	for i := 1; i < len(lines); i++ {
		position, isPosition := strings.CutPrefix(lines[i], "\t")
		position, _, _ = strings.Cut(position, " +0x")
		function := lines[i-1]
		switch {
		case strings.HasPrefix(function, "testing/synctest.T"), strings.HasPrefix(function, "testing.tRunner") && outermost == "":
			return outermost
		case !isPosition:
		case isUsers(position):
			return path.Base(position)
		case strings.Contains(function, "(") && !strings.HasPrefix(function, "created by") && !hasAnyPrefix(path.Base(function), "virtualtime.", "synctest.", "testing."):
			outermost = fmt.Sprintf("%s (%s)", path.Base(function[:strings.LastIndex(function, "(")]), path.Base(position))
		}
	}
	return outermost
}

func describeGoroutines(goroutines []goroutine) string {
	var text strings.Builder
	for _, g := range goroutines[:min(len(goroutines), shownTimers)] {
		fmt.Fprintf(&text, "\n\t%s: %s at %s", g.name, strings.TrimSuffix(g.state, " (durable)"), g.place())
	}
	if more := len(goroutines) - shownTimers; more > 0 {
		fmt.Fprintf(&text, "\n\tother goroutines: %d", more)
	}
	return text.String()
}

// isUsers reports whether a file is neither Go's nor one of the library's own.
func isUsers(file string) bool {
	sluice := path.Dir(path.Dir(fileOf(sortTimers))) + "/"
	goroot := path.Dir(path.Dir(fileOf(path.Dir))) + "/"
	if strings.Contains(file, "_test.go") || strings.HasPrefix(file, sluice+"examples/") {
		return true
	}
	if first, _, _ := strings.Cut(file, "/"); goroot == "./" && !strings.Contains(first, ".") { // It was built with -trimpath.
		return false
	}
	return !hasAnyPrefix(file, sluice, goroot)
}

func fileOf[F any](fn F) string {
	entry := reflect.ValueOf(fn).Pointer()
	file, _ := goruntime.FuncForPC(entry).FileLine(entry)
	return file
}

// onTestsGoroutine looks on the stack for a function that only the test's goroutine calls.
// Nothing else can tell: a wait is given only a context, and the test shares that with its tasks.
func onTestsGoroutine() bool {
	stack := make([]uintptr, 64)
	depth := goruntime.Callers(0, stack)
	for ; depth == len(stack); depth = goruntime.Callers(0, stack) {
		stack = make([]uintptr, 4*depth)
	}
	for _, pc := range slices.Backward(stack[:depth]) {
		name := strings.TrimPrefix(goruntime.FuncForPC(pc-1).Name(), reflect.TypeFor[goroutine]().PkgPath())
		if hasAnyPrefix(name, "testing.tRunner", ".(*Scheduler).run", ".(*Steps[") {
			return true
		}
	}
	return false
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}
