package gate

import (
	"container/list"
	"maps"
	"slices"

	"github.com/sluice/sluice/handler/internal/ledger"
)

// waiting has the calls of Emit that wait at the limits. Whoever makes room accepts the
// event of one of them, and wakes only that one. Partitions take turns, and each has its
// own publishers in the order that they came.
type waiting struct {
	lines map[string]*line
	turns list.List // of the lines whose partitions may have room
}

// A line is the waiters of one partition. It is never empty.
type line struct {
	waiters []*waiter
	turn    *list.Element
}

type waiter struct {
	event    *ledger.Event // nil once it has been answered
	answered chan struct{}
	answer   error
}

func (ws *waiting) add(e *ledger.Event) *waiter {
	if ws.lines == nil {
		ws.lines = map[string]*line{}
	}
	l := ws.lines[e.Keys.Partition]
	if l == nil {
		l = &line{}
		ws.lines[e.Keys.Partition] = l
	}
	w := &waiter{event: e, answered: make(chan struct{})}
	l.waiters = append(l.waiters, w)
	ws.giveTurn(l)
	return w
}

func (ws *waiting) giveTurn(l *line) {
	if l.turn == nil && len(l.waiters) > 0 {
		l.turn = ws.turns.PushBack(l)
	}
}

func (ws *waiting) takeTurn(l *line) {
	if l.turn != nil {
		ws.turns.Remove(l.turn)
		l.turn = nil
	}
}

// answer takes w out of its line, and wakes it.
func (ws *waiting) answer(w *waiter, answer error) {
	l := ws.lines[w.event.Keys.Partition]
	i := slices.Index(l.waiters, w)
	copy(l.waiters[1:], l.waiters[:i]) // It is nearly always the first, so nothing moves.
	if l.waiters[0], l.waiters = nil, l.waiters[1:]; len(l.waiters) == 0 {
		ws.takeTurn(l)
		delete(ws.lines, w.event.Keys.Partition)
	}
	w.event, w.answer = nil, answer
	close(w.answered)
}

func (ws *waiting) refuseAll() {
	for _, partition := range slices.Sorted(maps.Keys(ws.lines)) { // A test in virtual time must be repeatable.
		for l := ws.lines[partition]; len(l.waiters) > 0; {
			ws.answer(l.waiters[0], ErrClosed)
		}
	}
}

// leave ends the wait of w, and returns its answer. If it has none, that is why it gave up.
func (g *Gate) leave(w *waiter, gaveUp error) error {
	g.Lock.Lock()
	defer g.Lock.Unlock()
	if w.event != nil {
		g.waiting.answer(w, gaveUp)
	}
	return w.answer
}

// acceptWaitingLocked accepts the events of as many waiters as there is room for.
func (g *Gate) acceptWaitingLocked() {
	for ws := &g.waiting; ws.turns.Len() > 0 && !g.Ledger.Full(); {
		l := ws.turns.Front().Value.(*line)
		if ws.takeTurn(l); !g.Ledger.PartitionFull(l.waiters[0].event) {
			g.acceptFromLocked(l.waiters[0])
			ws.giveTurn(l)
		}
	}
}

func (g *Gate) acceptFromLocked(w *waiter) {
	w.event.Quiet = ledger.FromEntry
	g.Ledger.Accept(w.event)
	g.waiting.answer(w, nil)
}

// LeftLocked follows the outcome of an event with these keys, which makes room in its
// partition, or its being kept, which makes room for a newer event with the same keys.
func (g *Gate) LeftLocked(keys ledger.Keys) {
	l := g.waiting.lines[keys.Partition]
	if l == nil {
		return
	}
	if g.waiting.giveTurn(l); g.Ledger.KeptFor(keys) != nil {
		if i := slices.IndexFunc(l.waiters, func(w *waiter) bool { return w.event.Keys == keys }); i >= 0 {
			g.acceptFromLocked(l.waiters[i])
		}
	}
}

// FullLocked reports whether the buffer is full, or an Emit is waiting for its partition.
func (g *Gate) FullLocked() bool { return g.Ledger.Full() || len(g.waiting.lines) > 0 }
