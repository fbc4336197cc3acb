package kafka

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// option returns the value that client has for the option that constructor makes.
func option[T, F any](client *kgo.Client, constructor F) T {
	value, _ := client.OptValue(constructor).(T)
	return value
}

// readReplacedOptions finds what the client would have had in place of our own callbacks
// and decompressor, which call those. Only a client can read options, so it makes one that
// has no topics and never connects. That gets no hooks, which would take it for the real one.
func (c *connection) readReplacedOptions(start *starter) error {
	c.pools = option[[]kgo.Pool](c.client, kgo.WithPools)
	options := slices.DeleteFunc(slices.Clone(c.Options), func(o kgo.Opt) bool {
		_, ofGroup := o.(kgo.GroupOpt)
		return !ofGroup
	})
	reader, err := kgo.NewClient(append(options, kgo.ConsumerGroup(c.Group), kgo.DisableClientMetrics(), kgo.WithPools(c.pools...),
		kgo.MaxDecompressBatchBytes(option[int](c.client, kgo.MaxDecompressBatchBytes)))...)
	if err != nil {
		c.leave(grace)
		return err
	}
	defer reader.Close()
	start.userFetched = option[func(context.Context, *kgo.Client, *kmsg.OffsetFetchResponse) error](reader, kgo.OnOffsetsFetched)
	start.userAdjust = option[func(context.Context, topicOffsets) (topicOffsets, error)](reader, kgo.AdjustFetchOffsetsFn)
	c.budget.attach(c.client, option[kgo.Decompressor](reader, kgo.WithDecompressor))
	return nil
}

// check finds the mistakes that the client would put up with in silence.
func (c *connection) check(ctx context.Context) error {
	rebalance := option[time.Duration](c.client, kgo.RebalanceTimeout)
	if err := errors.Join(
		need(c.DrainTimeout < rebalance,
			"Source.DrainTimeout must be less than the client's RebalanceTimeout of %v, got %v", rebalance, c.DrainTimeout),
		c.checkDeadLetterOptions(),
	); err != nil {
		return err
	}
	if err := c.client.Ping(ctx); err != nil {
		return fmt.Errorf("no broker answered: %w", err)
	}
	return c.noteTopicsAtStart(ctx)
}

func (c *connection) checkDeadLetterOptions() error {
	topic := c.deadLetterTopic
	if topic == "" {
		return nil
	}
	return errors.Join(
		need(awaitsAcks(c.client), "Config.DeadLetterTopic needs acknowledged writes, but Source.Options has kgo.NoAck"),
		need(flushesItself(c.client), "Config.DeadLetterTopic needs writes to be sent, but Source.Options has kgo.ManualFlushing"),
		need(canWriteTo(c.client, topic),
			"Config.DeadLetterTopic would get nothing, as Source.Options has kgo.DefaultProduceTopicAlways for another topic"),
		need(!c.matches(topic),
			"Config.DeadLetterTopic must not match a pattern in Source.Topics, got %q; anchor the pattern, or exclude it", topic),
	)
}

func awaitsAcks(client *kgo.Client) bool { return client.OptValue(kgo.RequiredAcks) != kgo.NoAck() }

func flushesItself(client *kgo.Client) bool { return !option[bool](client, kgo.ManualFlushing) }

func readsByPattern(client *kgo.Client) bool { return option[bool](client, kgo.ConsumeRegex) }

// canWriteTo reports whether a record that names topic, or no topic, goes where it says.
func canWriteTo(client *kgo.Client, topic string) bool {
	return !option[bool](client, kgo.DefaultProduceTopicAlways) || topic == "" || client.OptValue(kgo.DefaultProduceTopic) == topic
}

// matches reports whether the client reads topic by a pattern. Patterns are not anchored.
func (c *connection) matches(topic string) bool {
	matchesTopic := func(pattern string) bool {
		matched, _ := regexp.MatchString(pattern, topic) // The client has compiled it.
		return matched
	}
	excluded := option[[]string](c.client, kgo.ConsumeExcludeTopics)
	return readsByPattern(c.client) && slices.ContainsFunc(c.Topics, matchesTopic) && !slices.ContainsFunc(excluded, matchesTopic)
}
