package contract

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/env"
)

// Tick is the period for a row's timers. The races are staged to coincide with it.
const Tick = time.Millisecond

// A minted value is its input's number times stride, plus its position. Values
// below stride, such as a seed, are the row's own and are not followed.
const stride = 1_000_000

// A Kit gives a row its inputs, and follows every value that they emit.
type Kit struct {
	ctx     context.Context //nolint:containedctx // It lives as long as one trial.
	guarded bool            // subscribe with Subscribe, not Attach
	racing  bool
	panicIn string

	mu sync.Mutex
	// intercept, if set, is called with the lock for each call of a user's function.
	intercept  func(name string)
	slowInputs bool     // the inputs' methods count as such functions
	pipeline   *env.Env // that of the first subscription
	first      *probe   // its subscriber
	quota      int      // how many values each input may emit
	ended      bool     // each input is to end with result
	result     error    // nil for completion
	feeds      []*feed
	watched    []*probe
	quitting   bool // the subscriber has cancelled, so those of inner Fluxes do too
	fates      map[int]*fate
	calls      []string
	panicked   bool
	logged     []error
	faults     []string
	finally    []func()
}

// A fate is what became of a value. Exactly one thing should.
type fate struct {
	Delivered, Discarded int
	Used                 bool
}

// injected is what a user's function panics with.
type injected string

// Call marks a call of the user's function of that name. The suite makes each
// such function panic, block and call runtime.Goexit in turn.
func (k *Kit) Call(name string) {
	k.yield()
	k.called(name)
	k.mu.Lock()
	defer k.mu.Unlock()
	if !slices.Contains(k.calls, name) {
		k.calls = append(k.calls, name)
	}
	if name == k.panicIn {
		k.panicked = true
		panic(injected(name))
	}
}

func (k *Kit) called(name string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.intercept != nil {
		k.intercept(name)
	}
}

// subscription returns the first one, or nils while the row is still being built.
func (k *Kit) subscription() (*env.Env, *probe) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.pipeline, k.first
}

// Use notes that values have been turned into something else, so that they are
// to be neither delivered nor reported.
func (k *Kit) Use(values ...int) { k.note(values, func(f *fate) { f.Used = true }) }

// Mint returns a value to be followed, for a source that makes its own.
func (k *Kit) Mint() int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.mint(stride * stride)
}

// mint needs the lock.
func (k *Kit) mint(base int) int {
	v := base + len(k.fates)
	k.fates[v] = &fate{}
	return v
}

// Finally arranges for fn to be called before the values are counted.
func (k *Kit) Finally(fn func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.finally = append(k.finally, fn)
}

// Watch subscribes to an inner Flux, such as a group, and holds it to the rules
// too. It is cancelled along with the outer one.
func (k *Kit) Watch(inner flux.Flux[int]) {
	erase(inner).Attach(k.ctx, &probe{kit: k, onSubscribe: func(p *probe) {
		k.mu.Lock()
		k.watched = append(k.watched, p)
		quitting := k.quitting
		k.mu.Unlock()
		if p.request(flux.Unbounded); quitting {
			p.up.Cancel()
		}
	}})
}

func (k *Kit) note(values []int, change func(*fate)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, v := range values {
		if f := k.fates[v]; f != nil {
			change(f)
		}
	}
}

func (k *Kit) discarded(v any) {
	k.yield()
	k.note(contents(v), func(f *fate) { f.Discarded++ })
	k.called(discardFunction)
}

// contents lists the values in what a row emits or discards.
func contents(v any) []int {
	if one, ok := v.(int); ok {
		return []int{one}
	}
	batch, _ := v.([]int)
	return batch
}

func (k *Kit) fault(format string, args ...any) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.faults = append(k.faults, fmt.Sprintf(format, args...))
}

// yield varies the order of a race, even on a machine with one free core.
func (k *Kit) yield() {
	if k.racing && rand.IntN(2) == 0 { //nolint:gosec // It is no secret.
		runtime.Gosched()
	}
}
