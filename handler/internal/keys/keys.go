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

// A Group is the events of one partition, or of one debounce key.
type Group = operators.Grouped[string, *ledger.Event]

// A Kind is what all the partitions of a run share, or all its debounce keys.
type Kind struct {
	Name  string
	Depth int // 0 for partitions, and 1 for the debounce keys in them
	Log   *journal.Journal
	Live  atomic.Int64 // how many groups are in memory
}

// Hold makes each event of group hold it open, so that it does not time out, until
// [Release] is called with the event's Holds.
func (k *Kind) Hold(group Group) flux.Operator[*ledger.Event, *ledger.Event] {
	return func(events flux.Flux[*ledger.Event]) flux.Flux[*ledger.Event] {
		return flux.New(func(ctx context.Context, down flux.Subscriber[*ledger.Event]) {
			events.Attach(ctx, &stage{kind: k, group: group, down: down})
		})
	}
}

// A stage is one subscription to Hold.
type stage struct {
	kind  *Kind
	group Group
	down  flux.Subscriber[*ledger.Event]
}

func (s *stage) OnSubscribe(up flux.Subscription) {
	s.count("created", +1)
	s.down.OnSubscribe(up)
}

func (s *stage) OnNext(e *ledger.Event) {
	s.group.Hold()
	e.Holds[s.kind.Depth] = s.group
	s.down.OnNext(e)
}

func (s *stage) OnError(err error) {
	s.count("terminated", -1)
	s.down.OnError(err)
}

func (s *stage) OnComplete() {
	s.count("terminated", -1)
	s.down.OnComplete()
}

func (s *stage) count(verb string, change int64) {
	kind := s.kind
	if total := kind.Live.Add(change); kind.Log.Enabled(slog.LevelDebug) {
		kind.Log.Write(slog.LevelDebug, verb+" "+kind.Name+" flux", slog.String("key", s.group.Key()), slog.Int64("total", total))
	}
}

// Release undoes the holds of one event.
func Release(holds ledger.Holds) {
	for depth := len(holds) - 1; depth >= 0; depth-- { // A debounce key goes before its partition.
		if holds[depth] != (Group{}) {
			holds[depth].Release()
		}
	}
}
