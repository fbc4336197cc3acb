package kafka

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The headers that a dead letter has besides those of the original record. Each is
// one line of UTF-8 text, of at most 1,024 bytes.
const (
	// HeaderReason is "failed" or "undecodable".
	HeaderReason = "sluice-reason"
	// HeaderError is the text of the last error.
	HeaderError = "sluice-error"
	// HeaderAttempts is how many times Handle was called.
	HeaderAttempts = "sluice-attempts"
	// HeaderHandler and HeaderGroup say who gave up on the record.
	HeaderHandler = "sluice-handler"
	HeaderGroup   = "sluice-group"
	// HeaderTopic, HeaderPartition and HeaderOffset say where the original is.
	HeaderTopic     = "sluice-topic"
	HeaderPartition = "sluice-partition"
	HeaderOffset    = "sluice-offset"
)

const maxHeaderBytes = 1024

type deadLetter struct {
	*delivery
	reason   string
	cause    error
	attempts int
}

// writeDeadLetters has a goroutine of its own, since Produce can block and a hook
// must not. A write is not given its partition's context: ending that would also
// fail the letters of other partitions that the client has batched with it.
func (c *Consumer[E]) writeDeadLetters() {
	ctx := c.member.connected
	for letter, ended := range c.deadLetters.Flux().All(ctx) {
		if ended != nil || letter.dropped() {
			continue
		}
		c.member.client.Produce(ctx, c.address(letter), func(_ *kgo.Record, err error) {
			if err == nil {
				letter.settle()
				return
			}
			c.stopAt(letter.delivery, fmt.Errorf("writing to dead-letter topic %q: %w; the record's own failure: %w",
				c.cfg.DeadLetterTopic, err, letter.cause))
		})
	}
}

func (c *Consumer[E]) address(letter deadLetter) *kgo.Record {
	original := letter.record
	ours := []kgo.RecordHeader{
		header(HeaderReason, letter.reason),
		header(HeaderError, fmt.Sprint(letter.cause)), // It survives an Error method that panics.
		header(HeaderAttempts, strconv.Itoa(letter.attempts)),
		header(HeaderHandler, c.Name()),
		header(HeaderGroup, c.member.Group),
		header(HeaderTopic, original.Topic),
		header(HeaderPartition, strconv.Itoa(int(original.Partition))),
		header(HeaderOffset, strconv.FormatInt(original.Offset, 10)),
	}
	// A letter that was replayed and failed again has only its latest cause.
	theirs := slices.DeleteFunc(slices.Clone(original.Headers), func(h kgo.RecordHeader) bool {
		return slices.ContainsFunc(ours, func(our kgo.RecordHeader) bool { return our.Key == h.Key })
	})
	return &kgo.Record{Topic: c.cfg.DeadLetterTopic, Key: original.Key, Value: original.Value, Headers: append(theirs, ours...)}
}

func header(key, text string) kgo.RecordHeader {
	text = strings.Map(func(r rune) rune { // It also replaces what is not UTF-8.
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
	if len(text) > maxHeaderBytes {
		text = strings.ToValidUTF8(text[:maxHeaderBytes-len("…")], "") + "…"
	}
	return kgo.RecordHeader{Key: key, Value: []byte(text)}
}
