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
	// HeaderOmitted is only on a letter that its topic refused as too large. It names
	// what was left out, and is "value" or "key, value, headers".
	HeaderOmitted = "sluice-omitted"
)

const (
	maxHeaderBytes = 1024
	// maxBatchBytes keeps the letters that are written together within a topic's default limit.
	maxBatchBytes = 512 << 10
)

// leaveLimitToBroker lifts the client's limit on a batch, which knows nothing of the
// topic's. The client keeps it within the size of a request, but only for a named topic.
func leaveLimitToBroker(topic string) int32 {
	if topic == "" {
		return 512
	}
	return 1 << 30
}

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
	refusal  error // of its first write
}

// writeDeadLetters has a goroutine of its own, since Produce can block and a hook
// must not. A write is not given its partition's context: ending that would also
// fail the letters of other partitions that the client has batched with it.
func (c *Consumer[E]) writeDeadLetters() {
	for letter, ended := range c.deadLetters.Flux().All(c.member.connected) {
		if ended != nil || letter.partition.dropped() {
			continue
		}
		client := letter.partition.conn.client
		if letter.refusal != nil {
			c.overcomeRefusal(letter)
			continue
		}
		if client.BufferedProduceBytes()+int64(letter.size.bytes) > maxBatchBytes {
			_ = client.Flush(client.Context()) // If that has ended, so does the write.
		}
		client.Produce(client.Context(), c.address(letter, omitNothing), func(_ *kgo.Record, err error) {
			if letter.refusal = err; tooLarge(err) || suggestsDeletion(err) {
				c.queueDeadLetter(letter)
			} else {
				c.afterWrite(letter, err)
			}
		})
	}
}

// queueDeadLetter can be refused only once the member has abandoned all of its work.
func (c *Consumer[E]) queueDeadLetter(letter deadLetter) { _ = c.deadLetters.TryEmit(letter) }

func (c *Consumer[E]) overcomeRefusal(letter deadLetter) {
	err := letter.refusal
	if tooLarge(err) {
		err = c.writeAlone(letter)
	}
	if suggestsDeletion(err) && c.awaitTopic(letter.partition.conn, err) {
		letter.release()
	} else {
		c.afterWrite(letter, err)
	}
}

// writeAlone writes a letter in a batch of its own, and leaves out as much as it must. A
// broker refuses a whole batch as too large, so only this shows whether the letter is.
func (c *Consumer[E]) writeAlone(letter deadLetter) (err error) {
	client := letter.partition.conn.client
	_ = client.Flush(client.Context()) // If that has ended, so does the write.
	for _, omitted := range []string{omitNothing, omitValue, omitEverything} {
		if err = client.ProduceSync(client.Context(), c.address(letter, omitted)).FirstErr(); !tooLarge(err) {
			break
		}
		c.member.warnings.warn("a dead letter is too large for its topic, so it is trimmed", "record", letter.String())
	}
	return err
}

// awaitTopic waits for a dead-letter topic that has been deleted to be there again, and
// has a new connection read the record again. This client may never be able to write it:
// after a purge, the broker can take a letter for a repeat, and drop it. It reports false
// for a topic that has never been there, which is more likely a mistake.
func (c *Consumer[E]) awaitTopic(conn *connection, refusal error) bool {
	topic := c.cfg.DeadLetterTopic
	existed := conn.hadDeadLetterTopic.Load()
	err := conn.retry(conn.reading, "waiting for the dead-letter topic", func(error) bool { return existed }, func() error {
		if topics, _ := conn.lookUp(conn.reading, topic); !available(topic, topics) {
			return refusal
		}
		return nil
	})
	if err != nil && !existed {
		return false
	}
	conn.replace(fmt.Errorf("dead-letter topic %q was deleted and created again", topic))
	return true
}

func tooLarge(err error) bool {
	return errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge)
}

func (c *Consumer[E]) afterWrite(letter deadLetter, err error) {
	if err == nil {
		c.member.hadDeadLetterTopic.Store(true)
		letter.settle()
		return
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
