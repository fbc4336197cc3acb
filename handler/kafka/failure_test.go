package kafka_test

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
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

func TestStopPolicy(t *testing.T) {
	for value, want := range map[string]error{"broken": errBroken, "garbled": errGarbled} {
		t.Run(value, func(t *testing.T) {
			c := newCluster(t, 1)
			c.send(0, "a=slow", "b="+value, "c=1")
			r := c.newRig().start()
			r.awaitLog("consumer is stopping")
			r.letGo("a")
			await(t, r.Done())
			assert.ErrorIs(t, r.Err(), want)
			assert.ErrorContains(t, r.Err(), "partition 0, offset 1")
			assert.Equal(t, r.Err(), r.stop())
			c.assertCommitted(1)
			assert.Empty(t, c.members(t))
		})
	}
}

func TestFailureDoesNotWaitForEverForOtherWork(t *testing.T) {
	c := newCluster(t, 1)
	r := c.newRig()
	r.cfg.Source.DrainTimeout = 10 * time.Millisecond
	c.send(0, "a=deaf", "b=garbled")
	await(t, r.start().Done())
	assert.ErrorIs(t, r.Err(), errGarbled)
	c.assertCommitted(0)
}

func TestErrorThatTheClientCannotGetOver(t *testing.T) {
	c := newCluster(t, 1)
	r := c.newRig(kgo.SessionTimeout(100 * time.Millisecond)).start() // It is below the broker's least.
	await(t, r.Done())
	assert.ErrorIs(t, r.Err(), kerr.InvalidSessionTimeout)
}

func TestRefusedCommits(t *testing.T) {
	c := newCluster(t, 1)
	if c.fake == nil {
		t.Skip("a real broker cannot be told to refuse")
	}
	refusal := kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.GroupAuthorizationFailed, Count: -1}
	fault := c.fake.Fault(refusal)
	c.send(0, "a=1")
	r := c.newRig().start()
	r.awaitOutcome(handler.Handled, "a=1")
	r.awaitLog("could not commit, and will try again")
	fault.Remove()
	c.awaitCommitted(1)

	c.fake.Fault(refusal)
	c.send(0, "b=1")
	r.awaitOutcome(handler.Handled, "a=1", "b=1")
	assert.ErrorIs(t, r.stop(), kerr.GroupAuthorizationFailed)
}

func TestMissingTopicIsLoggedAndAwaited(t *testing.T) {
	c := newCluster(t, 1)
	r := c.newRig(kgo.MetadataMaxAge(50 * time.Millisecond))
	r.cfg.Source.Topics = []string{c.group + "-later"}
	r.start().awaitLog("topic is not available")
	c.produce(records(c.newTopic("later", 1, nil), 0, "a=1")...)
	r.awaitOutcome(handler.Handled, "a=1")
}

func TestMistakesInTheConfig(t *testing.T) {
	type config = kafka.Config[event]
	c := newCluster(t, 1)
	adding := func(options ...kgo.Opt) func(*config) {
		return func(cfg *config) {
			cfg.Source.Options = append(cfg.Source.Options, options...)
			cfg.OnFailure, cfg.DeadLetterTopic = 0, "dead"
		}
	}
	for want, spoil := range map[string]func(*config){
		"Source.Group must not be empty":              func(cfg *config) { cfg.Source.Group = "" },
		"Source.Topics must name topics":              func(cfg *config) { cfg.Source.Topics = nil },
		"MaxRecords must not be negative, got -1":     func(cfg *config) { cfg.Source.MaxRecords = -1 },
		"MaxBytes must not be negative":               func(cfg *config) { cfg.Source.MaxBytes = -1 },
		"CommitInterval must not be negative":         func(cfg *config) { cfg.Source.CommitInterval = -1 },
		"DrainTimeout must not be negative":           func(cfg *config) { cfg.Source.DrainTimeout = -1 },
		"RebalanceTimeout of 1m0s, got 1h0m0s":        func(cfg *config) { cfg.Source.DrainTimeout = time.Hour },
		"Config.Decode must not be nil":               func(cfg *config) { cfg.Decode = nil },
		"Config.Handle must not be nil":               func(cfg *config) { cfg.Handler.Handle = nil },
		"Config.PartitionKey must not be nil":         func(cfg *config) { cfg.Handler.PartitionKey = nil },
		"DebounceTime must not be negative":           func(cfg *config) { cfg.Handler.Properties.DebounceTime = -1 },
		"DeadLetterTopic, or an OnFailure of Stop or": func(cfg *config) { cfg.OnFailure = 0 },
		"must not have both":                          func(cfg *config) { cfg.DeadLetterTopic = "dead" },
		"must not be one of Source.Topics":            func(cfg *config) { cfg.OnFailure, cfg.DeadLetterTopic = 0, c.topic },
		"needs acknowledged writes":                   adding(kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite()),
		"has kgo.ManualFlushing":                      adding(kgo.ManualFlushing()),
		"must not match a pattern in Source.Topics": func(cfg *config) {
			adding(kgo.ConsumeRegex())(cfg)
			cfg.DeadLetterTopic = c.topic + "-dead"
		},
		"Source.Options: ": adding(kgo.AutoCommitMarks()),
		"no broker answered": adding(kgo.Dialer(func(context.Context, string, string) (net.Conn, error) {
			return nil, errBroken
		})),
	} {
		cfg := c.newRig().cfg
		spoil(&cfg)
		_, err := kafka.NewConsumer(t.Context(), cfg)
		assert.ErrorContains(t, err, want)
	}
	_, err := kafka.NewReceiver(t.Context(), kafka.Source{})
	assert.EqualError(t, err, "kafka: Source.Group must not be empty\nSource.Topics must name topics, got []")
}
