package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var errDeleted = errors.New("kafka: the topic was deleted")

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

// lookUp asks a broker about topics, or about all of them if topics is nil.
func (m *member) lookUp(ctx context.Context, topics []string) (map[string]topicInfo, error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	response, err := request.RequestWith(ctx, m.client)
	if err != nil {
		return nil, fmt.Errorf("looking up topics %q: %w", topics, err)
	}
	found := map[string]topicInfo{}
	for _, t := range response.Topics {
		if t.Topic != nil {
			found[*t.Topic] = topicInfo{true, t.TopicID, len(t.Partitions), kerr.ErrorForCode(t.ErrorCode)}
		}
	}
	return found, nil
}

// renewDeletedTopics looks for topics that the broker no longer knows by the ID that
// the client has for them. The client would go on asking for that ID for ever, even
// once another topic has the name.
func (m *member) renewDeletedTopics(fetches kgo.Fetches) {
	unknown := map[string]topicID{}
	for _, fetch := range fetches {
		for _, topic := range fetch.Topics {
			for _, p := range topic.Partitions {
				if topic.Topic != "" && p.Partition >= 0 && suggestsDeletion(p.Err) {
					unknown[topic.Topic] = topic.TopicID
				}
			}
		}
	}
	for topic, id := range unknown {
		if m.isDeleted(topic, id) {
			m.renew(topic, id)
		}
	}
}

func suggestsDeletion(err error) bool {
	return errors.Is(err, kerr.UnknownTopicID) || errors.Is(err, kerr.InconsistentTopicID) ||
		errors.Is(err, kerr.UnknownTopicOrPartition)
}

// isDeleted tells a deleted topic from one that a broker has yet to hear of. If it
// cannot find out, the next fetch fails in the same way, and it is asked again.
func (m *member) isDeleted(topic string, id topicID) bool {
	ctx, cancel := context.WithTimeout(m.fetching, requestTimeout)
	defer cancel()
	found, err := m.lookUp(ctx, []string{topic})
	if now := found[topic]; !now.missing() {
		return now.id.differsFrom(id)
	}
	// The client itself forgets a missing topic that it reads by a pattern. Until it
	// does, the failing fetches tell us at once if the topic is back.
	return err == nil && !m.readsByPattern()
}

// renew finishes the records that were taken from a deleted topic, and then makes the
// client treat its name as a new one.
func (m *member) renew(topic string, id topicID) {
	m.Logger.Warn("topic was deleted; a new topic of that name will be read from its start", "topic", topic)
	partitions := m.markDeleted(topic)
	m.closeAndDrain(partitions, errDeleted)
	m.awaitCommit() // After the purge, the client would commit the old offsets to the new topic.
	m.mu.Lock()
	for _, p := range partitions {
		m.obsolete[p.partitionID] = obsoleteCommit{id, p.committed.at}
	}
	m.mu.Unlock()
	m.forget(partitions)
	m.client.PurgeTopicsFromConsuming(topic)
	m.client.AddConsumeTopics(topic)
	m.client.ForceMetadataRefresh() // This finds it if it is read by a pattern.
}

func (m *member) markDeleted(topic string) (marked []*partition) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, p := range m.partitions {
		if id.topic == topic {
			p.deleted = true
			marked = append(marked, p)
		}
	}
	return marked
}

// An obsoleteCommit is the last that was made for a partition of a deleted topic.
// Before Kafka 4.2, commits go by name, so the new topic may have been given it.
type obsoleteCommit struct {
	topic topicID
	at    kgo.EpochOffset
}
