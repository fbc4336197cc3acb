package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

// A recording is one line of testdata/reactor.tsv, which testdata/README.md describes.
type recording struct {
	scenario
	outcome
}

type scenario struct{ recipe, scriptA, scriptB, subscriber string }

type outcome struct{ signals, sources, discarded string }

func (r recording) String() string {
	return strings.Join([]string{r.recipe, r.scriptA, r.scriptB, r.subscriber, r.signals, r.sources, r.discarded}, "\t")
}

// matches allows more discarded values than Reactor reports, as it forgets some, but none that was delivered.
func (got outcome) matches(want outcome) bool {
	discarded, required := strings.Fields(got.discarded), strings.Fields(want.discarded)
	for _, v := range discarded {
		if !slices.Contains(required, v) && strings.Contains(got.signals+",", " next "+v+",") {
			return false
		}
	}
	isMissing := func(v string) bool { return !slices.Contains(discarded, v) }
	return got.signals == want.signals && got.sources == want.sources && !slices.ContainsFunc(required, isMissing)
}

func readRecordings(t *testing.T, path string) (recordings []recording) {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimRight(line, "\r\n"); line != "" && !strings.HasPrefix(line, "#") {
			c := strings.Split(line, "\t")
			require.Len(t, c, 7, "%s: %q", path, line)
			recordings = append(recordings, recording{scenario{c[0], c[1], c[2], c[3]}, outcome{c[4], c[5], c[6]}})
		}
	}
	return recordings
}

func TestRecipesBehaveAsReactorDoes(t *testing.T) {
	byRecipe, deliberate := map[string][]recording{}, map[scenario]outcome{}
	for _, r := range readRecordings(t, "testdata/reactor.tsv") {
		byRecipe[r.recipe] = append(byRecipe[r.recipe], r)
	}
	for _, r := range readRecordings(t, "testdata/differences.tsv") {
		deliberate[r.scenario] = r.outcome
		i := slices.IndexFunc(byRecipe[r.recipe], func(reactor recording) bool { return reactor.scenario == r.scenario })
		require.GreaterOrEqual(t, i, 0, "Reactor has no recording of %q", r.scenario)
		assert.False(t, r.matches(byRecipe[r.recipe][i].outcome), "%q is no difference", r.scenario)
	}
	require.ElementsMatch(t, slices.Collect(maps.Keys(ports)), slices.Collect(maps.Keys(byRecipe)))

	for recipe, recordings := range byRecipe {
		t.Run(recipe, func(t *testing.T) {
			for _, r := range recordings {
				want, differs := deliberate[r.scenario]
				if !differs {
					want = r.outcome
				}
				if got := r.run(t); !got.matches(want) {
					t.Errorf("expected, and then actual:\n%v\n%v", recording{r.scenario, want}, recording{r.scenario, got})
				}
			}
		})
	}
}

// A replay runs a recipe with the sources and the subscriber of one recording.
type replay struct {
	scenario
	t   *testing.T
	ctx context.Context
	vt  *virtualtime.Scheduler

	mu                          sync.Mutex
	signals, sources, discarded []string
}

func (s scenario) run(t *testing.T) outcome {
	r := &replay{scenario: s, t: t}
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		r.vt = vt
		r.ctx = flux.WithDiscard(ctx, func(v int) { r.add(&r.discarded, strconv.Itoa(v)) })
		ports[s.recipe](r)
		vt.Advance(2 * time.Second)
	})
	slices.Sort(r.sources)
	slices.Sort(r.discarded)
	return outcome{strings.Join(r.signals, ", "), strings.Join(r.sources, ", "), strings.Join(slices.Compact(r.discarded), " ")}
}

func (r *replay) add(log *[]string, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*log = append(*log, text)
}

func (r *replay) note(what string) {
	r.add(&r.signals, fmt.Sprint(r.vt.Elapsed().Milliseconds(), " ", what))
}

func (r *replay) side(what string) {
	r.add(&r.sources, fmt.Sprint(r.vt.Elapsed().Milliseconds(), " ", what))
}

// at calls fn after the given number of milliseconds, or at once for 0.
func (r *replay) at(millis string, fn func()) {
	if millis == "0" {
		fn()
	} else {
		scheduler.AfterFunc(r.ctx, time.Duration(r.number(millis))*ms, func(context.Context) { fn() })
	}
}

func (r *replay) number(text string) int {
	n, err := strconv.Atoi(text)
	assert.NoError(r.t, err)
	return n
}

func (r *replay) a() flux.Flux[int] { return r.source("a", r.scriptA, 0) }

func (r *replay) b(x int) flux.Flux[int] { return r.source("b", r.scriptB, x) }

func (r *replay) source(name, script string, x int) flux.Flux[int] {
	return flux.Create(func(ctx context.Context, out *flux.Emitter[int]) {
		for word := range strings.FieldsSeq(script) {
			at, value, isValue := strings.Cut(strings.TrimRight(word, "|#"), ":")
			r.at(at, func() {
				switch {
				case at != "0" && ctx.Err() != nil:
				case isValue:
					out.Next(r.number(value) + x)
				case strings.HasSuffix(word, "|"):
					out.Complete()
				default:
					out.Fail(errDown)
				}
			})
		}
	}).Transform(
		operators.DoOnSubscribe[int](func() { r.side(name + " subscribed") }),
		operators.DoOnCancel[int](func() { r.side(name + " cancelled") }),
	)
}

// step is a call that takes 3 ms, and is noted when it ends.
func (r *replay) step(ctx context.Context, name string) error {
	err := scheduler.Sleep(ctx, 3*ms)
	if err == nil {
		r.note(name)
	}
	return err
}

func (r *replay) begin(ctx context.Context) (string, error) { return "resource", r.step(ctx, "begin") }

func (r *replay) work(string) flux.Flux[int] { return r.a() }

func (r *replay) finish(ctx context.Context, _ string, cause error) error {
	if cause != nil {
		return r.step(ctx, "rollback")
	}
	return r.step(ctx, "commit")
}

// read emits the first n values of each window as a slice.
func (r *replay) read(windows flux.Flux[flux.Flux[int]], n int) flux.Flux[[]int] {
	return flux.Pipe(windows, operators.FlatMapSequential(func(window flux.Flux[int]) flux.Flux[[]int] {
		noted := operators.DoOnNext(func(v int) { r.note(fmt.Sprint("in window ", v)) })
		return flux.Pipe3(window, operators.Take[int](n), noted, operators.CollectList[int]())
	}))
}

// withSecondReader subscribes to shared at 13 ms as well, for two values.
func (r *replay) withSecondReader(shared flux.Flux[int]) flux.Flux[int] {
	r.at("13", func() {
		ctx, cancel := context.WithCancel(r.ctx)
		r.at("990", cancel)
		shared.Transform(
			operators.Take[int](2),
			operators.DoOnComplete[int](func() { r.side("second complete") }),
			operators.DoOnError[int](func(error) { r.side("second error") }),
		).Listen(ctx, func(v int) { r.side(fmt.Sprint("second ", v)) }, func(error) {})
	})
	return shared
}

func play[T any](r *replay, f flux.Flux[T]) { f.Subscribe(r.ctx, subscriber[T]{r}) }

type subscriber[T any] struct{ r *replay }

func (s subscriber[T]) OnSubscribe(up flux.Subscription) {
	for word := range strings.FieldsSeq(s.r.subscriber) {
		switch at, n, isRequest := strings.Cut(word, ":"); {
		case !isRequest:
			s.r.at(at, up.Cancel)
		case n == "-1":
			s.r.at(at, func() { up.Request(flux.Unbounded) })
		default:
			s.r.at(at, func() { up.Request(int64(s.r.number(n))) })
		}
	}
}

func (s subscriber[T]) OnNext(v T) { s.r.note(fmt.Sprint("next ", v)) }

func (s subscriber[T]) OnComplete() { s.r.note("complete") }

func (s subscriber[T]) OnError(err error) {
	kind := "other"
	if joined, ok := err.(interface{ Unwrap() []error }); ok && len(joined.Unwrap()) > 1 {
		kind = "several"
	} else if errors.Is(err, errDown) {
		kind = "source"
	} else if errors.Is(err, flux.ErrOverflow) {
		kind = "overflow"
	}
	s.r.note("error " + kind)
}
