package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/sink"
)

// A Consumer runs a handler on the records of its share of a consumer group's
// partitions. Its methods are safe from any goroutine.
type Consumer[E any] struct {
	cfg         Config[E]
	member      *member
	pipeline    *handler.Pipeline[*event[E]]
	decoders    scheduler.Scheduler
	deadLetters *sink.Sink[deadLetter] // has no limit of its own, as the member has
	decoding    decoding
}

// NewConsumer joins the group and starts handling, until [Consumer.Shutdown] or a
// failure: see [Consumer.Done]. ctx bounds the wait for a broker to answer; after
// that only its values are used. The error names every mistake in cfg.
func NewConsumer[E any](ctx context.Context, cfg Config[E]) (*Consumer[E], error) {
	cfg.Handler.Disabling = cmp.Or(cfg.Handler.Disabling, handler.NewDisablingService())
	cfg.Source.Logger = cmp.Or(cfg.Source.Logger, cfg.Handler.Logger)
	c := &Consumer[E]{
		cfg:         cfg,
		decoders:    scheduler.NewParallel(),
		deadLetters: sink.NewUnicast[deadLetter](math.MaxInt),
	}
	var err error
	c.pipeline, err = handler.NewPipeline(c.handlerConfig())
	if err = errors.Join(cfg.validate(), err); err != nil {
		return nil, fmt.Errorf("kafka: %w", err)
	}
	c.member = newMember(ctx, cfg.Source, role{work: c.work, suspended: c.suspended, listsDone: true, deadLetterTopic: cfg.DeadLetterTopic})
	conn, err := c.member.connect(ctx)
	if err != nil {
		return nil, err
	}
	go c.member.run(conn, c.followSwitch, c.writeDeadLetters)
	return c, nil
}

// work is one partition's pipeline. Completing the records flushes it, and ending
// ctx abandons it. It uses no terminal, as that would wait for abandoned calls.
func (c *Consumer[E]) work(ctx context.Context, p *partition) error {
	ended := make(ending[*event[E]], 1)
	flux.Pipe3(p.records.Flux(),
		operators.PublishOn[*delivery](c.decoders),
		operators.Handle(c.decode),
		c.pipeline.CreateFlux,
	).Subscribe(ctx, ended)
	return <-ended
}

// An ending is a Subscriber that takes every value, and passes on only how they ended.
type ending[T any] chan error

func (ending[T]) OnSubscribe(s flux.Subscription) { s.Request(flux.Unbounded) }
func (ending[T]) OnNext(T)                        {}
func (e ending[T]) OnError(err error)             { e <- err }
func (e ending[T]) OnComplete()                   { e <- nil }

func (c *Consumer[E]) suspended() bool {
	return !c.cfg.SkipWhileDisabled && !c.cfg.Handler.Disabling.IsEnabled(c.Name())
}

func (c *Consumer[E]) followSwitch() {
	// It ends only with the context, as the pipeline has registered the name.
	_ = c.cfg.Handler.Disabling.Watch(c.Name()).ForEach(c.member.fetching, func(bool) error {
		signal(c.member.mayAdmit)
		return nil
	})
}

// Shutdown stops fetching, ends every quiet period at once, waits for all outcomes
// and dead letters, commits, and leaves the group. It returns [Consumer.Err].
//
// If ctx ends first, it abandons what is unfinished, takes a few more seconds at most
// to commit the rest and leave, and returns the error of ctx too. It does not wait
// for an abandoned call to return. Handle and hooks must not wait for Shutdown.
func (c *Consumer[E]) Shutdown(ctx context.Context) error { return c.member.shutdown(ctx) }

// Done is closed once the consumer has stopped and left its group, whether by
// Shutdown or because it failed.
func (c *Consumer[E]) Done() <-chan struct{} { return c.member.running.Done() }

// Err is why the consumer failed, or nil if it has not: a record under [Stop], a
// refused dead letter, an error that the client cannot get over, or the last commit.
func (c *Consumer[E]) Err() error { return c.member.cause() }

// Name is the Name of the handler.
func (c *Consumer[E]) Name() string { return c.pipeline.Name() }

// Observe is [handler.Pipeline.Observe].
func (c *Consumer[E]) Observe(fn func(handler.Attempt)) (stop func()) { return c.pipeline.Observe(fn) }
