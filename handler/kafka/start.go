package kafka

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	startWarning = "could not start reading new partitions, and will try again"
	// checkTimeout bounds a request that reading can start without, so that a partition
	// with no leader does not hold up the others.
	checkTimeout = 2 * time.Second
)

// topicOffsets is the client's form for where to start each partition.
type topicOffsets = map[string]map[int32]kgo.Offset

// A starter decides where a member starts to read the partitions that it is given.
// The client calls onFetched and then adjust, from one goroutine, after onAssigned and
// before any revoke. An error from either makes it drop all of its partitions and
// join the group again, so adjust retries its own requests.
type starter struct {
	*connection
	userFetched func(context.Context, *kgo.Client, *kmsg.OffsetFetchResponse) error
	userAdjust  func(context.Context, topicOffsets) (topicOffsets, error)

	starts map[partitionID]*start // from onFetched, for adjust
}

// A start is what is known of a partition before it is read.
type start struct {
	topic     topicID
	committed commit
	stored    metadata // zero unless it was made for that commit
	obsolete  bool     // the group's commit is for an earlier topic of the name
}

func (s *starter) onFetched(ctx context.Context, client *kgo.Client, response *kmsg.OffsetFetchResponse) error {
	select {
	case <-s.ready:
	case <-ctx.Done():
		return ctx.Err()
	}
	s.starts = map[partitionID]*start{}
	for _, topic := range response.Groups[0].Topics {
		for _, p := range topic.Partitions {
			id, start := partitionID{topic.Topic, p.Partition}, &start{committed: noCommit()}
			if s.starts[id] = start; p.Offset < 0 {
				continue
			}
			start.committed = commit{kgo.EpochOffset{Epoch: p.LeaderEpoch, Offset: p.Offset}, *cmp.Or(p.Metadata, new(""))}
			if stored, ok := parseMetadata(start.committed.metadata); ok && stored.at == start.committed.at {
				start.stored = stored
			} else if strings.HasPrefix(start.committed.metadata, metadataPrefix) {
				s.ignoreList(id, "it is damaged, of an unknown version, or made for another offset")
			}
		}
	}
	if s.userFetched != nil {
		return s.userFetched(ctx, client, response)
	}
	return nil
}

// adjust turns each starting offset into an exact one, which is committed before anything
// is handled. "The end" would otherwise mean a later place after a restart.
func (s *starter) adjust(ctx context.Context, offsets topicOffsets) (_ topicOffsets, err error) {
	var topics map[string]topicInfo
	if err := s.retry(ctx, startWarning, mayPass, func() error {
		topics, err = s.leaveOutUnknown(ctx, offsets)
		return err
	}); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	for id, start := range s.starts {
		if start.topic = topics[id.topic].id; s.isNew(id, start) {
			offsets[id.topic][id.number] = kgo.NewOffset().AtStart()
		}
	}
	if s.userAdjust != nil {
		if offsets, err = s.userAdjust(ctx, offsets); err != nil {
			return nil, err
		}
	}
	if err := s.makeExact(ctx, offsets); err != nil {
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("finding where to start reading: %w", err))
	}
	if s.checkLists(ctx, offsets); ctx.Err() != nil { // The lists may have gone unchecked, and the next session will try again.
		return nil, ctx.Err()
	}
	s.begin(offsets)
	s.budget.resize(s.roomToWait())
	signal(s.newStarts)
	return offsets, nil
}

// leaveOutUnknown keeps the partitions that the broker does not know, or whose commits
// the client could not fetch, from holding up the others. watchTopics sees to them.
func (s *starter) leaveOutUnknown(ctx context.Context, offsets topicOffsets) (map[string]topicInfo, error) {
	topics, err := s.lookUp(ctx, slices.Collect(maps.Keys(offsets)))
	for id := range s.starts {
		if _, given := offsets[id.topic][id.number]; err == nil && (!given || !topics[id.topic].has(id.number)) {
			delete(offsets[id.topic], id.number)
			delete(s.starts, id)
		}
	}
	return topics, err
}

// isNew reports whether none of a partition's records can be old to the group. That is so
// if its commit is for an earlier topic of the name, or if it has none and was made after
// the member connected.
func (s *starter) isNew(id partitionID, start *start) bool {
	if start.obsolete = start.stored.topic.differsFrom(start.topic); start.obsolete {
		s.Logger.Warn("ignored a commit for an earlier topic of this name", "topic", id.topic, "partition", id.number)
		start.committed, start.stored = noCommit(), metadata{}
		return true
	}
	usual, before := option[kgo.Offset](s.client, kgo.ConsumeStartOffset), s.atStart(id.topic)
	added := before.missing() || before.err == nil && !before.has(id.number)
	return start.committed == noCommit() && !needsCommit(usual) &&
		(start.topic.differsFrom(before.id) || added && ruleOf(usual).at == logEnd)
}

// makeExact leaves only the offsets that are the same after a restart with no new commit:
// the demand for a commit, and the log's start where that would be chosen again. So a broker
// with stale metadata, to which a good commit seems obsolete, does not have it overwritten.
func (s *starter) makeExact(ctx context.Context, offsets topicOffsets) error {
	usual := option[kgo.Offset](s.client, kgo.ConsumeStartOffset)
	rules, exact := map[partitionID]startRule{}, map[partitionID]int64{}
	for id, start := range s.starts {
		o, reading := offsets[id.topic][id.number]
		chosenAgain := isLogStart(o) && (start.obsolete || start.committed == noCommit() && isLogStart(usual))
		if _, ok := exactOffset(o); reading && ok {
			exact[id] = logStart
		} else if reading && !needsCommit(o) && !chosenAgain {
			rules[id] = ruleOf(o)
		}
	}

	// If this fails, the client applies the reset offset, and the first fetch gives the warning.
	checking, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	firsts, _ := s.listOffsets(checking, exact)
	reset := option[kgo.Offset](s.client, kgo.ConsumeResetOffset)
	for id, first := range firsts {
		at, _ := exactOffset(offsets[id.topic][id.number])
		if s.starts[id].committed != noCommit() {
			s.warnOfDeleted(id, at.Offset, first.Offset)
		}
		if at.Offset < first.Offset && !neverResets(reset) {
			rules[id] = resetRuleOf(reset)
		}
	}

	// A start that has been found is kept, so that it does not drift while another is tried again.
	return s.retry(ctx, startWarning, mayPass, func() error {
		resolved, err := s.resolve(ctx, rules)
		for id, offset := range resolved {
			offsets[id.topic][id.number] = kgo.NewOffset().At(offset)
			delete(rules, id)
		}
		if suggestsDeletion(err) {
			_, _ = s.leaveOutUnknown(ctx, offsets) // If it fails, so does the next try.
			maps.DeleteFunc(rules, func(id partitionID, _ startRule) bool { return s.starts[id] == nil })
		}
		return err
	})
}

// checkLists drops each list of finished records that does not hold for reading from
// offsets. It does not if a broker has lost data that the list's writer had read, and so
// might have given the same offsets to other records. No answer counts as that.
func (s *starter) checkLists(ctx context.Context, offsets topicOffsets) {
	var question kadm.OffsetForLeaderEpochRequest
	for id, start := range s.starts {
		switch at, exact := exactOffset(offsets[id.topic][id.number]); {
		case !s.listsDone || len(start.stored.spans) == 0:
			start.stored = metadata{}
		case !exact || at.Offset != start.stored.at.Offset:
			s.ignoreList(id, "reading starts at another offset")
		case start.stored.read.Epoch >= 0: // A broker that has no epochs cannot be asked.
			question.Add(id.topic, id.number, start.stored.read.Epoch)
		}
	}
	if len(question) == 0 { // The client would look up every topic of the cluster.
		return
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	answers, _ := kadm.NewClient(s.client).OffsetForLeaderEpoch(ctx, question) // It has those of the brokers that gave one.
	for id, start := range s.starts {
		epoch, asked := question[id.topic][id.number]
		end := answers[id.topic][id.number]
		if asked && (end.Err != nil || end.LeaderEpoch != epoch || end.EndOffset < start.stored.read.Offset) {
			s.ignoreList(id, "the broker did not confirm that it still has the same records")
		}
	}
}

func (s *starter) ignoreList(id partitionID, reason string) {
	s.starts[id].stored = metadata{}
	s.Logger.Warn("ignored a commit's list of finished records, so they will be handled again",
		"topic", id.topic, "partition", id.number, "reason", reason)
}

// begin gives the partitions their starting positions.
func (s *starter) begin(offsets topicOffsets) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, p := range s.partitions {
		switch start := s.starts[id]; {
		case s.reading.Err() != nil:
		case start == nil:
			p.leftOut = !p.started
			signal(s.doubts)
		case p.started: // The client forgot a missing topic that it reads by a pattern, and has found it again.
			s.replace(fmt.Errorf("topic %q was missing for a time", id.topic))
		default:
			p.started, p.leftOut, p.topicID, p.committed = true, false, start.topic, start.committed
			o, reading := offsets[id.topic][id.number]
			if at, exact := exactOffset(o); reading && exact {
				if p.unsaved = at.Offset != p.committed.at.Offset; !p.unsaved {
					at = p.committed.at // The user's function may have cleared the epoch.
				}
				p.progress.begin(at, start.stored.doneList)
			}
		}
	}
}
