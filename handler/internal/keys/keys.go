// Package keys holds the group of a partition or a debounce key open while it has events.
package keys

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler/internal/journal"
	"github.com/sluice/sluice/handler/internal/ledger"
	"github.com/sluice/sluice/operators"
)

// A Kind is what all the partitions of a run share, or all its debounce keys.
type Kind struct {
	Name    string
	Live    *atomic.Int64
	Log     *journal.Journal
	Timeout flux.Operator[*ledger.Event, *ledger.Event]
}

// Hold prepares g to be subscribed through its Flux method.
func (k *Kind) Hold(group operators.Grouped[string, *ledger.Event]) *Group {
	return &Group{kind: k, group: group}
}

// A Group is a partition or a debounce key. It is the Subscriber that makes each
// event hold the group from its arrival to its outcome, and a group that is held does not
// time out. It also counts the live groups.
type Group struct {
	kind  *Kind
	group operators.Grouped[string, *ledger.Event]
	down  flux.Subscriber[*ledger.Event]
	outer *Group // a debounce key's partition

	subscribed atomic.Bool
}

// Flux returns the events of the group, with its timeout applied. It is for one subscriber.
func (g *Group) Flux() flux.Flux[*ledger.Event] { return flux.New(g.attach) }

func (g *Group) attach(ctx context.Context, down flux.Subscriber[*ledger.Event]) {
	if g.subscribed.Swap(true) {
		g.group.Flux().Attach(ctx, down) // It refuses a second subscriber.
		return
	}
	g.down = down
	g.kind.Timeout(g.group.Flux()).Attach(ctx, g)
}

// OnSubscribe implements flux.Subscriber.
func (g *Group) OnSubscribe(s flux.Subscription) {
	g.count("created", +1)
	g.down.OnSubscribe(s)
}

// OnNext implements flux.Subscriber.
func (g *Group) OnNext(e *ledger.Event) {
	g.group.Hold()
	if outer, _ := e.Group.(*Group); g.outer != outer { // Set once, before any release reads it.
		g.outer = outer
	}
	e.Group = g
	g.down.OnNext(e)
}

// OnError implements flux.Subscriber.
func (g *Group) OnError(err error) {
	g.count("terminated", -1)
	g.down.OnError(err)
}

// OnComplete implements flux.Subscriber.
func (g *Group) OnComplete() {
	g.count("terminated", -1)
	g.down.OnComplete()
}

func (g *Group) count(verb string, change int64) {
	kind := g.kind
	if total := kind.Live.Add(change); kind.Log.Enabled(slog.LevelDebug) {
		kind.Log.Write(slog.LevelDebug, verb+" "+kind.Name+" flux", slog.String("key", g.group.Key()), slog.Int64("total", total))
	}
}

// Release undoes the holds of one event.
func (g *Group) Release() {
	for ; g != nil; g = g.outer {
		g.group.Release()
	}
}
