package kafka

import (
	"context"
	"encoding/json"
	"errors"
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

// resolve finds the offset that rule means just now, as the client would.
func (c *connection) resolve(ctx context.Context, id partitionID, rule startRule) (offset int64, err error) {
	ask := func(timestamp int64) (answer listedOffset) {
		if err == nil {
			answer, err = c.listOffset(ctx, id, timestamp)
		}
		return answer
	}
	// The end is listed before any time, so no record that is written in between can be passed over.
	start, end := ask(logStart).Offset, ask(logEnd).Offset
	if rule.lookback != nil {
		from := ask(newestRecord).Timestamp
		if from < 0 {
			from = time.Now().UnixMilli()
		}
		rule = startRule{at: max(from-rule.lookback.Milliseconds(), 0), byTime: true}
	}
	switch offset = rule.at; {
	case rule.byTime:
		if offset = ask(rule.at).Offset; offset < 0 {
			offset = end
		}
	case rule.at == logStart:
		offset = start
	case rule.at == logEnd:
		offset = end
	}
	return max(start, min(offset+rule.relative, end)), err
}

type listedOffset = kmsg.ListOffsetsResponseTopicPartition

// listOffset asks about one partition. kadm would ask about the whole topic, and so wait
// for any partition that has no leader.
func (c *connection) listOffset(ctx context.Context, id partitionID, timestamp int64) (listedOffset, error) {
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = option[int8](c.client, kgo.FetchIsolationLevel)
	question := kmsg.NewListOffsetsRequestTopicPartition()
	question.Partition, question.Timestamp = id.number, timestamp
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: id.topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{question}}}
	response, err := request.RequestWith(ctx, c.client)
	if err != nil {
		return listedOffset{}, err
	}
	if len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return listedOffset{}, errors.New("the broker listed no offset")
	}
	answer := response.Topics[0].Partitions[0]
	if timestamp == newestRecord && response.Version < 7 { // It was taken for an ordinary timestamp.
		answer.Timestamp = -1
	}
	return answer, kerr.ErrorForCode(answer.ErrorCode)
}
