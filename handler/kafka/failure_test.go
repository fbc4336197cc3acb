package kafka_test

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/kafka"
)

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
	refusal := kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.GroupAuthorizationFailed, Count: -1}
	fault := c.needFake().Fault(refusal)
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

func TestLastCommitIsTriedAgain(t *testing.T) {
	for _, code := range []*kerr.Error{kerr.RequestTimedOut, kerr.CoordinatorLoadInProgress, kerr.UnknownTopicOrPartition} {
		for name, takeAway := range map[string]func(*rig){
			"shutdown": func(r *rig) { assert.NoError(r.cluster.t, r.stop()) },
			"revoke":   func(r *rig) { r.cluster.rebalance() },
		} {
			t.Run(name+"/"+code.Message, func(t *testing.T) {
				c := newCluster(t, 1)
				r := c.newRig(eager(), fewRetries())
				r.cfg.Source.CommitInterval = time.Hour
				r.cfg.Handler.Properties.DebounceTime = time.Hour
				c.needFake()
				r.start().awaitHeartbeats()
				c.send(0, "a=1")
				r.awaitAccepted(1)
				c.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: code, Count: 6})
				takeAway(r)
				c.awaitCommitted(1)
				assert.Equal(t, []string{"a=1"}, r.calls())
			})
		}
	}
}

func TestMissingTopicIsLoggedAndAwaited(t *testing.T) {
	c := newCluster(t, 1)
	r := c.newRig(kgo.MetadataMaxAge(50 * time.Millisecond))
	r.cfg.Source.Topics = []string{c.group + "-later"}
	r.start().awaitLog("topic is not available")
	c.produce(records(c.newTopic("later", 1, nil), 0, "a=1")...)
	r.awaitOutcome(handler.Handled, "a=1")
}

func TestTopicThatMayNotBeSeenIsRefusedAtOnce(t *testing.T) {
	c := newCluster(t, 1)
	c.needFake().Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Metadata}, Topic: c.topic, Err: kerr.TopicAuthorizationFailed, Count: -1})
	_, err := kafka.NewConsumer(t.Context(), c.newRig().cfg)
	assert.ErrorIs(t, err, kerr.TopicAuthorizationFailed)
	assert.ErrorContains(t, err, c.topic)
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
		"DefaultProduceTopicAlways for another topic": adding(kgo.DefaultProduceTopic("other"), kgo.DefaultProduceTopicAlways()),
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
