package contract

import (
	"runtime"
	"testing/synctest"
	"weak"

	"github.com/sluice/sluice/flux"
)

// rules stage the situations that each rule speaks of. Whatever the situation, the
// probe watches rules 1.1, 1.3, 1.7, 1.9 and 2.11, and the audit looks for leaks.
//
// Rule 2.5 binds only the subscribers that users can reach, so package flux tests it.
func rules() []rule {
	return []rule{
		{name: "Rule1.1/NoMoreThanRequested", try: noMoreThanRequested},
		{name: "Rule1.2/FewerThanRequested", try: func(x *trial) { x.expectValues(x.play(asking(1000), x.emit, x.complete)) }},
		{name: "Rule1.4/FailureIsSignalled", try: func(x *trial) { x.expectFailure(x.play(greedy(), x.emit, x.fail)) }},
		{name: "Rule1.4/FailureWithValuesHeld", try: failureWithValuesHeld},
		{name: "Rule1.5/CompletionIsSignalled", try: func(x *trial) { x.expectCompletion(x.play(greedy(), x.complete)) }},
		{name: "Rule1.6/EndedCountsAsCancelled", try: endedCountsAsCancelled},
		{name: "Rule1.7/SilenceAfterAnError", try: silenceAfterAnError},
		{name: "Rule1.8/CancelStopsSignals", try: cancelStopsSignals},
		{name: "Rule1.9/OnSubscribeComesFirst", try: func(x *trial) { x.Zero(x.play(&probe{}, x.emit, x.fail).record().count) }},
		{name: "Rule1.11/SeveralSubscribers", try: severalSubscribers},
		{name: "Rule2.1/DemandReachesTheInput", try: demandReachesTheInput},
		{name: "Rule2.3/NoCallsFromOnComplete", try: func(x *trial) { noCallsOnceEnded(x, x.complete) }},
		{name: "Rule2.4/NoCallsAfterOnError", try: func(x *trial) { noCallsOnceEnded(x, x.fail) }},
		{name: "Rule2.8/ValuesAfterCancel", try: valuesAfterCancel},
		{name: "Rule2.9/CompletionWithoutRequest", try: completionWithoutRequest},
		{name: "Rule2.10/ErrorWithoutRequest", try: errorWithoutRequest},
		{name: "Rule3.2/RequestFromOnNext", try: func(x *trial) { x.expectValues(x.play(oneByOne(nil), x.emit, x.complete)) }},
		{name: "Rule3.3/BoundedRecursion", try: boundedRecursion},
		{name: "Rule3.5/CancelFromOnSubscribe", try: cancelFromOnSubscribe},
		{name: "Rule3.5/CancelFromOnNext", try: cancelFromOnNext},
		{name: "Rule3.6/RequestAfterCancel", try: func(x *trial) { afterCancel(x, requesting(few)) }},
		{name: "Rule3.7/CancelAfterCancel", try: func(x *trial) { afterCancel(x, (*probe).cancel) }},
		{name: "Rule3.8/DemandAddsUp", try: demandAddsUp},
		{name: "Rule3.9/RequestMustBePositive", try: requestMustBePositive},
		{name: "Rule3.12/CancelReachesTheInputs", try: cancelReachesTheInputs},
		{name: "Rule3.13/CancelDropsTheSubscriber", try: cancelDropsTheSubscriber},
		{name: "Rule3.17/DemandSaturates", try: demandSaturates},
	}
}

func asking(n int64) *probe { return &probe{onSubscribe: requesting(n)} }

func greedy() *probe { return asking(flux.Unbounded) }

func oneByOne(also func()) *probe {
	return &probe{onSubscribe: requesting(1), onNext: func(p *probe) {
		if also != nil {
			also()
		}
		p.request(1)
	}}
}

func (x *trial) drain(p *probe) *probe {
	p.request(flux.Unbounded)
	x.settle()
	return p
}

func noMoreThanRequested(x *trial) {
	p := x.play(&probe{}, x.emit)
	for _, n := range []int64{1, 2} {
		p.request(n)
		x.settle()
	}
	x.LessOrEqual(p.record().count, 3)
	x.complete()
	if x.drain(p); x.is(Lossy) {
		x.expectCompletion(p)
	} else {
		x.expectValues(p)
	}
}

func failureWithValuesHeld(x *trial) { x.expectFailure(x.drain(x.play(asking(1), x.emit, x.fail))) }

func endedCountsAsCancelled(x *trial) {
	if p := x.play(greedy(), x.emit, x.complete); p.record().ended {
		x.expectSilence(p, func() { p.request(1) }, p.cancel)
	}
}

func silenceAfterAnError(x *trial) {
	if p := x.play(greedy(), x.emit, x.fail); p.record().ended {
		x.expectSilence(p, x.emit, func() { x.straggle(errInput) }, func() { p.request(1) })
	}
}

func cancelStopsSignals(x *trial) {
	p := x.play(greedy(), x.emit)
	p.cancel()
	x.expectSilence(p, x.emit, x.complete)
}

func severalSubscribers(x *trial) {
	if x.is(Hot) {
		return
	}
	leaver := x.subscribe(asking(1))
	stayer := x.play(greedy(), x.emit)
	leaver.up.Cancel()
	x.complete()
	x.settle()
	x.expectCompletion(stayer)
	x.True(stayer.record().count > 0 || x.is(Silent|Fails), "there was no value")
}

func demandReachesTheInput(x *trial) {
	if x.play(asking(few)).record().ended {
		return
	}
	for i, f := range x.feeds {
		x.True(f.asked || f.cancelled, "input %d was never asked for a value", i)
	}
}

// noCallsOnceEnded gives the inputs no values, so that a stage has no cause to
// call one but its ending.
func noCallsOnceEnded(x *trial, end func()) {
	x.subscribe(greedy())
	x.settle()
	end()
	x.settle()
	if len(x.feeds) > 0 {
		x.Zero(x.feeds[0].calledAfter, "calls on the Subscription of an input that had ended")
	}
}

func valuesAfterCancel(x *trial) {
	p := x.play(asking(few), func() { x.release(1) })
	p.cancel()
	if x.eager {
		x.straggle(errInput)
	} else {
		x.straggle(nil)
	}
	x.settle()
}

func completionWithoutRequest(x *trial) { x.expectCompletion(x.drain(x.play(&probe{}, x.complete))) }

func errorWithoutRequest(x *trial) {
	p := x.play(&probe{}, x.fail)
	if len(x.feeds) > 0 && !x.is(Recovers|Early) {
		x.ErrorIs(p.record().err, errInput)
	}
	x.expectFailure(x.drain(p))
}

func boundedRecursion(x *trial) {
	const values, frames = 300, 150 // More values than any prefetch.
	deep := false
	p := oneByOne(func() { deep = deep || runtime.Callers(frames, make([]uintptr, 1)) > 0 })
	x.play(p, func() { x.release(values) }, x.complete)
	if !p.record().ended {
		x.wait(values)
	}
	x.False(deep, "the stack grew beyond %d frames", frames)
	x.expectValues(p)
}

func cancelFromOnSubscribe(x *trial) {
	p := x.play(&probe{onSubscribe: func(p *probe) {
		p.cancel()
		p.request(few)
	}}, x.emit)
	x.Zero(p.record().count)
}

func cancelFromOnNext(x *trial) {
	p := x.play(&probe{onSubscribe: requesting(flux.Unbounded), onNext: (*probe).cancel}, x.emit, x.complete)
	x.LessOrEqual(p.record().count, 1)
}

func afterCancel(x *trial, call func(*probe)) {
	p := x.play(asking(1), x.emit)
	p.cancel()
	x.expectSilence(p, func() { call(p) })
}

func demandAddsUp(x *trial) {
	p := x.play(&probe{onSubscribe: func(p *probe) {
		p.request(1)
		p.request(2)
	}}, x.emit, x.complete)
	answered := p.record().count
	x.Equal(min(3, x.drain(p).record().count), answered)
}

// requestMustBePositive is the guard's rule. The inputs check that no stage breaks it.
func requestMustBePositive(x *trial) {
	if !x.guarded {
		return
	}
	for _, n := range []int64{0, -1} {
		p := x.subscribe(&probe{})
		synctest.Wait() // An ending of the row's own, on another goroutine, would race with the request.
		if !p.record().ended {
			p.request(n)
			x.ErrorContains(p.record().err, "rule 3.9")
			x.quit()
		}
	}
}

// cancelReachesTheInputs gives the stage no time, so that its timers are running.
func cancelReachesTheInputs(x *trial) {
	p := x.subscribe(asking(1))
	x.emit()
	p.cancel()
	synctest.Wait()
	for i, f := range x.feeds {
		x.True(f.cancelled || f.hot, "input %d was not cancelled", i)
	}
}

func cancelDropsTheSubscriber(x *trial) {
	if x.guarded || x.eager { // Once is enough for a collection, and the guard would only help.
		return
	}
	p := x.play(asking(1), x.emit)
	p.cancel()
	x.settle()
	for _, f := range x.feeds {
		f.down, f.pipeline = nil, nil
	}
	subscriber := weak.Make(p)
	x.probes, x.watched = nil, nil
	x.runtime.timers.Clear()
	runtime.GC()
	x.Nil(subscriber.Value(), "the Flux keeps its subscriber")
}

func demandSaturates(x *trial) {
	p := x.play(&probe{onSubscribe: func(p *probe) {
		for _, n := range []int64{flux.Unbounded/2 + 1, flux.Unbounded - 1, flux.Unbounded, 1} {
			p.request(n)
		}
	}}, x.emit, x.complete)
	x.expectValues(p)
	x.NotErrorIs(p.record().err, flux.ErrOverflow, "the demand was lost")
}
