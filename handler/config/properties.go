package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/handler"
)

// A property is one name for a field of handler.Properties.
type property struct {
	name  string
	field string // the Go-style name of the field, which a Kotlin name shares
	set   func(value string) error
}

func propertiesOf(p *handler.Properties) []property {
	ours := func(name string, set func(string) error) property { return property{name, name, set} }
	return []property{
		ours("debounce-time", into(&p.DebounceTime, parseDuration)),
		ours("max-wait", into(&p.MaxWait, parseDuration)),
		ours("max-allowed-lag", into(&p.MaxAllowedLag, parseDuration)),
		ours("partition-ttl-factor", into(&p.PartitionTTLFactor, parseInt)),
		ours("retry-count", into(&p.RetryCount, parseInt)),
		ours("backoff", into(&p.Backoff, parseDuration)),
		ours("max-backoff", into(&p.MaxBackoff, parseDuration)),
		ours("attempt-timeout", into(&p.AttemptTimeout, parseDuration)),
		ours("workers-per-core", into(&p.WorkersPerCore, parseInt)),
		ours("buffer-size", into(&p.BufferSize, parseInt)),
		ours("queue-cap", into(&p.QueueCap, parseInt)),
		ours("max-pending", into(&p.MaxPending, parseInt)),
		ours("max-pending-per-partition", into(&p.MaxPendingPerPartition, parseInt)),
		ours("catch-up-keys", into(&p.CatchUpKeys, parseInt)),

		{"debounce-time-millis", "debounce-time", into(&p.DebounceTime, parseMillis)},
		{"max-allowed-lag-millis", "max-allowed-lag", into(&p.MaxAllowedLag, parseMillis)},
		{"default-retry-count", "retry-count", into(&p.RetryCount, parseInt)},
		{"default-backoff-millis", "backoff", into(&p.Backoff, parseMillis)},
		{"handler-thread-per-core", "workers-per-core", into(&p.WorkersPerCore, parseInt)},
		{"backpressure-buffer-size", "buffer-size", into(&p.BufferSize, parseInt)},
		{"handler-queue-cap", "queue-cap", into(&p.QueueCap, parseInt)},
	}
}

func bindProperties(b *binder) *handler.Properties {
	p := handler.DefaultProperties()
	table := propertiesOf(p)
	known := "enable.NAME"
	for _, row := range table {
		known += ", " + row.name
	}
	rowOf := func(e entry) int {
		return slices.IndexFunc(table, func(row property) bool { return e.key.is(row.name) })
	}

	fields, switches, spellings := map[string]winner{}, map[string]winner{}, map[string]winner{}
	for source, d := range b.sources {
		for _, e := range d {
			rest, isSwitch := e.key.cut("enable")
			switch row := rowOf(e); {
			case row >= 0:
				b.offer(fields, table[row].field, source, e)
			case isSwitch && rest.mapKey() != "":
				e.key = rest
				b.offer(switches, rest.mapKey(), source, e)
				spellings[rest.mapID()] = winner{e, source}
			case !isSwitch || len(rest) > 0 || strings.TrimSpace(e.value) != "":
				b.unknown(e, known)
			}
		}
	}

	// Validating after each field lets the error name the entry that has the bad value.
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		e := fields[field].entry
		b.bind(e, func(value string) error {
			valid := *p
			err := table[rowOf(e)].set(value)
			if err == nil {
				err = p.Validate()
			}
			if err != nil {
				*p = valid
			}
			return err
		})
	}
	bindSwitches(b, switches, spellings, p)
	return p
}

// bindSwitches sets p.Enable. The winners are given by handler name, and by mapID.
func bindSwitches(b *binder, switches, spellings map[string]winner, p *handler.Properties) {
	if len(switches) > 0 {
		p.Enable = map[string]bool{}
	}
	for _, name := range slices.Sorted(maps.Keys(switches)) {
		// A handler looks for its exact name first. So when a later source spells the
		// name in another way, its value must be stored under this spelling too.
		w := switches[name]
		for _, other := range []winner{spellings[w.key.mapID()], switches[canonical(name)]} {
			if other.source > w.source {
				w = other
			}
		}
		b.bind(w.entry, func(value string) (err error) {
			p.Enable[name], err = parseBool(value)
			return err
		})
	}
}
