package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// newClient puts the user's options between Sluice's defaults and what it depends on.
func (m *member) newClient() (*kgo.Client, error) {
	start, err := newStarter(m)
	if err != nil {
		return nil, err
	}
	return kgo.NewClient(slices.Concat(
		[]kgo.Opt{
			kgo.WithLogger(m.warnings),
			kgo.FetchMaxWait(500 * time.Millisecond), // A resumed partition waits for the fetch in flight.
		},
		m.Options,
		[]kgo.Opt{
			kgo.WithContext(m.connected),
			kgo.WithHooks(&m.contact),
			kgo.ConsumerGroup(m.Group),
			kgo.ConsumeTopics(m.Topics...),
			kgo.DisableAutoCommit(),
			kgo.BlockRebalanceOnPoll(),
			kgo.KeepControlRecords(),       // Otherwise a commit would stop short of a transaction's marker.
			kgo.KeepRetryableFetchErrors(), // Otherwise a partition could fail for ever in silence.
			kgo.OnPartitionsAssigned(m.onAssigned),
			kgo.OnOffsetsFetched(start.onFetched),
			kgo.AdjustFetchOffsetsFn(start.adjust),
			kgo.OnPartitionsRevoked(m.onRevoked),
			kgo.OnPartitionsLost(m.onLost),
		},
	)...)
}

// checkClient finds the mistakes that the client would put up with in silence.
func (m *member) checkClient(ctx context.Context) error {
	rebalance, _ := m.client.OptValue(kgo.RebalanceTimeout).(time.Duration)
	if err := errors.Join(
		need(m.DrainTimeout < rebalance,
			"Source.DrainTimeout must be less than the client's RebalanceTimeout of %v, got %v", rebalance, m.DrainTimeout),
		m.checkDeadLetterOptions(),
	); err != nil {
		return err
	}
	if err := m.client.Ping(ctx); err != nil {
		return fmt.Errorf("no broker answered: %w", err)
	}
	return m.noteTopics(ctx)
}

func (m *member) checkDeadLetterOptions() error {
	topic := m.deadLetterTopic
	if topic == "" {
		return nil
	}
	return errors.Join(
		need(awaitsAcks(m.client), "Config.DeadLetterTopic needs acknowledged writes, but Source.Options has kgo.NoAck"),
		need(flushesItself(m.client), "Config.DeadLetterTopic needs writes to be sent, but Source.Options has kgo.ManualFlushing"),
		need(canWriteTo(m.client, topic),
			"Config.DeadLetterTopic would get nothing, as Source.Options has kgo.DefaultProduceTopicAlways for another topic"),
		need(!m.matches(topic),
			"Config.DeadLetterTopic must not match a pattern in Source.Topics, got %q; anchor the pattern, or exclude it", topic),
	)
}

func awaitsAcks(client *kgo.Client) bool { return client.OptValue(kgo.RequiredAcks) != kgo.NoAck() }

// canWriteTo reports whether a record that names topic, or no topic, goes where it says.
func canWriteTo(client *kgo.Client, topic string) bool {
	always, _ := client.OptValue(kgo.DefaultProduceTopicAlways).(bool)
	return !always || topic == "" || client.OptValue(kgo.DefaultProduceTopic) == topic
}

func flushesItself(client *kgo.Client) bool {
	manual, _ := client.OptValue(kgo.ManualFlushing).(bool)
	return !manual
}

// matches reports whether the client reads topic by a pattern. Patterns are not anchored.
func (m *member) matches(topic string) bool {
	matchesTopic := func(pattern string) bool {
		matched, _ := regexp.MatchString(pattern, topic) // The client has compiled it.
		return matched
	}
	excluded, _ := m.client.OptValue(kgo.ConsumeExcludeTopics).([]string)
	return m.readsByPattern() && slices.ContainsFunc(m.Topics, matchesTopic) && !slices.ContainsFunc(excluded, matchesTopic)
}

func (m *member) readsByPattern() bool {
	regex, _ := m.client.OptValue(kgo.ConsumeRegex).(bool)
	return regex
}

// noteTopics sets topicsAtStart. It only warns of a missing topic, which may be created later.
func (m *member) noteTopics(ctx context.Context) (err error) {
	var named []string
	if m.deadLetterTopic != "" {
		named = append(named, m.deadLetterTopic)
	}
	asked := []string(nil) // Any topic might match a pattern.
	if !m.readsByPattern() {
		named = append(named, m.Topics...)
		asked = named
	}
	if m.topicsAtStart, err = m.lookUp(ctx, asked); err != nil {
		return err
	}
	for _, name := range named {
		if topic := m.topicsAtStart[name]; !topic.listed || topic.err != nil {
			m.Logger.WarnContext(ctx, "topic is not available", "topic", name, "error", cmp.Or[error](topic.err, kerr.UnknownTopicOrPartition))
		}
	}
	return nil
}
