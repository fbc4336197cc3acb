package contract

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/env"
)

// A Trait excuses a row from something that is expected by default.
type Trait uint

// The traits. A row without any emits its inputs' values in order, loses none,
// and ends as its inputs do.
const (
	Lossy     Trait = 1 << iota // discards values in the normal course
	Unordered                   // may reorder the values of one input
	Silent                      // emits nothing
	Recovers                    // completes when an input fails
	Early                       // may end before its inputs do
	Fails                       // may fail with an error of its own
	Endless                     // never completes
	Hot                         // a second subscriber does not get a run of its own
	Outlives                    // may keep its input after its last subscriber has left
)

// A Row is one Flux to be checked.
type Row struct {
	// Name lists the functions that the row covers, joined by "+", and may go on,
	// after a space, to say how they are used.
	Name   string
	traits Trait
	build  func(*Kit) flux.Flux[any]
}

// Source returns the row for what build makes. Values are followed if T is int or []int.
func Source[T any](name string, traits Trait, build func(*Kit) flux.Flux[T]) Row {
	return Row{name, traits, func(k *Kit) flux.Flux[any] { return erase(build(k)) }}
}

// Operator returns the row for an operator applied to [Kit.Input].
func Operator[T any](name string, traits Trait, build func(*Kit) flux.Operator[int, T]) Row {
	return Source(name, traits, func(k *Kit) flux.Flux[T] { return build(k)(k.Input()) })
}

// Plain is [Operator] for one that needs nothing from the Kit and keeps no state.
func Plain[T any](name string, traits Trait, op flux.Operator[int, T]) Row {
	return Operator(name, traits, func(*Kit) flux.Operator[int, T] { return op })
}

// Run checks every rule on every row, in subtests named row/rule. It replaces the
// default logger meanwhile, so t must not be parallel.
func Run(t *testing.T, rows []Row) {
	t.Helper()
	SetLogger(t, spyLog{slog.DiscardHandler})
	for _, row := range rows {
		t.Run(row.Name, func(t *testing.T) {
			t.Parallel()
			for _, rule := range slices.Concat(rules(), races(), endings(), panics(t, row), misbehaving(t, row)) {
				t.Run(rule.name, func(t *testing.T) { rule.check(t, row) })
			}
		})
	}
}

type rule struct {
	name   string
	rounds int // beyond the first
	try    func(*trial)
}

func (r rule) check(t *testing.T, row Row) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		for round := range 4 * (1 + r.rounds) {
			x := newTrial(t, row, round&1 != 0, round&2 != 0)
			x.racing = r.rounds > 0
			x.run(r.try)
		}
	})
}

// A trial is one run of a rule on a row.
type trial struct {
	*Kit
	*require.Assertions
	row     Row
	eager   bool // the inputs have their signals ready when they are subscribed
	runtime *spyRuntime
	stop    context.CancelCauseFunc
	subject flux.Flux[any]
	probes  []*probe
	mayLose int // how many values may be neither delivered nor reported
}

var errInput = errors.New("the input failed")

func newTrial(t *testing.T, row Row, guarded, eager bool) *trial {
	t.Helper()
	x := &trial{Kit: &Kit{guarded: guarded, fates: map[int]*fate{}}, row: row, eager: eager}
	x.Assertions = require.New(labelled{t, x})
	x.runtime = &spyRuntime{Runtime: env.RuntimeOf(t.Context())}
	ctx, stop := context.WithCancelCause(context.WithValue(context.Background(), kitKey{}, x.Kit))
	x.ctx, x.stop = flux.WithDiscard(env.WithRuntime(ctx, x.runtime), x.discarded), stop
	return x
}

// labelled says in a failure which kind of trial it was.
type labelled struct {
	*testing.T
	trial *trial
}

func (l labelled) Errorf(format string, args ...any) {
	l.Helper()
	l.T.Errorf("through Subscribe: %t; inputs ready at once: %t%s", l.trial.guarded, l.trial.eager, fmt.Sprintf(format, args...))
}

func (x *trial) is(traits Trait) bool { return x.row.traits&traits != 0 }

func (x *trial) run(try func(*trial)) {
	defer func() { // After a failure too, or what is left would hide it behind a deadlock.
		x.stop(nil)
		x.cancelOpen()
	}()
	try(x)
	x.cancelOpen()
	for _, fn := range x.finally {
		fn()
	}
	x.audit()
}

func (x *trial) cancelOpen() {
	synctest.Wait()
	for _, p := range x.probes {
		if seen := p.record(); !seen.ended && !seen.cancelled {
			p.cancel()
		}
	}
	synctest.Wait()
}

// audit holds for every trial, once each subscription has ended or been cancelled.
func (x *trial) audit() {
	x.Empty(x.faults)
	for _, task := range x.runtime.pending() {
		x.Failf("a timer is left", "of %T", task)
	}
	for i, f := range x.feeds {
		x.True(f.ended || f.cancelled || f.hot, "input %d is still subscribed", i)
	}
	for v, f := range x.fates {
		if ends := f.Delivered + f.Discarded; ends == 0 && !f.Used && x.mayLose > 0 {
			x.mayLose--
		} else if f.Used && ends != 0 || !f.Used && ends != 1 {
			x.Failf("a value was not delivered or reported exactly once", "%d: %+v", v, *f)
		}
	}
	for _, p := range x.probes {
		last := map[int]int{}
		for _, v := range p.record().values {
			if v >= stride && v <= last[v/stride] && !x.is(Unordered) {
				x.Failf("values are out of order", "%v", p.record().values)
			}
			last[v/stride] = v
		}
	}
}

// subscribe adds p to the one Flux of the trial.
func (x *trial) subscribe(p *probe) *probe {
	if x.probes == nil {
		x.subject = x.row.build(x.Kit)
	}
	p.kit, x.probes = x.Kit, append(x.probes, p)
	if x.guarded {
		flux.New(func(ctx context.Context, down flux.Subscriber[any]) {
			x.mu.Lock()
			if x.first == nil {
				x.pipeline, x.first = env.Of(ctx), p
			}
			x.mu.Unlock()
			x.subject.Attach(ctx, down)
		}).Subscribe(x.ctx, p)
	} else {
		x.subject.Attach(env.NewPipeline(x.ctx), p)
	}
	x.True(p.record().subscribed, "rule 1.9: OnSubscribe must come before subscribing returns")
	return p
}

// play subscribes p and takes the steps: beforehand if the trial is eager, and
// otherwise afterwards, with time for the effects of each.
func (x *trial) play(p *probe, steps ...func()) *probe {
	if x.eager {
		for _, step := range steps {
			step()
		}
		steps = nil
	}
	x.subscribe(p)
	for _, step := range steps {
		synctest.Wait()
		step()
		x.settle()
	}
	x.settle()
	return p
}

// few is how many values most rules use.
const few = 5

func (x *trial) emit()     { x.release(few) }
func (x *trial) complete() { x.end(nil) }
func (x *trial) fail()     { x.end(errInput) }

func (x *trial) settle() { x.wait(2 * few) }

func (x *trial) wait(ticks int) {
	time.Sleep(time.Duration(ticks) * Tick)
	synctest.Wait()
}

// expectCompletion is for a subscriber with enough demand, once the inputs have completed.
func (x *trial) expectCompletion(p *probe) {
	seen := p.record()
	x.True(seen.ended || x.is(Endless), "there was no ending")
	if !x.is(Fails) {
		x.NoError(seen.err)
	}
}

// expectValues is expectCompletion for inputs that had values.
func (x *trial) expectValues(p *probe) {
	x.expectCompletion(p)
	x.True(p.record().count > 0 || x.is(Silent|Fails), "there was no value")
	for v, f := range x.fates {
		if f.Discarded > 0 && !x.is(Lossy|Early) {
			x.Failf("a value was discarded", "%d", v)
		}
	}
}

// expectFailure is for a subscriber with enough demand, once the inputs have failed.
func (x *trial) expectFailure(p *probe) {
	seen := p.record()
	if len(x.feeds) == 0 || x.is(Recovers) || x.is(Early) && !errors.Is(seen.err, errInput) {
		x.expectCompletion(p)
		return
	}
	x.ErrorIs(seen.err, errInput)
}

// expectSilence checks that nothing reaches p during or after the steps.
func (x *trial) expectSilence(p *probe, steps ...func()) {
	synctest.Wait()
	before := p.record()
	for _, step := range steps {
		step()
	}
	x.settle()
	after := p.record()
	x.Equal(before.count, after.count, "values")
	x.Equal(before.ended, after.ended, "ending")
}
