package virtualtime

import (
	"slices"

	"github.com/sluice/sluice/internal/env"
)

// A poller finds the waits that are over, outside a bubble. A channel cannot call back,
// so it has to be polled before every task. To keep that cheap, a channel is polled
// once however many wait on it, and the channels that Sluice itself closes are not
// polled at all: those of Sleep, and those of the contexts that it makes.
//
// The Scheduler's lock guards it.
type poller struct {
	// parents has the Done channel of each live context of Sluice's, with its parent's.
	parents map[<-chan struct{}]<-chan struct{}
	groups  map[<-chan struct{}]*channelWaits
	polled  []*channelWaits
}

// channelWaits is the group of waits that one channel ends.
type channelWaits struct {
	channel <-chan struct{}
	waits   []*wait // some of which may have been removed
	live    int
	polled  bool
}

func newPoller() poller {
	return poller{parents: map[<-chan struct{}]<-chan struct{}{}, groups: map[<-chan struct{}]*channelWaits{}}
}

// add files w under each channel that can end it. A context also ends with its parent,
// so that is every context up to the first that is not Sluice's.
func (p *poller) add(w *wait) {
	if w.done != nil && !w.sleeping {
		p.join(w, w.done, true)
	}
	for channel := w.cancelled; channel != nil; {
		parent, ours := p.parents[channel]
		p.join(w, channel, !ours)
		channel = parent
	}
}

func (p *poller) join(w *wait, channel <-chan struct{}, polled bool) {
	g := p.groups[channel]
	if g == nil {
		g = &channelWaits{channel: channel}
		p.groups[channel] = g
	}
	if polled {
		p.startPolling(g)
	}
	if len(g.waits) > 2*g.live {
		g.waits = slices.DeleteFunc(g.waits, func(w *wait) bool { return w.groups == nil })
	}
	g.waits, w.groups = append(g.waits, w), append(w.groups, g)
	g.live++
}

func (p *poller) startPolling(g *channelWaits) {
	if !g.polled {
		g.polled, p.polled = true, append(p.polled, g)
	}
}

func (p *poller) remove(w *wait) {
	for _, g := range w.groups {
		if g.live--; g.live == 0 {
			delete(p.groups, g.channel)
		}
	}
	w.groups = nil
}

// poll calls end with each wait that a polled channel has ended.
func (p *poller) poll(end func(*wait)) {
	p.polled = slices.DeleteFunc(p.polled, func(g *channelWaits) bool {
		if env.Closed(g.channel) {
			p.endGroup(g, end)
		}
		return g.live == 0
	})
}

// cancelled calls end with each wait on a context of Sluice's that has been cancelled.
func (p *poller) cancelled(done <-chan struct{}, end func(*wait)) {
	delete(p.parents, done)
	if g := p.groups[done]; g != nil {
		if p.endGroup(g, end); g.live > 0 {
			p.startPolling(g)
		}
	}
}

// endGroup leaves a wait in g if the cancel has not yet got down to its own context,
// as when another goroutine is in the middle of it.
func (p *poller) endGroup(g *channelWaits, end func(*wait)) {
	for _, w := range g.waits {
		if w.groups != nil && w.isOver() {
			p.remove(w)
			end(w)
		}
	}
}
