package contract

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/sluice/sluice/flux"
)

// courses between them lead a stage to call each of its functions.
func courses() []func(*trial) *probe {
	return []func(*trial) *probe{
		func(x *trial) *probe { return x.play(greedy(), x.emit, x.complete) },
		func(x *trial) *probe {
			x.eager = false // Otherwise the input's error could overtake the panic.
			return x.play(greedy(), x.emit, x.fail)
		},
		func(x *trial) *probe {
			p := x.play(&probe{}, x.emit)
			x.drain(p).cancel()
			synctest.Wait() // A cancel may start a function on another goroutine, as in Using.
			return p
		},
	}
}

func courseNames() []string { return []string{",completing", ",failing", ",cancelling"} }

// panics returns a rule for each function that the row marks with [Kit.Call], and
// one for the subscriber. The panic must escape from neither Cancel (rule 3.15) nor
// Request (3.16), and must not be lost.
func panics(t *testing.T, row Row) []rule {
	t.Helper()
	rules := []rule{{name: "Panic/OnNext", try: subscriberPanics}}
	for i, course := range courses() {
		var names []string
		rule{try: func(x *trial) {
			course(x)
			names = x.calls
		}}.check(t, row)
		for _, name := range names {
			rules = append(rules, rule{
				name: "Rule3.15,3.16/PanicIn/" + name + courseNames()[i],
				try:  func(x *trial) { functionPanics(x, name, course) },
			})
		}
	}
	return rules
}

func functionPanics(x *trial, name string, course func(*trial) *probe) {
	x.panicIn = name
	p := course(x)
	if !x.panicked {
		return
	}
	x.True(slices.ContainsFunc(append(x.logged, p.record().err), func(err error) bool { return isPanic(err, name) }),
		"the panic was neither the ending (%v) nor logged", p.record().err)
	x.straggle(nil)
	x.settle()
}

func subscriberPanics(x *trial) {
	if !x.guarded {
		return
	}
	x.panicIn = "OnNext"
	p := x.play(&probe{onSubscribe: requesting(few), onNext: func(*probe) { x.Call("OnNext") }}, x.emit, x.complete)
	x.quit()
	if seen := p.record(); seen.count > 0 {
		x.Equal(1, seen.count)
		x.True(isPanic(seen.err, "OnNext"), "the ending was %v", seen.err)
	}
}

func isPanic(err error, name string) bool {
	panicked, ok := errors.AsType[*flux.PanicError](err)
	return ok && panicked.Value == injected(name) && len(panicked.Stack) > 0
}
