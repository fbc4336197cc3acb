package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// checkClient finds the mistakes that the client would put up with in silence.
func (m *member) checkClient(ctx context.Context, deadLetterTopic string) error {
	rebalance, _ := m.client.OptValue(kgo.RebalanceTimeout).(time.Duration)
	if err := errors.Join(
		need(m.DrainTimeout < rebalance,
			"Source.DrainTimeout must be less than the client's RebalanceTimeout of %v, got %v", rebalance, m.DrainTimeout),
		need(deadLetterTopic == "" || m.client.OptValue(kgo.RequiredAcks) != kgo.NoAck(),
			"Config.DeadLetterTopic needs acknowledged writes, but Source.Options has kgo.NoAck"),
		need(deadLetterTopic == "" || flushesItself(m.client),
			"Config.DeadLetterTopic needs writes to be sent, but Source.Options has kgo.ManualFlushing"),
		need(deadLetterTopic == "" || !m.matches(deadLetterTopic),
			"Config.DeadLetterTopic must not match a pattern in Source.Topics, got %q; anchor the pattern, or exclude it",
			deadLetterTopic),
	); err != nil {
		return err
	}
	if err := m.client.Ping(ctx); err != nil {
		return fmt.Errorf("no broker answered: %w", err)
	}
	var topics []string
	if regex, _ := m.client.OptValue(kgo.ConsumeRegex).(bool); !regex {
		topics = append(topics, m.Topics...)
	}
	if deadLetterTopic != "" {
		topics = append(topics, deadLetterTopic)
	}
	return m.warnOfMissing(ctx, topics)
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
	regex, _ := m.client.OptValue(kgo.ConsumeRegex).(bool)
	excluded, _ := m.client.OptValue(kgo.ConsumeExcludeTopics).([]string)
	return regex && slices.ContainsFunc(m.Topics, matchesTopic) && !slices.ContainsFunc(excluded, matchesTopic)
}

// warnOfMissing only warns, as a topic may be created later.
func (m *member) warnOfMissing(ctx context.Context, topics []string) error {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = make([]kmsg.MetadataRequestTopic, len(topics)) // Not nil, which would mean all.
	for i := range topics {
		request.Topics[i].Topic = &topics[i]
	}
	response, err := request.RequestWith(ctx, m.client)
	if err != nil {
		return fmt.Errorf("looking up topics %q: %w", topics, err)
	}
	for _, topic := range response.Topics {
		if err := kerr.ErrorForCode(topic.ErrorCode); err != nil && topic.Topic != nil {
			m.Logger.WarnContext(ctx, "topic is not available", "topic", *topic.Topic, "error", err)
		}
	}
	return nil
}

// clientLog passes on the client's warnings, which are the only sign of an outage.
type clientLog struct{ log *slog.Logger }

func (clientLog) Level() kgo.LogLevel { return kgo.LogLevelWarn }

func (c clientLog) Log(_ kgo.LogLevel, message string, keysAndValues ...any) {
	c.log.Warn(message, keysAndValues...)
}
