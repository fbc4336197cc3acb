package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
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

// resetRuleOf is the rule of a reset offset, for a partition of which nothing has been read.
func resetRuleOf(o kgo.Offset) startRule {
	rule := ruleOf(o)
	if rule.lookback != nil && o == kgo.RewindOffset(*rule.lookback) {
		return startRule{at: logStart} // There is no last record to rewind from.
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
func (c *connection) resolve(ctx context.Context, rules map[partitionID]startRule) (map[partitionID]int64, error) {
	var failure error
	rules = maps.Clone(rules) // A partition is dropped at the first question that gets no answer.
	ask := func(question func(partitionID, startRule) (timestamp int64, applies bool)) map[partitionID]kadm.ListedOffset {
		timestamps := map[partitionID]int64{}
		for id, rule := range rules {
			if timestamp, applies := question(id, rule); applies {
				timestamps[id] = timestamp
			}
		}
		answers, err := c.listOffsets(ctx, timestamps)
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
		from := newest[id].Timestamp
		if from < 0 {
			from = time.Now().UnixMilli()
		}
		return max(from-rule.lookback.Milliseconds(), 0), true
	})

	offsets := map[partitionID]int64{}
	for id, rule := range rules {
		start, end := starts[id].Offset, ends[id].Offset
		offset := rule.at + rule.relative
		switch found, byTime := timed[id]; {
		case byTime && found.Offset >= 0:
			offset = found.Offset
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

// listOffsets returns the answers that it got, and an error unless that is all of them.
// Unlike kadm it asks only about the given partitions, so that no other can hold it up.
func (c *connection) listOffsets(ctx context.Context, timestamps map[partitionID]int64) (map[partitionID]kadm.ListedOffset, error) {
	if len(timestamps) == 0 {
		return nil, nil
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = option[int8](c.client, kgo.FetchIsolationLevel)
	byTopic := map[string][]kmsg.ListOffsetsRequestTopicPartition{}
	for id, timestamp := range timestamps {
		p := kmsg.NewListOffsetsRequestTopicPartition()
		p.Partition, p.Timestamp = id.number, timestamp
		byTopic[id.topic] = append(byTopic[id.topic], p)
	}
	for topic, partitions := range byTopic {
		request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: topic, Partitions: partitions})
	}
	response, err := request.RequestWith(ctx, c.client)
	if response == nil {
		return nil, err
	}
	answers := map[partitionID]kadm.ListedOffset{}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			id := partitionID{topic.Topic, p.Partition}
			switch refusal := kerr.ErrorForCode(p.ErrorCode); {
			case refusal != nil:
				err = cmp.Or(err, fmt.Errorf("%v: %w", id, refusal))
			case timestamps[id] == newestRecord && response.Version < 7: // It was taken for an ordinary timestamp.
				answers[id] = kadm.ListedOffset{Timestamp: -1}
			default:
				answers[id] = kadm.ListedOffset{Offset: p.Offset, Timestamp: p.Timestamp}
			}
		}
	}
	if err == nil && len(answers) < len(timestamps) {
		err = errors.New("the broker did not answer for every partition")
	}
	return answers, err
}
