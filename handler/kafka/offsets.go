package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// These are the special timestamps of a ListOffsets request. A kgo.Offset uses the
// first two as its special offsets.
const (
	logEnd       = -1
	logStart     = -2
	newestRecord = -3
)

// A startRule is the contents of a kgo.Offset, which says where to start reading.
type startRule struct {
	at       int64 // an offset, logStart, logEnd or, if byTime, a timestamp
	relative int64
	byTime   bool
	lookback *time.Duration // before the newest record
}

// ruleOf reads what kgo.Offset shows only in its JSON, or by comparison.
func ruleOf(o kgo.Offset) startRule {
	var shown struct {
		Relative int64
		Lookback string
	}
	text, _ := o.MarshalJSON() // Neither of these can fail.
	_ = json.Unmarshal(text, &shown)
	at := o.EpochOffset().Offset
	rule := startRule{at: at, relative: shown.Relative, byTime: o == o.AfterMilli(at)}
	if d, err := time.ParseDuration(shown.Lookback); err == nil {
		rule.lookback = &d
	}
	return rule
}

// exactOffset returns o as a position, if it names one whatever the log holds.
func exactOffset(o kgo.Offset) (at kgo.EpochOffset, ok bool) {
	rule := ruleOf(o)
	return kgo.EpochOffset{Epoch: o.EpochOffset().Epoch, Offset: max(rule.at+rule.relative, 0)}, rule.at >= 0 && !rule.byTime
}

func isLogStart(o kgo.Offset) bool { return ruleOf(o) == startRule{at: logStart} }

func needsCommit(o kgo.Offset) bool { return o == o.AtCommitted() }

func neverResets(o kgo.Offset) bool { return o.AtCommitted().AtStart() == o.AtStart() }

// resolve finds the offsets that rules mean just now, as the client would. It
// returns those that it found, and an error unless that is all of them.
func (m *member) resolve(ctx context.Context, rules map[partitionID]startRule) (map[partitionID]int64, error) {
	var failure error
	rules = maps.Clone(rules) // A partition is dropped at the first question that gets no answer.
	ask := func(question func(partitionID, startRule) (timestamp int64, applies bool)) map[partitionID]listedOffset {
		timestamps := map[partitionID]int64{}
		for id, rule := range rules {
			if timestamp, applies := question(id, rule); applies {
				timestamps[id] = timestamp
			}
		}
		answers, err := m.listOffsets(ctx, timestamps)
		failure = cmp.Or(failure, err)
		for id := range timestamps {
			if _, answered := answers[id]; !answered {
				delete(rules, id)
			}
		}
		return answers
	}
	starts := ask(func(partitionID, startRule) (int64, bool) { return logStart, true })
	ends := ask(func(partitionID, startRule) (int64, bool) { return logEnd, true })
	newest := ask(func(_ partitionID, rule startRule) (int64, bool) { return newestRecord, rule.lookback != nil })
	// The ends were listed first, so no record that is written in between can be passed over.
	timed := ask(func(id partitionID, rule startRule) (int64, bool) {
		if rule.lookback == nil {
			return rule.at, rule.byTime
		}
		from := newest[id].timestamp
		if from < 0 {
			from = time.Now().UnixMilli()
		}
		return max(from-rule.lookback.Milliseconds(), 0), true
	})

	offsets := map[partitionID]int64{}
	for id, rule := range rules {
		start, end := starts[id].offset, ends[id].offset
		offset := rule.at + rule.relative
		switch found, byTime := timed[id]; {
		case byTime && found.offset >= 0:
			offset = found.offset
		case byTime:
			offset = end
		case rule.at == logStart:
			offset = start + rule.relative
		case rule.at == logEnd:
			offset = end + rule.relative
		}
		offsets[id] = max(start, min(offset, end))
	}
	return offsets, failure
}

// A listedOffset has -1 for what the broker did not find.
type listedOffset struct{ offset, timestamp int64 }

// listOffsets returns the answers that it got, and an error unless that is all of them.
func (m *member) listOffsets(ctx context.Context, timestamps map[partitionID]int64) (map[partitionID]listedOffset, error) {
	if len(timestamps) == 0 {
		return nil, nil
	}
	byTopic := map[string][]kmsg.ListOffsetsRequestTopicPartition{}
	for id, timestamp := range timestamps {
		p := kmsg.NewListOffsetsRequestTopicPartition()
		p.Partition, p.Timestamp = id.number, timestamp
		byTopic[id.topic] = append(byTopic[id.topic], p)
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel, _ = m.client.OptValue(kgo.FetchIsolationLevel).(int8)
	for topic, partitions := range byTopic {
		request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: topic, Partitions: partitions})
	}
	response, err := request.RequestWith(ctx, m.client)
	if response == nil {
		return nil, err
	}
	answers := map[partitionID]listedOffset{}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			id := partitionID{topic.Topic, p.Partition}
			switch refusal := kerr.ErrorForCode(p.ErrorCode); {
			case refusal != nil:
				err = cmp.Or(err, fmt.Errorf("topic %q, partition %d: %w", id.topic, id.number, refusal))
			case timestamps[id] == newestRecord && response.Version < 7: // It was taken for an ordinary timestamp.
				answers[id] = listedOffset{-1, -1}
			default:
				answers[id] = listedOffset{p.Offset, p.Timestamp}
			}
		}
	}
	if err == nil && len(answers) < len(timestamps) {
		err = errors.New("the broker did not answer for every partition")
	}
	return answers, err
}

// stillInLog reports, for each partition, whether its log still has all that a reader
// saw who got as far as read. It does not if a broker has lost data since then, and so
// might have given the same offsets to other records. No answer counts as no.
func (m *member) stillInLog(ctx context.Context, read map[partitionID]kgo.EpochOffset) map[partitionID]bool {
	intact := map[partitionID]bool{}
	byTopic := map[string][]kmsg.OffsetForLeaderEpochRequestTopicPartition{}
	for id, at := range read {
		if intact[id] = at.Epoch < 0; !intact[id] { // A broker that has no epochs cannot be asked.
			p := kmsg.NewOffsetForLeaderEpochRequestTopicPartition()
			p.Partition, p.LeaderEpoch = id.number, at.Epoch
			byTopic[id.topic] = append(byTopic[id.topic], p)
		}
	}
	if len(byTopic) == 0 {
		return intact
	}
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1
	for topic, partitions := range byTopic {
		request.Topics = append(request.Topics, kmsg.OffsetForLeaderEpochRequestTopic{Topic: topic, Partitions: partitions})
	}
	response, _ := request.RequestWith(ctx, m.client) // It has the answers of the brokers that gave one.
	if response == nil {
		return intact
	}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			id := partitionID{topic.Topic, p.Partition}
			intact[id] = p.ErrorCode == 0 && p.LeaderEpoch == read[id].Epoch && p.EndOffset >= read[id].Offset
		}
	}
	return intact
}
