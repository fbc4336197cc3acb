package operators

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

const (
	// maxUnsubscribedValues is how many values may wait for their groups to be subscribed.
	maxUnsubscribedValues = 1 << 16
	defaultStallLimit     = 30 * time.Second
)

// GroupBy splits the source by key, and emits a group for each key as its first
// value comes. Here the key says whether a number is odd, and each group is collected:
//
//	source: -1-2-3-4-|
//	result: ---------([13][24]|)
//
// When a group is cancelled, the next value of its key opens a fresh group. The values
// that were still in its queue move to a fresh group too. They are discarded instead if
// the cancelled group's subscriber had taken no value at all, or if GroupBy has ended. To
// free idle keys, see [WhileIdle].
//
// Demand: prefetches 256 values for all the groups together, so one group that stops
// requesting soon holds up the rest. [FlatMap] takes any number of groups. Values of
// groups that nobody has subscribed to do not count towards the 256. Once 65,536 of those
// are waiting, the source is paused.
//
// Termination: the source's ending goes to each group, in the order of their last
// values, and to the result; completion waits for the subscribed groups. If the
// source stays paused like that for the [StallLimit], or a new group finds no demand
// for as long, everything fails with flux.ErrOverflow. Cancelling the result cancels
// the source once no group has a subscriber, and fails the groups that never had one.
//
// Reactor: Flux.groupBy, which hangs in those cases and drops a cancelled group's values.
func GroupBy[T any, K comparable](key func(T) K, opts ...GroupByOption) flux.Operator[T, Grouped[K, T]] {
	check.NotNil("operators.GroupBy", "key", key != nil)
	cfg := &keyedConfig[K, T]{groupByConfig{prefetch: stream.LargePrefetch, stallLimit: defaultStallLimit}, key}
	for _, opt := range opts {
		opt.applyToGroupBy(&cfg.groupByConfig)
	}
	return lift(func(ctx context.Context, down flux.Subscriber[Grouped[K, T]]) flux.Subscriber[T] {
		p := &groupBy[K, T]{cfg: cfg, outstanding: cfg.prefetch}
		p.Init(ctx, p, down)
		return p
	})
}

type groupByConfig struct {
	prefetch   int64
	stallLimit time.Duration
}

// keyedConfig is shared by all subscriptions, of which a GroupBy inside a group has many.
type keyedConfig[K comparable, T any] struct {
	groupByConfig
	key func(T) K
}

// groupBy's queue holds the groups that are yet to be emitted. Every change is
// made under its lock and followed by reconcileAndUnlock, which works out what it calls for.
type groupBy[K comparable, T any] struct {
	stream.Outlet[Grouped[K, T]]
	cfg   *keyedConfig[K, T]
	stall *env.Timer // set while the source is held up
	// release is set while the source is kept for the groups, after a cancel.
	release func()

	groups      table[K, T] // those that are not closed
	values      uint64
	outstanding int64 // requested from the source and not yet received
	owed        int64 // places in the prefetch that are free again
	withheld    int64 // places that are free, but for a group that is opening
	allowed     int32 // values that count against the allowance, not the prefetch
	readers     int32 // subscribed groups

	announcing bool // a group is being emitted, and may be about to be subscribed
	sourceDone bool
	sourceGone bool // it has failed or been cancelled
}

func (p *groupBy[K, T]) OnSubscribe(up flux.Subscription) {
	p.Outlet.OnSubscribe(up)
	up.Request(p.cfg.prefetch)
}

// Cancel does not cancel the source yet, because the groups may still have subscribers.
func (p *groupBy[K, T]) Cancel() {
	p.Lock()
	if p.reading() && p.release == nil {
		p.release = p.Env.Keep(func(cause error) { p.fail(cause, true) })
	}
	p.Unlock()
	p.CancelKeepingUpstream()
}

// sourceEndedLocked returns what to call once the groups have been told that.
func (p *groupBy[K, T]) sourceEndedLocked() (release func()) {
	if release, p.release = p.release, nil; release == nil {
		return func() {}
	}
	return release
}

func (p *groupBy[K, T]) OnNext(v T) {
	key, err := p.keyOf(v)
	if err != nil {
		if stream.Skip(p.Env, err, v) {
			p.Up.Request(1)
		} else {
			p.fail(err, true)
		}
		return
	}
	p.Lock()
	stream.Spend(&p.outstanding)
	g := p.groups.get(key)
	if p.sourceGone || g == nil && p.Ended() {
		p.owed++
		p.reconcileAndUnlock()
		stream.Discard(p.Env, v)
		return
	}
	if g == nil {
		g = p.open(key)
	}
	p.values++
	g.lastValue = p.values
	if g.bypassed = g.TryBypass() || !g.enqueue(v); g.bypassed {
		g.bypassAndUnlock(v)
		return
	}
	if g.state == unsubscribed {
		p.allow(g, 1)
	}
	p.reconcileAndUnlock()
	g.Flush()
}

func (p *groupBy[K, T]) keyOf(v T) (key K, err error) {
	calling := true
	defer func() { // This is spelt out, as in apply.
		if calling {
			err = panicError(recover())
		}
	}()
	// Comparing also raises here the panic that an unhashable key would under the lock.
	if key = p.cfg.key(v); key != key { //nolint:gocritic // True of NaN.
		err = fmt.Errorf("operators.GroupBy: the key %v is not equal to itself", key)
	}
	calling = false
	return key, err
}

func (p *groupBy[K, T]) open(key K) *group[K, T] {
	g := &group[K, T]{parent: p, key: key}
	g.Init(p.Env, g)
	p.groups.put(g)
	p.Queue.Push(Grouped[K, T]{g})
	return g
}

// reopen gives the queue of old, which is locked and closed, to a fresh group.
func (p *groupBy[K, T]) reopen(old *group[K, T]) {
	g := p.open(old.key)
	g.Queue, g.lastValue = old.Queue.Take(), old.lastValue
	moved := int32(g.Queue.Len()) //nolint:gosec // Bounded by the allowance and the prefetch.
	g.holds.Store(moved)
	g.allowed = min(old.allowed, moved)
	old.allowed -= g.allowed
	p.allow(g, moved-g.allowed)
	if p.sourceDone {
		g.End(nil)
	}
}

// allow moves n values of g from the prefetch to the allowance.
func (p *groupBy[K, T]) allow(g *group[K, T], n int32) {
	g.allowed += n
	p.allowed += n
	p.owed += int64(n)
}

// consumed frees the place of a value that has left g.
func (p *groupBy[K, T]) consumed(g *group[K, T]) {
	p.Lock()
	switch {
	case g.allowed > 0:
		g.allowed--
		p.allowed--
	case g.state == opening:
		p.withheld++
	default:
		p.owed++
	}
	if !p.refillIsDue() {
		p.reconcileAndUnlock()
		return
	}
	p.Unlock()
	g.RequestAfterLoop((*reconciler[K, T])(p), 1)
}

// reconciler is a groupBy as a group's loop sees it. Its request is worked out when
// the loop is left, so that other groups can use the free places in the meantime.
type reconciler[K comparable, T any] groupBy[K, T]

func (r *reconciler[K, T]) Request(int64) {
	r.Lock()
	(*groupBy[K, T])(r).reconcileAndUnlock()
}

func (p *groupBy[K, T]) move(g *group[K, T], to groupState) {
	if g.announced {
		p.announcing = false
	}
	if g.state.read() {
		p.readers--
	}
	if to.read() {
		p.readers++
	} else if g.state != closed {
		p.groups.remove(g)
	}
	g.state = to
}

// reconcileAndUnlock is called with the lock, and releases it.
func (p *groupBy[K, T]) reconcileAndUnlock() {
	if p.Stopped() && p.readers == 0 && !p.announcing && !p.sourceGone {
		p.Unlock()
		p.fail(errGroupAbandoned, true)
		return
	}
	if p.sourceDone && !p.sourceGone && p.readers == 0 && !p.announcing && p.Queue.Len() == 0 {
		p.End(nil)
	}
	p.watchForStall()
	more := p.refill()
	// The caller may have come from a group's subscriber, which can be outside our scope.
	if (more > 0 || p.Queue.Len() > 0 || p.Ended()) && p.Env.Scope.Enter() {
		defer p.Env.Scope.Leave()
	}
	p.DrainAndUnlock()
	p.RequestAfterLoop(p.Up, more)
}

// refill returns how many values the caller must request. It needs the lock.
func (p *groupBy[K, T]) refill() (more int64) {
	if p.refillIsDue() {
		more, p.owed = p.owed, 0
		p.outstanding = stream.Add(p.outstanding, more)
	}
	return more
}

func (p *groupBy[K, T]) refillIsDue() bool {
	prefetch := p.cfg.prefetch
	return (p.owed >= prefetch-prefetch/4 || p.outstanding == 0 && p.owed > 0) && p.allowed < maxUnsubscribedValues && p.reading()
}

func (p *groupBy[K, T]) reading() bool { return !p.sourceDone && !p.sourceGone }

// stalled needs the lock.
func (p *groupBy[K, T]) stalled() bool {
	return p.reading() && (p.Spare() < 0 && !p.Stopped() || p.allowed >= maxUnsubscribedValues && p.groups.len() > int(p.readers))
}

func (p *groupBy[K, T]) watchForStall() {
	switch stalled := p.stalled(); {
	case stalled && p.stall == nil && p.cfg.stallLimit != env.Never:
		p.stall = &env.Timer{Task: p}
		p.Env.After(p.stall, p.cfg.stallLimit)
	case !stalled:
		p.progressed()
	}
}

func (p *groupBy[K, T]) progressed() {
	if p.stall != nil {
		p.Env.Timers.Stop(p.stall)
		p.stall = nil
	}
}

// Run is called at the stall limit.
func (p *groupBy[K, T]) Run() { p.Env.Run(p.failIfStalled) }

func (p *groupBy[K, T]) failIfStalled() {
	p.Lock()
	expired, unrequested := p.stall != nil && !p.Env.Timers.Pending(p.stall), p.Spare() < 0
	p.Unlock()
	if !expired {
		return
	}
	cause := fmt.Sprintf("%d values have waited in groups that nobody subscribed to; "+
		"subscribe to every group, or filter the values before GroupBy", maxUnsubscribedValues)
	if unrequested {
		cause = "a new group has found no demand; raise the Concurrency of FlatMap above " +
			"the number of live keys, or end idle groups with TimeoutOr and WhileIdle"
	}
	p.fail(fmt.Errorf("operators.GroupBy: %w: for the StallLimit of %v, %s", flux.ErrOverflow, p.cfg.stallLimit, cause), true)
}

func (p *groupBy[K, T]) Request(n int64) {
	p.Lock()
	p.Demand = stream.Add(p.Demand, n)
	if p.Queue.Len() > 0 {
		p.progressed()
	}
	p.reconcileAndUnlock()
}

func (p *groupBy[K, T]) Claim() bool {
	p.announcing = p.Outlet.Claim()
	p.Queue.Peek().group.announced = p.announcing
	return p.announcing
}

func (p *groupBy[K, T]) Deliver(g Grouped[K, T]) {
	defer func() { // It is deferred so that the source is cancelled after a Goexit too.
		p.Lock()
		p.announcing, g.group.announced = false, false
		p.reconcileAndUnlock()
	}()
	p.Down.OnNext(g)
}

// Drop discards the values of a group that was never emitted.
func (p *groupBy[K, T]) Drop(g Grouped[K, T]) { g.group.Cancel() }

func (p *groupBy[K, T]) Stop() {
	p.Lock()
	p.reconcileAndUnlock()
}

func (p *groupBy[K, T]) OnComplete() {
	p.Lock()
	p.sourceDone = true
	defer p.sourceEndedLocked()()
	groups := p.byLastValue()
	p.Unlock()
	for _, g := range groups {
		g.OnComplete()
	}
	p.Stop()
}

func (p *groupBy[K, T]) OnError(err error) { p.fail(err, false) }

func (p *groupBy[K, T]) fail(err error, cancelSource bool) {
	p.Lock()
	if p.sourceGone {
		p.Unlock()
		p.Env.DropError(err)
		return
	}
	p.sourceGone = true
	defer p.sourceEndedLocked()()
	p.progressed()
	groups := p.byLastValue()
	heard := make([]bool, len(groups))
	for i, g := range groups {
		heard[i] = g.state.read()
	}
	p.Unlock()
	env.CopyError(err, len(groups))
	if cancelSource {
		if err != errGroupAbandoned { //nolint:errorlint // It is not wrapped, and follows a cancel that has its own cause.
			p.Env.SetCause(err)
		}
		p.Up.Cancel()
	}
	for i, g := range groups {
		if heard[i] {
			g.EndAfterQueue(err)
		} else {
			g.Fail(err)
		}
	}
	p.Outlet.OnError(err)
}

func (p *groupBy[K, T]) byLastValue() []*group[K, T] {
	groups := p.groups.values()
	slices.SortFunc(groups, func(a, b *group[K, T]) int { return cmp.Compare(a.lastValue, b.lastValue) })
	return groups
}
