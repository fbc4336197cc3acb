package kafka

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/twmb/franz-go/pkg/kerr"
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
	// HeaderOmitted is only on a letter that was too large: see Config.TrimDeadLetters. It
	// names what was left out, and is "value" or "key, value, headers".
	HeaderOmitted = "sluice-omitted"
)

const maxHeaderBytes = 1024

// These are what a dead letter can leave out of the original record.
const (
	omitNothing    = ""
	omitValue      = "value"
	omitEverything = "key, value, headers"
)

type deadLetter struct {
	*delivery
	reason   string
	cause    error
	attempts int
	alone    bool // it was refused as too large, perhaps because of its batch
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
		if letter.alone {
			c.afterWrite(letter, c.writeAlone(letter))
			continue
		}
		c.member.client.Produce(ctx, c.address(letter, omitNothing), func(_ *kgo.Record, err error) {
			if letter.alone = tooLarge(err); letter.alone {
				c.queueDeadLetter(letter)
			} else {
				c.afterWrite(letter, err)
			}
		})
	}
}

func (c *Consumer[E]) queueDeadLetter(letter deadLetter) {
	if c.deadLetters.TryEmit(letter) != nil {
		letter.release() // The client has been closed.
	}
}

// writeAlone writes a letter in a batch of its own. A broker refuses a whole batch as
// too large, so only this shows whether the letter itself is.
func (c *Consumer[E]) writeAlone(letter deadLetter) error {
	ctx, client := c.member.connected, c.member.client
	if err := client.Flush(ctx); err != nil {
		return err
	}
	err := client.ProduceSync(ctx, c.address(letter, omitNothing)).FirstErr()
	for _, omitted := range []string{omitValue, omitEverything} {
		if c.cfg.TrimDeadLetters && tooLarge(err) {
			err = client.ProduceSync(ctx, c.address(letter, omitted)).FirstErr()
		}
	}
	return err
}

func tooLarge(err error) bool {
	return errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge)
}

func (c *Consumer[E]) afterWrite(letter deadLetter, err error) {
	if err == nil {
		letter.settle()
		return
	}
	if tooLarge(err) && !c.cfg.TrimDeadLetters {
		err = fmt.Errorf("%w (Config.TrimDeadLetters would leave out its value)", err)
	}
	c.stopAt(letter.delivery, fmt.Errorf("writing to dead-letter topic %q: %w; the record's own failure: %w",
		c.cfg.DeadLetterTopic, err, letter.cause))
}

func (c *Consumer[E]) address(letter deadLetter, omitted string) *kgo.Record {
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
	if omitted != omitNothing {
		ours = append(ours, header(HeaderOmitted, omitted))
	}
	// A letter that was replayed and failed again has only its latest cause.
	theirs := slices.DeleteFunc(slices.Clone(original.Headers), func(h kgo.RecordHeader) bool {
		return slices.ContainsFunc(ours, func(our kgo.RecordHeader) bool { return our.Key == h.Key })
	})
	key, value := original.Key, original.Value
	switch omitted { // What is left out is empty, as a nil value would be a tombstone.
	case omitValue:
		value = []byte{}
	case omitEverything:
		key, value, theirs = []byte{}, []byte{}, nil
	}
	return &kgo.Record{Topic: c.cfg.DeadLetterTopic, Key: key, Value: value, Headers: append(theirs, ours...)}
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
