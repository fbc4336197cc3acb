package contract

import (
	"errors"
	"sync"
	"testing/synctest"
	"time"
)

// raceRounds is multiplied by the four kinds of trial.
const raceRounds = 8

var errStopped = errors.New("the context was stopped")

func races() []rule {
	return []rule{
		{"Rule1.3/ValuesRaceRequestsAndCompletion", raceRounds, func(x *trial) {
			p := x.race(emitting, emitting, asks, func(x *trial, _ *probe) { x.complete() })
			x.expectCompletion(x.drain(p))
		}},
		{"Rule2.7/RequestsRaceEachOther", raceRounds, func(x *trial) {
			p := x.race(emitting, asks, asks)
			x.complete()
			x.settle()
			answered := p.record().count
			x.expectCompletion(x.drain(p))
			x.Equal(min(1+2*burst, p.record().count), answered, "a request was lost")
		}},
		{"Rule2.11/ValuesRaceErrors", raceRounds, func(x *trial) {
			x.expectFailure(x.drain(x.race(emitting, asks, failing, failing)))
		}},
		{"Rule3.5/CancelRacesValuesAndRequests", raceRounds, func(x *trial) {
			p := x.race(emitting, asks, cancelling, cancelling)
			x.True(!p.record().ended || p.record().err == nil || x.is(Fails|Early), "a cancel became %v", p.record().err)
			x.expectSilence(p, x.emit, func() { p.request(1) })
		}},
		{"Rule3.5/CancelRacesAnError", raceRounds, func(x *trial) {
			if p := x.race(emitting, failing, cancelling); p.record().ended {
				x.expectFailure(p)
			}
		}},
		{"Context/EndRacesValues", raceRounds / 2, contextEndRacesValues},
	}
}

func contextEndRacesValues(x *trial) {
	if !x.guarded {
		return
	}
	p := x.race(emitting, asks, func(x *trial, _ *probe) { x.stop(errStopped) })
	x.quit()
	if seen := p.record(); len(x.feeds) > 0 && !x.is(Early) {
		x.Same(errStopped, seen.err)
	} else {
		x.True(seen.ended, "there was no ending")
	}
}

const burst = 3

func emitting(x *trial, _ *probe) {
	for range burst {
		x.release(1)
		x.yield()
	}
}

func asks(x *trial, p *probe) {
	for range burst {
		p.request(1)
		x.yield()
	}
}

func failing(x *trial, _ *probe) { x.fail() }

func cancelling(_ *trial, p *probe) { p.cancel() }

// race starts each racer on a goroutine. In an eager trial they race whatever the
// subscription itself has started, and otherwise the timers that a first value has set.
func (x *trial) race(racers ...func(*trial, *probe)) *probe {
	p := x.subscribe(asking(1))
	x.release(1)
	var running sync.WaitGroup
	for _, racer := range racers {
		running.Go(func() {
			if !x.eager {
				time.Sleep(Tick)
			}
			x.yield()
			racer(x, p)
		})
	}
	running.Wait()
	synctest.Wait()
	return p
}
