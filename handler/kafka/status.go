package kafka

import (
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/handler"
)

// Stats returns the handler's counts over all partitions. Records that could not
// be decoded are Refused.
func (c *Consumer[E]) Stats() handler.Stats {
	stats := c.pipeline.Stats()
	failures, _ := c.decoding.report()
	stats.Refused += failures
	return stats
}

// Status says what the handler is doing now, over all partitions. The consumer is
// draining from when it is shut down, or fails, until Done is closed.
func (c *Consumer[E]) Status() handler.Status {
	status := c.pipeline.Status()
	status.CatchUpKeys = min(status.CatchUpKeys, c.member.MaxRecords)
	status.Source = handler.SourceStatus{NoBrokerSince: c.member.contact.lostSince(), Err: c.Err()}
	_, status.Source.DecodeErr = c.decoding.report()
	switch {
	case isClosed(c.member.done):
		status.State, status.Source.NoBrokerSince = handler.Stopped, time.Time{}
	case c.member.fetching.Err() != nil:
		status.State = handler.Draining
	}
	return status
}

// contact is a hook of the client that notes whether brokers answer.
type contact struct {
	mu       sync.Mutex
	answered time.Time
	failing  bool // an attempt has failed since then
}

// OnBrokerConnect implements kgo.HookBrokerConnect.
func (c *contact) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	c.note(err)
}

// OnBrokerE2E implements kgo.HookBrokerE2E.
func (c *contact) OnBrokerE2E(_ kgo.BrokerMetadata, _ int16, request kgo.BrokerE2E) {
	c.note(request.Err())
}

func (c *contact) note(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failing = err != nil; !c.failing {
		c.answered = time.Now()
	}
}

func (c *contact) lostSince() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failing {
		return c.answered
	}
	return time.Time{}
}

// toleratedFailures is how many records in a row may be undecodable, after one that
// was decoded, before the fault is taken to be the program's and not the records'.
const toleratedFailures = 9

// decoding counts the records that could not be decoded.
type decoding struct {
	mu        sync.Mutex
	failures  int64
	tolerated int64 // the count of failures up to which decoding is taken to work
	last      error
}

func (d *decoding) note(err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.last = err; err == nil {
		d.tolerated = d.failures + toleratedFailures
	} else {
		d.failures++
	}
}

// report returns the latest error only if nothing can be decoded.
func (d *decoding) report() (failures int64, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.failures > d.tolerated {
		err = d.last
	}
	return d.failures, err
}
