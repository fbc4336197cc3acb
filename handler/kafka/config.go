package kafka

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/handler"
)

// ErrIgnore is for Config.Decode to return, for a record that needs no handling.
var ErrIgnore = errors.New("kafka: ignore this record")

// Config describes a [Consumer] of events of type E. It needs a Source, a Handler,
// Decode, and one of DeadLetterTopic and OnFailure.
type Config[E any] struct {
	Source Source
	// Handler is as for handler.New, with these differences. A MaxWait of 0 means
	// ten times DebounceTime, since a key that is never handled would hold back its
	// partition's commits for good. With no Timestamp, lag is counted from the
	// record's. The Source has the limits, so MaxPending, MaxPendingPerPartition,
	// QueueCap, BufferSize and CatchUpKeys are not used. Nor is RevisitAfter. The emitted context that
	// Context is given has the values of the record's Context, and [RecordFrom] finds
	// the record in it.
	Handler handler.Config[E]
	// Decode makes an event of a record, which it must not change. It gets
	// tombstones, whose Value is nil, and records with no key. [ErrIgnore] settles the
	// record. Any other error, or a panic in it or in a key function, is a failure that
	// is not retried. Calls for different partitions may overlap.
	Decode func(*kgo.Record) (E, error)
	// DeadLetterTopic gets each record that failed or could not be decoded, with the
	// cause in its headers. One that is too large for the topic is trimmed: see
	// [HeaderOmitted]. If a write is refused for good, the consumer stops.
	DeadLetterTopic string
	// OnFailure says what to do with such a record if there is no DeadLetterTopic.
	OnFailure FailurePolicy
	// SkipWhileDisabled makes a disabled handler go on reading, and commit what it
	// skips. By default it stops reading, and misses nothing.
	SkipWhileDisabled bool
}

// A FailurePolicy says what becomes of a record that failed or could not be decoded.
type FailurePolicy int

const (
	// Stop stops the consumer, with no commit past the record.
	Stop FailurePolicy = iota + 1
	// Skip logs the record, and commits past it.
	Skip
)

func (c *Config[E]) validate() error {
	choice := need(c.OnFailure == Stop || c.OnFailure == Skip,
		"Config needs a DeadLetterTopic, or an OnFailure of Stop or Skip, got %d", c.OnFailure)
	if c.DeadLetterTopic != "" {
		choice = errors.Join(
			need(c.OnFailure == 0, "Config must not have both a DeadLetterTopic and an OnFailure"),
			need(!slices.Contains(c.Source.Topics, c.DeadLetterTopic),
				"Config.DeadLetterTopic must not be one of Source.Topics, got %q", c.DeadLetterTopic),
		)
	}
	return errors.Join(c.Source.validate(), need(c.Decode != nil, "Config.Decode must not be nil"), choice)
}

func (c *Config[E]) properties() *handler.Properties {
	props := *cmp.Or(c.Handler.Properties, handler.DefaultProperties())
	if props.MaxWait == 0 && props.DebounceTime > 0 {
		props.MaxWait = 10 * min(props.DebounceTime, math.MaxInt64/10)
	}
	// Records that the handler held back would keep a flush from reaching it.
	props.MaxPending, props.QueueCap = math.MaxInt, math.MaxInt
	props.RevisitAfter = 0          // A record that fails becomes a dead letter.
	props.CatchUpKeys = math.MaxInt // Kept events count towards Source.MaxRecords.
	if c.SkipWhileDisabled {
		props.CatchUpKeys = 0
	}
	return &props
}
