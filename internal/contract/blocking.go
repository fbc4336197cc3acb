package contract

import (
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/env"
)

// Every row has these two functions of the user's, besides those that it marks.
const (
	subscriberFunction = "OnNext"
	discardFunction    = "the discard hook"
)

// misbehaving returns the rules in which each of the user's functions blocks, and
// those in which each calls runtime.Goexit. Only Subscribe promises anything then.
func misbehaving(t *testing.T, row Row) (rules []rule) {
	t.Helper()
	for i, course := range courses() {
		var names []string
		rule{try: func(x *trial) {
			x.intercept = func(name string) { names = append(names, name) }
			course(x)
		}}.check(t, row)
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			where := name + courseNames()[i]
			rules = append(rules,
				rule{name: "Blocks/" + where, try: func(x *trial) { functionBlocks(x, name, course) }},
				rule{name: "Goexit/" + where, try: func(x *trial) { functionExits(x, name, course) }},
			)
		}
	}
	return rules
}

// onFirstCall makes the function of that name call act, the first time that it runs.
func (x *trial) onFirstCall(name string, act func()) (happened func() bool) {
	done := false
	x.intercept = func(called string) {
		if called == name && !done {
			done = true
			x.mu.Unlock()
			defer x.mu.Lock()
			act()
		}
	}
	return func() bool {
		x.mu.Lock()
		defer x.mu.Unlock()
		return done
	}
}

// functionBlocks keeps a function from returning until another goroutine has seen a
// timer of the pipeline fire, and a cancel reach the inputs.
func functionBlocks(x *trial, name string, course func(*trial) *probe) {
	if !x.guarded {
		return
	}
	x.onFirstCall(name, func() {
		checked := make(chan struct{})
		go func() {
			defer close(checked)
			x.checkTimer(name)
			x.checkCancel(name)
		}()
		select {
		case <-checked:
		case <-time.After(patience * Tick):
			x.fault("a cancel waited for %s, which was blocked", name)
		}
	})
	course(x)
	x.wait(2 * patience)
}

// patience is how many ticks a function stays blocked at most.
const patience = 20

type signal chan struct{}

func (s signal) Run() { close(s) }

func (x *trial) checkTimer(name string) {
	pipeline, _ := x.subscription()
	if pipeline == nil {
		return
	}
	fired := make(signal)
	pipeline.After(&env.Timer{Task: fired}, Tick)
	select {
	case <-fired:
	case <-time.After(Tick + 3*time.Millisecond):
		x.fault("a timer waited for %s, which was blocked", name)
	}
}

func (x *trial) checkCancel(name string) {
	_, p := x.subscription()
	if p == nil || p.record().cancelled || p.record().ended {
		return // The function that is blocked may be part of that cancel or ending.
	}
	p.cancel()
	time.Sleep(Tick)
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, f := range x.feeds {
		if !f.cancelled && !f.ended && !f.hot && name != discardFunction {
			x.faults = append(x.faults, "an input was not cancelled while "+name+" was blocked")
		}
	}
}

// functionExits plays the course on a goroutine that the function is free to end.
func functionExits(x *trial, name string, course func(*trial) *probe) {
	if !x.guarded {
		return
	}
	over := false
	exited := x.onFirstCall(name, func() {
		if _, p := x.subscription(); p != nil {
			over = p.record().cancelled || p.record().ended
		}
		runtime.Goexit()
	})
	var player sync.WaitGroup
	player.Go(func() { course(x) })
	player.Wait()
	x.settle()
	if _, p := x.subscription(); exited() && p != nil {
		if x.mayLose = inHand; name == discardFunction {
			x.mayLose = math.MaxInt // The hook has abandoned the rest of its own reports.
		}
		seen := p.record()
		x.True(over || seen.cancelled || seen.ended, "there was no ending")
		if !over && !seen.cancelled && name != discardFunction { // A discard may follow the ending.
			x.True(seen.err != nil && strings.Contains(seen.err.Error(), "Goexit"), "the ending was %v", seen.err)
		}
	}
	var quitter sync.WaitGroup
	quitter.Go(x.quit)
	quitter.Wait()
	x.mu.Lock()
	defer x.mu.Unlock()
	x.intercept = nil
}

// inHand is how many values a function that calls Goexit may take with it.
const inHand = 3
