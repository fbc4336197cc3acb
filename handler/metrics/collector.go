package metrics

import (
	"fmt"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/internal/check"
)

// Observable is what a [Collector] needs of a handler. A
// [handler.DebouncingParallelHandler], a [handler.Pipeline] and a Kafka consumer implement it.
type Observable interface {
	Name() string
	Stats() handler.Stats
	Status() handler.Status
	Observe(func(handler.Attempt)) (stop func())
}

// A Collector is a [prometheus.Collector] for some handlers. Several can be in one
// registry, if no handler's name is in two of them.
type Collector struct {
	groups map[string]*group // by label
	stops  []func()
}

// NewCollector returns a Collector for handlers. Its counters cover their whole
// lives, and its histograms the calls that return from now on.
//
// Handlers that share a name share their series. Their counts are added up, the ages
// are the greatest of theirs, the allowed lag is the least, and they count as enabled
// or healthy if all are. Bytes of a name that are not UTF-8 become U+FFFD.
func NewCollector(handlers ...Observable) *Collector {
	c := &Collector{groups: map[string]*group{}}
	for i, h := range handlers {
		check.NotNil("metrics.NewCollector", fmt.Sprintf("handlers[%d]", i), h != nil)
		label := strings.ToValidUTF8(h.Name(), "\uFFFD")
		g := c.groups[label]
		if g == nil {
			g = newGroup(label)
			c.groups[label] = g
		}
		g.handlers = append(g.handlers, h)
		c.stops = append(c.stops, h.Observe(g.observe))
	}
	return c
}

// Describe implements [prometheus.Collector].
func (c *Collector) Describe(ch chan<- *prometheus.Desc) { prometheus.DescribeByCollect(c, ch) }

// Collect implements [prometheus.Collector]. It takes one snapshot of each handler,
// so in every scrape the accepted events are the outcomes plus the pending ones.
func (c *Collector) Collect(ch chan<- prometheus.Metric) {
	for _, g := range c.groups {
		g.collect(ch)
	}
}

// Close stops feeding the histograms. Only a Collector that is dropped before its
// handlers needs it.
func (c *Collector) Close() {
	for _, stop := range c.stops {
		stop()
	}
}
