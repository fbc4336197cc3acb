package main

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/virtualtime"
)

// eventsBetweenOutages is how often the dependency goes down, if it does.
const eventsBetweenOutages = 1000

// A dependency is what the handler keeps up to date. Tasks in virtual time run one at a
// time, so it needs no lock.
type dependency struct {
	vt     *virtualtime.Scheduler
	outage time.Duration
	backAt time.Duration

	events, failures int
	latest, handled  map[[2]string]int // the number of an event, by its keys
}

// A numbered event knows its place in the log.
type numbered struct {
	event
	number int
}

func newDependency(vt *virtualtime.Scheduler, outage time.Duration) *dependency {
	return &dependency{vt: vt, outage: outage, latest: map[[2]string]int{}, handled: map[[2]string]int{}}
}

// expect notes the next event of the log.
func (d *dependency) expect(e event) numbered {
	if d.events%eventsBetweenOutages == 0 {
		d.backAt = d.vt.Elapsed() + d.outage
	}
	d.events++
	d.latest[[2]string{e.partition, e.key}] = d.events
	return numbered{e, d.events}
}

func (d *dependency) handle(_ context.Context, e numbered) error {
	if d.vt.Elapsed() < d.backAt {
		d.failures++
		return errors.New("the dependency is down")
	}
	d.handled[[2]string{e.partition, e.key}] = e.number
	return nil
}

// stale counts the keys whose last event has not been handled.
func (d *dependency) stale() (n int) {
	for keys, number := range d.latest {
		if d.handled[keys] != number {
			n++
		}
	}
	return n
}
