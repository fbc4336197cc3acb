package handler_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

type (
	UserEvent   interface{ User() string }
	UserRenamed struct{ ID, Name string }
	UserDeleted struct{ ID string }
)

func (e UserRenamed) User() string { return e.ID }
func (e UserDeleted) User() string { return e.ID }

func ExamplePublisher() {
	virtualtime.Simulate(func(ctx context.Context, _ *virtualtime.Scheduler) {
		quiet := slog.New(slog.DiscardHandler)
		search, err := handler.New(ctx, handler.Config[UserRenamed]{
			Name:         "search",
			PartitionKey: UserRenamed.User,
			Handle:       func(_ context.Context, e UserRenamed) error { fmt.Println("index", e.Name); return nil },
			Logger:       quiet,
		})
		if err != nil {
			log.Fatal(err)
		}
		cache, err := handler.New(ctx, handler.Config[UserEvent]{
			Name:         "cache",
			PartitionKey: UserEvent.User,
			Handle:       func(_ context.Context, e UserEvent) error { fmt.Println("evict", e.User()); return nil },
			Logger:       quiet,
		})
		if err != nil {
			log.Fatal(err)
		}

		publisher := handler.NewPublisher()
		if err := handler.Register(publisher, search); err != nil { // for UserRenamed
			log.Fatal(err)
		}
		if err := handler.Register(publisher, cache); err != nil { // for the interface UserEvent
			log.Fatal(err)
		}
		fmt.Println(publisher.Publish(UserRenamed{ID: "u1", Name: "Ada"})) // reaches both
		fmt.Println(publisher.Publish(UserDeleted{ID: "u2"}))              // reaches cache
		fmt.Println(publisher.Publish("neither"))
		fmt.Println(publisher.Shutdown(ctx))
	})
	// Unordered output:
	// <nil>
	// <nil>
	// publishing string: handler: none is registered for the event
	// index Ada
	// evict u1
	// evict u2
	// <nil>
}

// pubProbe is a registered handler with the outcomes that it has reported.
type pubProbe[E any] struct {
	*handler.DebouncingParallelHandler[E]
	results []handler.Result[E]
}

func pubConfig[E any](name string) handler.Config[E] {
	return handler.Config[E]{
		Name:         name,
		PartitionKey: func(e E) string { return fmt.Sprintf("%#v", e) },
		Handle:       func(context.Context, E) error { return nil },
		Properties:   handler.DefaultProperties(),
		Logger:       slog.New(slog.DiscardHandler),
	}
}

func pubRegister[E any](ctx context.Context, t *testing.T, p *handler.Publisher, cfg handler.Config[E]) *pubProbe[E] {
	t.Helper()
	probe := &pubProbe[E]{}
	if cfg.OnOutcome == nil {
		cfg.OnOutcome = func(_ context.Context, r handler.Result[E]) { probe.results = append(probe.results, r) }
	}
	var err error
	probe.DebouncingParallelHandler, err = handler.New(ctx, cfg)
	require.NoError(t, err)
	require.NoError(t, handler.Register(p, probe.DebouncingParallelHandler))
	return probe
}

func (p *pubProbe[E]) events(outcome handler.Outcome) (events []E) {
	for _, r := range p.results {
		if r.Outcome == outcome {
			events = append(events, r.Event)
		}
	}
	return events
}

func pubTaking(name string, d time.Duration) handler.Config[int] {
	cfg := pubConfig[int](name)
	cfg.Handle = func(ctx context.Context, _ int) error { return scheduler.Sleep(ctx, d) }
	return cfg
}

func TestPublisherRoutesByTypeAndInterface(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, _ *virtualtime.Scheduler) {
		var p handler.Publisher
		values := pubRegister(ctx, t, &p, pubConfig[UserRenamed]("values"))
		twin := pubRegister(ctx, t, &p, pubConfig[UserRenamed]("values"))
		pointers := pubRegister(ctx, t, &p, pubConfig[*UserRenamed]("pointers"))
		users := pubRegister(ctx, t, &p, pubConfig[UserEvent]("users"))
		all := pubRegister(ctx, t, &p, pubConfig[any]("all"))
		require.NoError(t, handler.Register(&p, values.DebouncingParallelHandler), "a second time")

		renamed, pointer, deleted := UserRenamed{ID: "a"}, &UserRenamed{ID: "b"}, UserDeleted{ID: "c"}
		for _, e := range []any{UserEvent(renamed), pointer, deleted, 7} {
			require.NoError(t, p.Publish(e))
		}
		require.NoError(t, p.Shutdown(ctx))

		assert.Equal(t, []UserRenamed{renamed}, values.events(handler.Handled))
		assert.EqualValues(t, 1, values.Stats().Accepted)
		assert.Equal(t, []UserRenamed{renamed}, twin.events(handler.Handled))
		assert.Equal(t, []*UserRenamed{pointer}, pointers.events(handler.Handled))
		assert.ElementsMatch(t, []UserEvent{renamed, pointer, deleted}, users.events(handler.Handled))
		assert.ElementsMatch(t, []any{renamed, pointer, deleted, 7}, all.events(handler.Handled))
	})
}

func TestPublisherReportsAnEventThatReachesNobody(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, _ *virtualtime.Scheduler) {
		p := handler.NewPublisher()
		pubRegister(ctx, t, p, pubConfig[UserRenamed]("values"))
		err := p.Publish(&UserRenamed{})
		assert.ErrorIs(t, err, handler.ErrNoHandler)
		assert.ErrorContains(t, err, "*handler_test.UserRenamed")
		assert.ErrorIs(t, p.Publish(nil), handler.ErrNoHandler)
		require.NoError(t, p.Shutdown(ctx))
	})
}

func TestPublisherNamesEachRefusalAndReachesTheOthers(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		p := handler.NewPublisher()
		small, broken := pubConfig[int]("small"), pubConfig[int]("broken")
		small.Properties.MaxPending, small.Properties.BufferSize = 1, 1
		broken.PartitionKey = func(int) string { panic("no key") }
		full := pubRegister(ctx, t, p, small)
		pubRegister(ctx, t, p, broken)
		roomy := pubRegister(ctx, t, p, pubConfig[int]("roomy"))
		for i := 1; full.TryEmit(i) == nil; i++ {
			require.Less(t, i, 10)
		}

		err := p.Publish(0)
		assert.Zero(t, vt.Elapsed(), "Publish waited")
		assert.ErrorIs(t, err, handler.ErrFull)
		assert.ErrorAs(t, err, new(*flux.PanicError))
		lines := strings.Split(err.Error(), "\n")
		assert.Equal(t, `publishing int to "small": handler: buffer is full`, lines[0])
		assert.Contains(t, lines[1], `publishing int to "broken"`)
		assert.NotContains(t, err.Error(), "roomy")
		require.NoError(t, p.Shutdown(ctx))
		assert.Equal(t, []int{0}, roomy.events(handler.Handled))
	})
}

func TestPublisherDrainsItsHandlersSideBySide(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		p := handler.NewPublisher()
		pubRegister(ctx, t, p, pubTaking("first", time.Second))
		limited := pubTaking("second", time.Second)
		limited.Properties.MaxPending = 1
		second := pubRegister(ctx, t, p, limited)
		for i := range 5 {
			require.NoError(t, p.Publish(i))
		}
		require.NoError(t, p.Shutdown(context.Background()), "a plain context drives the handlers' clock")
		assert.Equal(t, time.Second, vt.Elapsed())
		assert.Len(t, second.events(handler.Handled), 5)
	})
}

func TestPublisherGivesEveryHandlerTheWholeDeadline(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		p := handler.NewPublisher()
		slow := pubRegister(ctx, t, p, pubTaking("slow", time.Hour))
		quick := pubRegister(ctx, t, p, pubTaking("quick", 900*time.Millisecond))
		slower := pubRegister(ctx, t, p, pubTaking("slower", 2*time.Hour))
		require.NoError(t, p.Publish(1))
		limited, cancel := context.WithCancel(ctx)
		scheduler.AfterFunc(ctx, time.Second, func(context.Context) { cancel() })

		const lost = "handler: events were lost: 0 failed, 0 skipped, 0 abandoned, 1 still in a call: context canceled"
		err := p.Shutdown(limited)
		assert.ErrorIs(t, err, context.Canceled)
		assert.EqualError(t, err, `shutting down handler "slow": `+lost+"\n"+`shutting down handler "slower": `+lost)
		require.ErrorIs(t, p.Shutdown(ctx), handler.ErrLost, "a second call waits for the cancelled calls")
		assert.Equal(t, time.Second, vt.Elapsed())
		assert.Equal(t, []int{1}, quick.events(handler.Handled))
		assert.Equal(t, []int{1}, slow.events(handler.Abandoned))
		assert.Equal(t, []int{1}, slower.events(handler.Abandoned))
	})
}

func TestPublisherAfterShutdown(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, _ *virtualtime.Scheduler) {
		p := handler.NewPublisher()
		early := pubRegister(ctx, t, p, pubConfig[int]("early"))
		assert.ErrorContains(t, handler.Register[int](p, nil), "must not be nil")
		require.NoError(t, p.Shutdown(ctx))
		assert.ErrorIs(t, p.Publish(1), handler.ErrClosed)
		assert.EqualValues(t, 1, early.Stats().Refused)

		late, err := handler.New(ctx, pubConfig[int]("late"))
		require.NoError(t, err)
		assert.ErrorIs(t, handler.Register(p, late), handler.ErrClosed)
		assert.NoError(t, late.TryEmit(1))
		require.NoError(t, late.Shutdown(ctx))
	})
}

func TestPublisherDrainsAChainOfHandlers(t *testing.T) {
	for _, order := range [][]string{{"a", "b", "c"}, {"c", "b", "a"}} {
		virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
			p := handler.NewPublisher()
			var reached []string
			for _, name := range order {
				cfg := pubConfig[string](name)
				cfg.Handle = func(ctx context.Context, path string) error {
					if !strings.HasSuffix(path, name) {
						return nil
					}
					if err := scheduler.Sleep(ctx, time.Second); err != nil || name == "c" {
						reached = append(reached, path)
						return err
					}
					return p.Publish(path + string(name[0]+1))
				}
				pubRegister(ctx, t, p, cfg)
			}
			require.NoError(t, p.Publish("a"))
			require.NoError(t, p.Shutdown(ctx))
			assert.Equal(t, []string{"abc"}, reached)
			assert.Equal(t, 3*time.Second, vt.Elapsed(), "no quiet period is waited for")
		})
	}
}

func TestSteadyTrafficCannotKeepAPublisherFromShuttingDown(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		p := handler.NewPublisher()
		first := pubRegister(ctx, t, p, pubTaking("first", time.Second))
		pubRegister(ctx, t, p, pubTaking("second", time.Second))
		var refusal error
		require.NoError(t, vt.Schedule(ctx, func(ctx context.Context) {
			for n := 0; refusal == nil; n++ {
				refusal = errors.Join(p.Publish(n), scheduler.Sleep(ctx, 110*ms))
			}
		}))
		vt.Advance(time.Minute)
		require.NoError(t, p.Shutdown(ctx))
		assert.Less(t, vt.Elapsed(), time.Minute+5*time.Second)
		vt.Advance(time.Second)
		assert.ErrorIs(t, refusal, handler.ErrClosed)
		assert.Equal(t, first.Stats().Accepted, first.Stats().Handled)
	})
}

func TestPublisherCountsLossesFromItsFirstRound(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		p, cfg := handler.NewPublisher(), pubConfig[int]("failing")
		cfg.Handle = func(context.Context, int) error { return errBoom }
		failing := pubRegister(ctx, t, p, cfg)
		pubRegister(ctx, t, p, pubConfig[int]("healthy"))
		require.NoError(t, p.Publish(1))
		vt.Advance(20 * time.Second)
		assert.EqualError(t, p.Shutdown(ctx),
			`shutting down handler "failing": handler: events were lost: 1 failed, 0 skipped, 0 abandoned, 0 still in a call`)
		assert.Equal(t, 5, failing.results[0].Attempts, "one last attempt, however many rounds")
	})
}

func TestPublisherLosesNothingToARacingShutdown(t *testing.T) {
	const publishers, each = 4, 50
	for range 20 {
		p := handler.NewPublisher()
		var outcomes, accepted atomic.Int64
		cfg := pubConfig[int]("counted")
		cfg.OnOutcome = func(context.Context, handler.Result[int]) { outcomes.Add(1) }
		counted := pubRegister(t.Context(), t, p, cfg)
		var wg sync.WaitGroup
		for range publishers {
			wg.Go(func() {
				for i := range each {
					if err := p.Publish(i); err == nil {
						accepted.Add(1)
					} else {
						assert.ErrorIs(t, err, handler.ErrClosed)
					}
				}
			})
		}
		pubRegister(t.Context(), t, p, pubConfig[string]("latecomer"))
		require.NoError(t, p.Shutdown(t.Context()))
		reported := outcomes.Load()
		wg.Wait()
		require.Equal(t, accepted.Load(), reported, "outcomes by the time that Shutdown returned")
		require.EqualValues(t, publishers*each, accepted.Load()+counted.Stats().Refused)
	}
}
