package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A topicID tells a topic from an earlier one of its name. It is zero if it is not
// known, as with brokers before Kafka 2.8.
type topicID = [16]byte

// differ reports whether a and b are known to be two topics.
func differ(a, b topicID) bool { return a != b && a != topicID{} && b != topicID{} }

func (id partitionID) isIn(topics kadm.TopicDetails) bool {
	return topics[id.topic].Err == nil && int(id.number) < len(topics[id.topic].Partitions)
}

func available(topic string, topics kadm.TopicDetails) bool {
	return partitionID{topic, 0}.isIn(topics)
}

// suggestsDeletion is no proof, as a broker says the same of a topic that it has yet to hear of.
func suggestsDeletion(err error) bool {
	return errors.Is(err, kerr.UnknownTopicID) || errors.Is(err, kerr.InconsistentTopicID) ||
		errors.Is(err, kerr.UnknownTopicOrPartition)
}

// lookUp asks a broker about topics, or about all of them if there are none. It replaces
// the connection if one of those that it names is not the topic that it was.
func (c *connection) lookUp(ctx context.Context, topics ...string) (kadm.TopicDetails, error) {
	// Only a request for permissions passes the client's cache, which may have an earlier topic.
	found, err := kadm.NewClient(c.client).ListTopicsWithInternal(kadm.WithAuthorizedOps(ctx), topics...)
	if err != nil {
		return nil, fmt.Errorf("looking up topics %q: %w", topics, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range topics {
		if id, seen := c.seen[name]; !found.Has(name) && seen && id == (topicID{}) {
			c.assumeDeletedLocked(name)
		} else if available(name, found) {
			c.noteIDLocked(name, found[name].ID)
		}
	}
	return found, nil
}

// noteIDLocked replaces the connection once it has met two topics of one name.
func (c *connection) noteIDLocked(topic string, id topicID) {
	if id != (topicID{}) {
		c.latestIDs[topic] = id
	}
	if c.seen[topic] = cmp.Or(c.seen[topic], id); differ(c.seen[topic], id) {
		c.replace(fmt.Errorf("topic %q was deleted and created again", topic))
	}
}

// assumeDeletedLocked is for a missing topic that has no ID. Its commits could not be
// told from those of the next topic of its name, so no more are made.
func (c *connection) assumeDeletedLocked(topic string) {
	c.deleted[topic] = true
	delete(c.topicsAtStart, topic)
	c.replace(fmt.Errorf("topic %q was deleted", topic))
}

// noteTopicsAtStart only warns of a missing topic, which may be created later.
func (c *connection) noteTopicsAtStart(ctx context.Context) (err error) {
	var named, asked []string
	if c.deadLetterTopic != "" {
		named = append(named, c.deadLetterTopic)
	}
	if !readsByPattern(c.client) { // Any topic might match a pattern.
		named = append(named, c.Topics...)
		asked = named
	}
	if c.topicsAtStart, err = c.lookUp(ctx, asked...); err != nil {
		return err
	}
	c.hadDeadLetterTopic.Store(c.topicsAtStart.Has(c.deadLetterTopic))
	for _, name := range named {
		if !available(name, c.topicsAtStart) {
			cause := cmp.Or[error](c.topicsAtStart[name].Err, kerr.UnknownTopicOrPartition)
			c.Logger.WarnContext(ctx, "topic is not available", "topic", name, "error", cause)
		}
	}
	return nil
}

// watchTopics looks up the topics after a fetch that suggests a deletion, and after each
// rebalance, since a member that reads nothing may still be the one that shares out the
// partitions. It goes on looking while there is a partition that could not be started.
func (c *connection) watchTopics() {
	for sleep(c.reading, option[time.Duration](c.client, kgo.MetadataMinAge)) && await(c.reading, c.doubts) {
		topics, err := c.lookUp(c.reading, c.client.GetConsumeTopics()...)
		if err != nil {
			signal(c.doubts)
		}
		for _, p := range c.where(func(p *partition) bool { return p.leftOut }) {
			if signal(c.doubts); p.isIn(topics) {
				c.replace(fmt.Errorf("%v could not be started earlier", p.partitionID))
			}
		}
	}
}

// withoutDeleted leaves out the partitions whose topic is gone.
func (c *connection) withoutDeleted(ctx context.Context, partitions []*partition) []*partition {
	topics, err := c.lookUp(ctx, c.client.GetConsumeTopics()...)
	return c.where(func(p *partition) bool {
		gone := err == nil && (!topics.Has(p.topic) || differ(topics[p.topic].ID, p.topicID))
		return !gone && slices.Contains(partitions, p)
	})
}
