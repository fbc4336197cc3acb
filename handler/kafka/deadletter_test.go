package kafka_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/kafka"
)

func headers(t *testing.T, r *kgo.Record) map[string]string {
	all := map[string]string{}
	for _, h := range r.Headers {
		assert.NotContains(t, all, h.Key)
		all[h.Key] = string(h.Value)
	}
	return all
}

func TestDeadLetterKeepsTheRecordAndNamesTheCause(t *testing.T) {
	c := newCluster(t, 2)
	r := c.newRig().withDeadLetters(nil).start()
	all := records(c.topic, 1, "a=1", "b=broken")
	all[1].Headers = []kgo.RecordHeader{{Key: "trace", Value: []byte("7")}, {Key: kafka.HeaderError, Value: []byte("old")}}
	c.produce(all...)
	c.awaitCommitted(-1, 2)

	letter := c.read(r.cfg.DeadLetterTopic, 1)[0]
	assert.Equal(t, "b=broken", string(letter.Key)+"="+string(letter.Value))
	got := headers(t, letter)
	assert.Regexp(t, `^handler "rig": event b: .*broken$`, got[kafka.HeaderError])
	delete(got, kafka.HeaderError)
	assert.Equal(t, map[string]string{
		"trace": "7", "sluice-reason": "failed", "sluice-attempts": "2", "sluice-handler": "rig",
		"sluice-group": c.group, "sluice-topic": c.topic, "sluice-partition": "1", "sluice-offset": "1",
	}, got)
}

// The letter is as version 1 stored it, so none of its names may come from a constant.
func TestStoredDeadLetterIsReplayedWhole(t *testing.T) {
	stored := map[string]string{
		"trace": "7", "sluice-reason": "failed", "sluice-error": "no index", "sluice-attempts": "4", "sluice-handler": "old",
		"sluice-group": "indexer", "sluice-topic": "edits", "sluice-partition": "3", "sluice-offset": "41", "sluice-omitted": "value",
	}
	c := newCluster(t, 1)
	letter := &kgo.Record{Topic: c.topic, Key: []byte("k"), Value: []byte{}}
	for name, value := range stored {
		letter.Headers = append(letter.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
	}
	c.produce(letter)
	r := c.newRig().withDeadLetters(nil)
	r.cfg.Decode = func(record *kgo.Record) (event, error) {
		assert.Equal(t, stored, headers(t, record))
		assert.Equal(t, "value", headers(t, record)[kafka.HeaderOmitted])
		return event{}, errGarbled
	}
	r.start()

	again := c.read(r.cfg.DeadLetterTopic, 1)[0]
	assert.Equal(t, []byte("k"), again.Key)
	assert.Equal(t, []byte{}, again.Value)
	assert.Equal(t, map[string]string{
		"trace": "7", "sluice-reason": "undecodable", "sluice-error": "garbled", "sluice-attempts": "0", "sluice-handler": "rig",
		"sluice-group": c.group, "sluice-topic": c.topic, "sluice-partition": "0", "sluice-offset": "0", "sluice-omitted": "value",
	}, headers(t, again))
}

func TestUndecodableRecords(t *testing.T) {
	c := newCluster(t, 1)
	r := c.newRig().withDeadLetters(nil)
	r.cfg.Decode = func(record *kgo.Record) (event, error) {
		switch string(record.Key) {
		case "panic":
			panic("in Decode")
		case "text":
			return event{}, errors.New("one\r\ntwo\x00\x1b\xff" + strings.Repeat("é", 5000))
		}
		return event{string(record.Key), string(record.Value[:1])}, nil
	}
	r.cfg.Handler.PartitionKey = func(e event) string { return e.key[:1] }
	r.cfg.Handler.DebounceKey = func(e event) string { return e.key[:2] }
	c.send(0, "panic=1", "text=1", "=1", "k=1")
	c.produce(&kgo.Record{Topic: c.topic, Key: []byte("tombstone")})
	c.send(0, "good=1")
	r.start().awaitOutcome(handler.Handled, "good=1")
	c.awaitCommitted(6)
	assert.EqualValues(t, 5, r.Stats().Refused)

	letters := c.read(r.cfg.DeadLetterTopic, 5)
	for i, want := range []string{"panic: in Decode", "one  two  \uFFFDéé", "[:1] with length 0", "[:2] with length 1", "out of range"} {
		got := headers(t, letters[i])
		assert.Equal(t, "undecodable", got[kafka.HeaderReason])
		assert.Contains(t, got[kafka.HeaderError], want)
		assert.LessOrEqual(t, len(got[kafka.HeaderError]), 1024)
		assert.True(t, utf8.ValidString(got[kafka.HeaderError]))
	}
	assert.Nil(t, letters[4].Value)
}

func TestRecordIsNotSettledUntilItsDeadLetterIsWritten(t *testing.T) {
	c := newCluster(t, 1)
	r := c.newRig().withDeadLetters(nil)
	held, release := r.network.hold(kmsg.Produce)
	c.send(0, "a=1", "b=broken", "c=1")
	r.start().awaitOutcome(handler.Handled, "a=1", "c=1")
	await(t, held)
	stopped := r.stopInBackground()
	c.awaitCommitted(1)
	assert.Empty(t, stopped)
	release()
	require.NoError(t, await(t, stopped))
	c.assertCommitted(3)
}

func TestDeadLetterWriteThatFailsStopsTheConsumer(t *testing.T) {
	for name, test := range map[string]struct {
		arrange func(*rig)
		want    error
	}{
		"no such topic": {func(r *rig) { r.withDeadLetters(nil).cfg.DeadLetterTopic += "-missing" }, kerr.UnknownTopicOrPartition},
		"too large":     {func(r *rig) { r.withDeadLetters(map[string]*string{"max.message.bytes": new("100")}) }, kerr.MessageTooLarge},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 1)
			r := c.newRig()
			test.arrange(r)
			c.send(0, "a=1", rand.Text()+"=broken", "c=1")
			await(t, r.start().Done())
			assert.ErrorIs(t, r.Err(), test.want)
			assert.ErrorIs(t, r.Err(), errBroken)
			assert.ErrorContains(t, r.Err(), "partition 0, offset 1: writing to dead-letter topic")
			c.assertCommitted(1)
		})
	}
}

func noise(n int) []byte {
	data := make([]byte, n)
	rand.Read(data)
	return data
}

func TestDeadLetterThatIsTooLargeIsTrimmed(t *testing.T) {
	const brokerLimit = 20_000
	for name, test := range map[string]struct {
		record  kgo.Record
		omitted string
		key     string
	}{
		"in its value": {kgo.Record{Key: []byte("k"), Value: noise(brokerLimit - 100)}, "value", "k"},
		"in its key":   {kgo.Record{Key: noise(brokerLimit - 100)}, "key, value, headers", ""},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 1)
			r := c.newRig().withDeadLetters(map[string]*string{"max.message.bytes": new(strconv.Itoa(brokerLimit))})
			r.cfg.Decode = func(*kgo.Record) (event, error) { return event{}, errGarbled }
			test.record.Topic = c.topic
			c.produce(&test.record)
			r.start()
			c.awaitCommitted(1)
			letter := c.read(r.cfg.DeadLetterTopic, 1)[0]
			assert.Equal(t, test.omitted, headers(t, letter)[kafka.HeaderOmitted])
			assert.Equal(t, "0", headers(t, letter)[kafka.HeaderOffset])
			assert.Equal(t, test.key, string(letter.Key))
			assert.Equal(t, []byte{}, letter.Value, "it is empty, and no tombstone")
			assert.Contains(t, r.log.String(), "so it is trimmed")
			assert.NoError(t, r.stop())
		})
	}
}

func TestDeadLettersThatAreTooLargeOnlyTogetherAreWrittenWhole(t *testing.T) {
	const n = 6
	c := newCluster(t, 1)
	r := c.newRig(kgo.ProducerLinger(100 * time.Millisecond)).withDeadLetters(map[string]*string{"max.message.bytes": new("20000")})
	r.cfg.Decode = func(*kgo.Record) (event, error) { return event{}, errGarbled }
	for range n {
		c.produce(&kgo.Record{Topic: c.topic, Value: noise(15_000)})
	}
	r.start()
	c.awaitCommitted(n)
	var offsets []string
	for _, letter := range c.read(r.cfg.DeadLetterTopic, n) {
		assert.Len(t, letter.Value, 15_000)
		assert.NotContains(t, headers(t, letter), kafka.HeaderOmitted)
		offsets = append(offsets, headers(t, letter)[kafka.HeaderOffset])
	}
	assert.ElementsMatch(t, []string{"0", "1", "2", "3", "4", "5"}, offsets)
}

func TestDeadLetterThatOnlyTheClientsDefaultWouldRefuseIsWrittenWhole(t *testing.T) {
	c := newCluster(t, 1)
	large := map[string]*string{"max.message.bytes": new("4000000")}
	r := c.newRig().withDeadLetters(large)
	r.cfg.Source.Topics = []string{c.newTopic("large", 1, large)}
	r.cfg.Decode = func(*kgo.Record) (event, error) { return event{}, errGarbled }
	value := noise(3_000_000)
	producer := c.newClient(kgo.ProducerBatchMaxBytes(4_000_000))
	require.NoError(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: r.cfg.Source.Topics[0], Value: value}).FirstErr())
	r.start()
	assert.True(t, bytes.Equal(value, c.read(r.cfg.DeadLetterTopic, 1)[0].Value))
}

func TestBurstOfDeadLettersKeepsToATopicsDefaultLimit(t *testing.T) {
	const n = 40
	c := newCluster(t, 1)
	writes := c.needFake().Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: c.group + "-dead", Count: -1, Observe: true,
		When: func(r kmsg.Request) bool {
			return len(r.(*kmsg.ProduceRequest).Topics[0].Partitions[0].Records) > 1_000_000
		}})
	r := c.newRig(kgo.ProducerLinger(200 * time.Millisecond)).withDeadLetters(nil)
	r.cfg.Decode = func(*kgo.Record) (event, error) { return event{}, errGarbled }
	for range n {
		c.produce(&kgo.Record{Topic: c.topic, Value: noise(100_000)})
	}
	r.start()
	c.awaitCommitted(n)
	assert.Zero(t, writes.Hits())
}

func TestDeadLetterTopicIsDeletedAndCreatedAgain(t *testing.T) {
	for name, options := range map[string][]kgo.Opt{"by ID": nil, "by name": {byName()}, "no IDs": {noTopicIDs()}} {
		for _, failMeanwhile := range []bool{false, true} {
			t.Run(name+"/"+strconv.FormatBool(failMeanwhile), func(t *testing.T) {
				c := newCluster(t, 1)
				r := c.newRig(options...).withDeadLetters(nil).start()
				c.send(0, "a=broken")
				c.awaitCommitted(1)
				c.deleteTopic(r.cfg.DeadLetterTopic)
				if failMeanwhile {
					c.send(0, "b=broken")
					r.awaitLog("waiting for the dead-letter topic")
					c.assertCommitted(1)
					c.newTopic("dead", 1, nil)
				} else {
					c.newTopic("dead", 1, nil)
					c.send(0, "b=broken")
				}
				c.awaitCommitted(2)
				c.send(0, "c=broken")
				c.awaitCommitted(3)
				letters := c.read(r.cfg.DeadLetterTopic, 2)
				assert.Equal(t, "b c", string(letters[0].Key)+" "+string(letters[1].Key))
				assert.NoError(t, r.stop())
			})
		}
	}
}
