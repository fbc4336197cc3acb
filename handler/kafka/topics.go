package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A topicID tells a topic from an earlier one of its name. It is zero if it is not
// known, as with brokers before Kafka 2.8.
type topicID [16]byte

func (id topicID) differsFrom(other topicID) bool {
	return id != other && id != topicID{} && other != topicID{}
}

// topicInfo is what a broker says of a topic. The zero value is one that it did not list.
type topicInfo struct {
	listed     bool
	id         topicID
	partitions int
	err        error
}

func (t topicInfo) missing() bool { return !t.listed || errors.Is(t.err, kerr.UnknownTopicOrPartition) }

func (t topicInfo) has(partition int32) bool { return t.err == nil && int(partition) < t.partitions }

// suggestsDeletion is no proof, as a broker says the same of a topic that it has yet to hear of.
func suggestsDeletion(err error) bool {
	return errors.Is(err, kerr.UnknownTopicID) || errors.Is(err, kerr.InconsistentTopicID) ||
		errors.Is(err, kerr.UnknownTopicOrPartition)
}

// lookUp asks a broker about topics, or about all of them if topics is nil. It replaces
// the connection if one of those that it names is not the topic that it was.
func (c *connection) lookUp(ctx context.Context, topics []string) (map[string]topicInfo, error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	response, err := request.RequestWith(ctx, c.client)
	if err != nil {
		return nil, fmt.Errorf("looking up topics %q: %w", topics, err)
	}
	found := map[string]topicInfo{}
	for _, t := range response.Topics {
		if t.Topic != nil {
			found[*t.Topic] = topicInfo{true, t.TopicID, len(t.Partitions), kerr.ErrorForCode(t.ErrorCode)}
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range topics {
		if id, seen := c.seen[name]; found[name].missing() && seen && id == (topicID{}) {
			c.assumeDeletedLocked(name)
		} else if found[name].has(0) {
			c.noteIDLocked(name, found[name].id)
		}
	}
	return found, nil
}

// noteIDLocked replaces the connection once it has met two topics of one name.
func (c *connection) noteIDLocked(topic string, id topicID) {
	if c.seen[topic] = cmp.Or(c.seen[topic], id); c.seen[topic].differsFrom(id) {
		c.replace(fmt.Errorf("topic %q was deleted and created again", topic))
	}
}

// assumeDeletedLocked is for a missing topic that has no ID. Its commits could not be
// told from those of the next topic of its name, so no more are made.
func (c *connection) assumeDeletedLocked(topic string) {
	for _, p := range c.partitions {
		p.deleted = p.deleted || p.topic == topic
	}
	if topic != c.deadLetterTopic {
		delete(c.topicsAtStart, topic)
	}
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
	if c.topicsAtStart, err = c.lookUp(ctx, asked); err != nil {
		return err
	}
	for _, name := range named {
		if topic := c.topicsAtStart[name]; !topic.has(0) {
			c.Logger.WarnContext(ctx, "topic is not available", "topic", name, "error", cmp.Or[error](topic.err, kerr.UnknownTopicOrPartition))
		}
	}
	return nil
}

func (m *member) atStart(topic string) topicInfo {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.topicsAtStart[topic]
}

// watchTopics looks up the topics after a fetch that suggests a deletion, and after each
// rebalance, since a member that reads nothing may still be the one that shares out the
// partitions. It goes on looking while there is a partition that could not be started.
func (c *connection) watchTopics() {
	for sleep(c.reading, option[time.Duration](c.client, kgo.MetadataMinAge)) {
		select {
		case <-c.reading.Done():
			return
		case <-c.doubts:
		}
		topics, err := c.lookUp(c.reading, c.client.GetConsumeTopics())
		leftOut := c.where(func(p *partition) bool { return p.leftOut })
		if i := slices.IndexFunc(leftOut, func(p *partition) bool { return topics[p.topic].has(p.number) }); i >= 0 {
			c.replace(fmt.Errorf("%v could not be started earlier", leftOut[i].partitionID))
		} else if err != nil || len(leftOut) > 0 {
			signal(c.doubts)
		}
	}
}

// noteDeleted keeps the partitions whose topic is gone out of later commits.
func (c *connection) noteDeleted(ctx context.Context) {
	topics, err := c.lookUp(ctx, c.client.GetConsumeTopics())
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.partitions {
		now := topics[p.topic]
		p.deleted = p.deleted || err == nil && (now.missing() || now.id.differsFrom(c.seen[p.topic]))
	}
}
