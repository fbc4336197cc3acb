package stream

import "github.com/sluice/sluice/internal/env"

// Chain is the base of a stage that plays one source after another to the same
// subscriber. The stage embeds it, and overrides OnError or OnComplete to call Play.
type Chain[T any] struct {
	Arbiter

	Env  *env.Env
	Down Subscriber[T]

	place   *env.Scope // of the current source, unless that is a list
	stage   Subscriber[T]
	next    Flux[T]
	ready   bool // next may be subscribed
	playing bool
	begun   bool
}

// Start subscribes down. Sources are subscribed with e.
func (c *Chain[T]) Start(e *env.Env, down Subscriber[T]) {
	c.Env, c.Down = e, down
	down.OnSubscribe(&c.Arbiter)
}

// Play subscribes stage, which embeds c, to source, once the work of the last source has ended.
func (c *Chain[T]) Play(source Flux[T], stage Subscriber[T]) {
	if c.next, c.stage = source, stage; c.place.Close() {
		c.Run()
	}
}

// Run subscribes the next source. If the last one ended while it was still being
// subscribed, that call loops and this one returns, so a million sources that end at once
// need no more stack than one.
func (c *Chain[T]) Run() {
	c.Lock()
	if c.ready = true; c.playing {
		c.Unlock()
		return
	}
	c.playing = true
	// The first source is subscribed even after a cancel, so that its hooks see that cancel.
	for c.ready && (!c.Cancelled || !c.begun) {
		source, e := c.next, c.Env
		c.next, c.ready, c.begun, c.place = Flux[T]{}, false, true, nil
		if !source.IsList() {
			c.place = e.NewScope(c).Catching()
			e = &c.place.Env
		}
		c.Unlock()
		source.Attach(e, c.stage)
		c.Lock()
	}
	c.playing = false
	c.Unlock()
}

// Catch is called by a stage that recovers from err, the error of the current source. It
// returns the Env of that source, or nil if the stage has been cancelled and err is dropped.
func (c *Chain[T]) Catch(err error) *env.Env {
	e := c.Env
	if c.place != nil {
		e = &c.place.Env
		e.Fail(err)
	}
	if c.IsCancelled() {
		e.DropError(err)
		return nil
	}
	return e
}

// OnSubscribe implements Subscriber.
func (c *Chain[T]) OnSubscribe(up Subscription) { c.Switch(up) }

// OnNext implements Subscriber.
func (c *Chain[T]) OnNext(v T) {
	c.Produced()
	c.Down.OnNext(v)
}

// OnError implements Subscriber.
func (c *Chain[T]) OnError(err error) { c.Down.OnError(err) }

// OnComplete implements Subscriber.
func (c *Chain[T]) OnComplete() { c.Down.OnComplete() }
