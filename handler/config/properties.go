package config

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/handler"
)

// A property is a field of handler.Properties.
type property struct {
	name, kotlinName string
	set              func(value string) error
}

func propertiesOf(p *handler.Properties) []property {
	return []property{
		{"debounce-time", "debounce-time-millis", into(&p.DebounceTime, parseDuration)},
		{"max-wait", "", into(&p.MaxWait, parseDuration)},
		{"max-allowed-lag", "max-allowed-lag-millis", into(&p.MaxAllowedLag, parseDuration)},
		{"partition-ttl-factor", "", into(&p.PartitionTTLFactor, parseInt)},
		{"retry-count", "default-retry-count", into(&p.RetryCount, parseInt)},
		{"backoff", "default-backoff-millis", into(&p.Backoff, parseDuration)},
		{"max-backoff", "", into(&p.MaxBackoff, parseDuration)},
		{"attempt-timeout", "", into(&p.AttemptTimeout, parseDuration)},
		{"revisit-after", "", into(&p.RevisitAfter, parseDuration)},
		{"workers-per-core", "handler-thread-per-core", into(&p.WorkersPerCore, parseInt)},
		{"max-batch", "", into(&p.MaxBatch, parseInt)},
		{"buffer-size", "backpressure-buffer-size", into(&p.BufferSize, parseInt)},
		{"queue-cap", "handler-queue-cap", into(&p.QueueCap, parseInt)},
		{"max-pending", "", into(&p.MaxPending, parseInt)},
		{"max-pending-per-partition", "", into(&p.MaxPendingPerPartition, parseInt)},
		{"catch-up-keys", "", into(&p.CatchUpKeys, parseInt)},
	}
}

func bindProperties(b *binder) *handler.Properties {
	p := handler.DefaultProperties()
	table := propertiesOf(p)
	known := "enable.NAME"
	for _, row := range table {
		known += ", " + row.name
	}
	fields, switches, spellings := winners{}, winners{}, winners{}
	for _, e := range b.entries {
		row := slices.IndexFunc(table, func(row property) bool { return e.key.is(row.name) || e.key.is(row.kotlinName) })
		switch rest, isSwitch := e.key.cut("enable"); {
		case row >= 0:
			b.offer(fields, table[row].name, e)
		case isSwitch && rest.mapKey() != "":
			e.key = rest
			b.offer(switches, rest.mapKey(), e)
			spellings[rest.mapID()] = e
		case !isSwitch || len(rest) > 0 || strings.TrimSpace(e.value) != "":
			b.unknown(e, known)
		}
	}
	for _, row := range table {
		if e, ok := fields[row.name]; ok {
			b.bind(e, func(value string) error { return row.setValid(p, e, value) })
		}
	}
	bindSwitches(b, switches, spellings, p)
	return p
}

// setValid validates after each field, so that an error names the entry with the bad value.
func (row property) setValid(p *handler.Properties, e entry, value string) error {
	if n, err := parseInt(value); err == nil {
		value = strconv.Itoa(n) // A number of milliseconds may be hexadecimal too.
	} else if strings.HasSuffix(e.key.id(), "millis") {
		return err
	}
	valid := *p
	err := cmp.Or(row.set(value), p.Validate())
	if err != nil {
		*p = valid
	}
	return err
}

// bindSwitches sets p.Enable. The winners are given by handler name, and by mapID.
func bindSwitches(b *binder, switches, spellings winners, p *handler.Properties) {
	if len(switches) > 0 {
		p.Enable = map[string]bool{}
	}
	for _, name := range slices.Sorted(maps.Keys(switches)) {
		// A handler looks for its exact name first. So when a later source spells the
		// name in another way, its value must be stored under this spelling too.
		w := switches[name]
		for _, other := range []entry{spellings[w.key.mapID()], switches[canonical(name)]} {
			if other.source > w.source {
				w = other
			}
		}
		b.bind(w, func(value string) (err error) {
			p.Enable[name], err = parseBool(value)
			return err
		})
	}
}
