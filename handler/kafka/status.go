package kafka

import (
	"cmp"
	"net"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/handler"
)

// Stats returns the handler's counts over all partitions. Records that could not
// be decoded are Refused.
func (c *Consumer[E]) Stats() handler.Stats {
	stats := c.pipeline.Stats()
	stats.Refused += c.decoding.failures.Load()
	return stats
}

// Status says what the handler is doing now, over all partitions. The consumer is
// draining from when it is shut down, or fails, until Done is closed.
func (c *Consumer[E]) Status() handler.Status {
	status := c.pipeline.Status()
	status.CatchUpKeys = min(status.CatchUpKeys, c.member.MaxRecords)
	status.Redelivered = true
	status.Source = handler.SourceStatus{
		NoBrokerSince: valueOf(&c.member.contact.lostSince), DecodeErr: valueOf(&c.decoding.broken), Err: c.Err(),
	}
	switch {
	case c.member.running.Err() != nil:
		status.State, status.Source.NoBrokerSince = handler.Stopped, time.Time{}
	case c.member.fetching.Err() != nil:
		status.State = handler.Draining
	}
	return status
}

// contact is a hook of the client that notes whether brokers answer.
type contact struct {
	answered  atomic.Pointer[time.Time]
	lostSince atomic.Pointer[time.Time] // answered, if an attempt has failed since then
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
	if err != nil {
		c.lostSince.Store(c.answered.Load())
		return
	}
	c.answered.Store(new(time.Now()))
	c.lostSince.Store(nil)
}

// toleratedFailures is how many records in a row may be undecodable, after one that
// was decoded, before the fault is taken to be the program's and not the records'.
const toleratedFailures = 9

// decoding counts the records that could not be decoded.
type decoding struct {
	failures  atomic.Int64
	tolerated atomic.Int64          // the count of failures up to which decoding is taken to work
	broken    atomic.Pointer[error] // the latest failure past that
}

func (d *decoding) note(err error) {
	if err == nil {
		d.tolerated.Store(d.failures.Load() + toleratedFailures)
		d.broken.Store(nil)
	} else if d.failures.Add(1) > d.tolerated.Load() {
		d.broken.Store(new(err))
	}
}

// valueOf returns the zero value if p is nil.
func valueOf[T any](p *atomic.Pointer[T]) T { return *cmp.Or(p.Load(), new(T)) }
