package handler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// ErrNoHandler means that no handler is registered for a published event.
var ErrNoHandler = errors.New("handler: none is registered for the event")

// A Publisher hands each event to the handlers that are registered for it, as
// Spring's ApplicationEventPublisher does. The zero value is ready to use, and its
// methods are safe from any goroutine.
type Publisher struct {
	mu        sync.RWMutex
	listeners []listener // only appended to, so a copy can be read without the lock
	closed    bool
}

// A listener is a handler of any type of event.
type listener struct {
	*run
	offer func(ctx context.Context, event any, canWait bool) (wanted bool, err error)
}

// NewPublisher returns a Publisher that has no handler yet.
func NewPublisher() *Publisher { return &Publisher{} }

// Register has p give h every event of type E or, if E is an interface, every event
// that implements it. A type and a pointer to it are different types. Registering h
// again changes nothing. Once p has been shut down the error matches [ErrClosed],
// and h is left running.
func Register[E any](p *Publisher, h *DebouncingParallelHandler[E]) error {
	if h == nil {
		return errors.New("handler.Register: the handler must not be nil")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return fmt.Errorf("registering handler %q: %w", h.Name(), ErrClosed)
	}
	if !slices.ContainsFunc(p.listeners, func(l listener) bool { return l.run == h.run }) {
		p.listeners = append(p.listeners, listener{h.run, h.offer})
	}
	return nil
}

// Publish gives event to each handler that is registered for its dynamic type, in
// the order of registration. It uses [DebouncingParallelHandler.TryEmit], so it
// never waits for room and can be called from Handle or a hook.
//
// A refusal does not keep the event from the other handlers. The error names each
// handler that refused, and matches its reason, such as [ErrFull] or [ErrClosed];
// publishing again repeats the event for those that accepted it. If no handler is
// registered for the event, the error matches [ErrNoHandler].
func (p *Publisher) Publish(event any) error { return p.publish(context.Background(), event, false) }

// PublishContext is [Publisher.Publish] with [DebouncingParallelHandler.Emit] in place of
// TryEmit. It waits for room in each handler in turn, so it must not be called from Handle
// or a hook, and it gives each handler ctx for its Config.Context. Once ctx has ended,
// the handlers that have room still get the event, and the error names the others.
func (p *Publisher) PublishContext(ctx context.Context, event any) error {
	return p.publish(ctx, event, true)
}

func (p *Publisher) publish(ctx context.Context, event any, canWait bool) error {
	p.mu.RLock()
	listeners := p.listeners
	p.mu.RUnlock()
	var refusals []error
	reached := false
	for _, l := range listeners {
		wanted, err := l.offer(ctx, event, canWait)
		reached = reached || wanted
		if err != nil {
			refusals = append(refusals, fmt.Errorf("publishing %T to %q: %w", event, l.name, err))
		}
	}
	if !reached {
		return fmt.Errorf("publishing %T: %w", event, ErrNoHandler)
	}
	return errors.Join(refusals...)
}

// Shutdown is [DebouncingParallelHandler.Shutdown] for all the handlers together. They
// drain side by side, so each has until ctx ends. The error names those that lost events.
//
// So that one handler can publish to another as they drain, they go on accepting for as
// many rounds as there are handlers. A round ends when all that was accepted before it has
// been reported, so steady traffic cannot keep Shutdown from returning.
func (p *Publisher) Shutdown(ctx context.Context) error {
	p.mu.Lock()
	p.closed = true
	listeners := p.listeners
	p.mu.Unlock()
	for range listeners {
		if !playRound(ctx, listeners) {
			break
		}
	}
	for _, l := range listeners {
		l.beginShutdown()
	}
	var errs []error
	for _, l := range listeners {
		if err := l.shutDown(ctx); err != nil {
			errs = append(errs, fmt.Errorf("shutting down handler %q: %w", l.name, err))
		}
	}
	return errors.Join(errs...)
}

// playRound reports whether the round ended before ctx did.
func playRound(ctx context.Context, listeners []listener) bool {
	ends := make([]<-chan struct{}, len(listeners))
	for i, l := range listeners {
		ends[i] = l.beginRound()
	}
	for i, l := range listeners {
		if l.await(ctx, ends[i]) != nil {
			return false
		}
	}
	return true
}

func (h *DebouncingParallelHandler[E]) offer(ctx context.Context, event any, canWait bool) (wanted bool, err error) {
	if e, ok := event.(E); ok {
		return true, h.emit(ctx, e, canWait)
	}
	return false, nil
}
