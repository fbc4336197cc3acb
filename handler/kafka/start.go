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
	"golang.org/x/sync/errgroup"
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
	partitionID
	topicID   topicID
	committed commit
	stored    metadata // zero unless it was made for that commit
	obsolete  bool     // the group's commit is for an earlier topic of the name
	missing   bool     // the broker does not know it, or the client could not fetch its commit

	from    kgo.Offset
	reading bool // the user's function has not left it out
}

func (s *starter) onFetched(ctx context.Context, client *kgo.Client, response *kmsg.OffsetFetchResponse) error {
	if !await(ctx, s.ready) {
		return ctx.Err()
	}
	s.starts = map[partitionID]*start{}
	for _, topic := range response.Groups[0].Topics {
		for _, p := range topic.Partitions {
			start := &start{partitionID: partitionID{topic.Topic, p.Partition}, committed: noCommit()}
			if s.starts[start.partitionID] = start; p.Offset < 0 {
				continue
			}
			start.committed = commit{kgo.EpochOffset{Epoch: p.LeaderEpoch, Offset: p.Offset}, *cmp.Or(p.Metadata, new(""))}
			if stored, ok := parseMetadata(start.committed.metadata); ok && stored.at == start.committed.at {
				start.stored = stored
			} else if strings.HasPrefix(start.committed.metadata, metadataPrefix) {
				s.ignoreList(start, "it is damaged, of an unknown version, or made for another offset")
			}
		}
	}
	if s.userFetched != nil {
		return s.userFetched(ctx, client, response)
	}
	return nil
}

// adjust turns each starting offset into an exact one, which is committed before anything
// is handled. "The end" would otherwise mean a later place after a restart. It leaves out
// the partitions that are missing, so that they hold up no others. watchTopics sees to them.
func (s *starter) adjust(ctx context.Context, offsets topicOffsets) (_ topicOffsets, err error) {
	var topics kadm.TopicDetails
	if err := s.retry(ctx, startWarning, mayPass, func() error {
		topics, err = s.lookUp(ctx, slices.Collect(maps.Keys(offsets))...)
		return err
	}); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	for id, start := range s.starts {
		_, given := offsets[id.topic][id.number]
		if start.topicID, start.missing = topics[id.topic].ID, !given || !id.isIn(topics); start.missing {
			delete(offsets[id.topic], id.number)
		} else if s.isNew(start) {
			offsets[id.topic][id.number] = kgo.NewOffset().AtStart()
		}
	}
	if s.userAdjust != nil {
		if offsets, err = s.userAdjust(ctx, offsets); err != nil {
			return nil, err
		}
	}
	// Each partition is on its own, so one's start does not drift while another's is tried again.
	searches, searching := errgroup.WithContext(ctx)
	for id, start := range s.starts {
		if start.from, start.reading = offsets[id.topic][id.number]; start.reading {
			searches.Go(func() error { return s.find(searching, start) })
		}
	}
	// If ctx has ended, lists may have gone unchecked, and the next session will try again.
	if err := cmp.Or(searches.Wait(), ctx.Err()); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	s.begin(offsets)
	s.budget.resize(s.roomToWait())
	signal(s.newStarts)
	return offsets, nil
}

// isNew reports whether none of a partition's records can be old to the group. That is so
// if its commit is for an earlier topic of the name, or if it has none and was made after
// the member connected.
func (s *starter) isNew(start *start) bool {
	if start.obsolete = differ(start.stored.topic, start.topicID); start.obsolete {
		s.Logger.Warn("ignored a commit for an earlier topic of this name", "topic", start.topic, "partition", start.number)
		start.committed, start.stored = noCommit(), metadata{}
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	usual, before := option[kgo.Offset](s.client, kgo.ConsumeStartOffset), s.topicsAtStart
	added := !before.Has(start.topic) || before[start.topic].Err == nil && !start.isIn(before)
	return start.committed == noCommit() && !needsCommit(usual) &&
		(differ(start.topicID, before[start.topic].ID) || added && ruleOf(usual).at == logEnd)
}

// find makes a partition's offset exact, and checks its list of finished records.
func (s *starter) find(ctx context.Context, start *start) error {
	defer s.checkList(ctx, start)
	rule, needed := s.ruleFor(ctx, start)
	if !needed {
		return nil
	}
	return s.retry(ctx, startWarning, mayPass, func() error {
		offset, err := s.resolve(ctx, start.partitionID, rule)
		if suggestsDeletion(err) {
			topics, failure := s.lookUp(ctx, start.topic)
			start.missing = failure == nil && !start.isIn(topics)
		}
		if err != nil && !start.missing {
			return fmt.Errorf("finding where to start reading %v: %w", start.partitionID, err)
		}
		start.from = kgo.NewOffset().At(offset)
		return nil
	})
}

// ruleFor says how to find a start, unless it is the same after a restart with no new commit.
// That is true of an exact offset that the log still has, of the demand for a commit, and of
// the log's start where that would be chosen again. So a broker with stale metadata, to which
// a good commit seems obsolete, does not have it overwritten.
func (s *starter) ruleFor(ctx context.Context, start *start) (_ startRule, needed bool) {
	at, exact := exactOffset(start.from)
	if !exact {
		usual := option[kgo.Offset](s.client, kgo.ConsumeStartOffset)
		chosenAgain := isLogStart(start.from) && (start.obsolete || start.committed == noCommit() && isLogStart(usual))
		return ruleOf(start.from), !needsCommit(start.from) && !chosenAgain
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	// If this fails, the client applies the reset offset, and the first fetch gives the warning.
	first, err := s.listOffset(ctx, start.partitionID, logStart)
	if err == nil && start.committed != noCommit() {
		s.warnOfDeleted(start.partitionID, at.Offset, first.Offset)
	}
	reset := option[kgo.Offset](s.client, kgo.ConsumeResetOffset)
	return resetRuleOf(reset), err == nil && at.Offset < first.Offset && !neverResets(reset)
}

// checkList drops a list of finished records that does not hold for reading from the start.
// It does not if a broker has lost data that the list's writer had read, and so might have
// given the same offsets to other records. No answer counts as that.
func (s *starter) checkList(ctx context.Context, start *start) {
	read := start.stored.read
	switch at, exact := exactOffset(start.from); {
	case !s.listsDone || len(start.stored.spans) == 0 || ctx.Err() != nil:
		start.stored = metadata{}
	case !exact || at.Offset != start.stored.at.Offset:
		s.ignoreList(start, "reading starts at another offset")
	case read.Epoch >= 0: // A broker that has no epochs cannot be asked.
		ctx, cancel := context.WithTimeout(ctx, checkTimeout)
		defer cancel()
		question := kadm.OffsetForLeaderEpochRequest{start.topic: {start.number: read.Epoch}}
		answers, err := kadm.NewClient(s.client).OffsetForLeaderEpoch(ctx, question)
		end := answers[start.topic][start.number]
		if err != nil || end.Err != nil || end.LeaderEpoch != read.Epoch || end.EndOffset < read.Offset {
			s.ignoreList(start, "the broker did not confirm that it still has the same records")
		}
	}
}

func (s *starter) ignoreList(start *start, reason string) {
	start.stored = metadata{}
	s.Logger.Warn("ignored a commit's list of finished records, so they will be handled again",
		"topic", start.topic, "partition", start.number, "reason", reason)
}

// begin gives the partitions their starting positions, and puts those in offsets for the client.
func (s *starter) begin(offsets topicOffsets) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, p := range s.partitions {
		switch start := s.starts[id]; {
		case s.reading.Err() != nil:
		case start == nil || start.missing:
			delete(offsets[id.topic], id.number)
			p.leftOut = !p.started
			signal(s.doubts)
		case p.started: // The client forgot a missing topic that it reads by a pattern, and has found it again.
			s.replace(fmt.Errorf("topic %q was missing for a time", id.topic))
		default:
			p.started, p.leftOut, p.topicID, p.committed = true, false, start.topicID, start.committed
			if at, exact := exactOffset(start.from); start.reading && exact {
				offsets[id.topic][id.number] = start.from
				if p.unsaved = at.Offset != p.committed.at.Offset; !p.unsaved {
					at = p.committed.at // The user's function may have cleared the epoch.
				}
				p.progress.begin(at, start.stored.doneList)
			}
		}
	}
}
