package stream

import "github.com/sluice/sluice/internal/env"

// Chain is the base of a stage that plays one source after another to the same
// subscriber. The stage embeds it, and overrides OnError or OnComplete to call Play.
type Chain[T any] struct {
	Arbiter

	Env  *env.Env
	Down Subscriber[T]

	next    Source[T]
	playing bool
	begun   bool
}

// Start subscribes down. Sources are subscribed with e.
func (c *Chain[T]) Start(e *env.Env, down Subscriber[T]) {
	c.Env, c.Down = e, down
	down.OnSubscribe(&c.Arbiter)
}

// Play subscribes stage, which embeds c, to source. If the last source ended
// while it was still being subscribed, that call loops and this one returns, so
// a million sources that end at once need no more stack than one.
func (c *Chain[T]) Play(source Source[T], stage Subscriber[T]) {
	c.Lock()
	c.next = source
	if c.playing {
		c.Unlock()
		return
	}
	c.playing = true
	// The first source is subscribed even after a cancel, so that its hooks see that cancel.
	for c.next != nil && (!c.Cancelled || !c.begun) {
		source, c.next, c.begun = c.next, nil, true
		c.Unlock()
		source.Attach(c.Env, stage)
		c.Lock()
	}
	c.playing = false
	c.Unlock()
}

// PlayLast is Play for a stage that changes its source only once. It need not wait
// for the first subscription to return, which a blocked source could put off for ever.
func (c *Chain[T]) PlayLast(source Source[T], stage Subscriber[T]) {
	c.Lock()
	cancelled := c.Cancelled
	c.Unlock()
	if !cancelled {
		source.Attach(c.Env, stage)
	}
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
