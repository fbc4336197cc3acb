package kafka

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// checkTimeout bounds a request that reading can start without, so that a partition
// with no leader does not hold up the others.
const checkTimeout = 2 * time.Second

// topicOffsets is the client's form for where to start each partition.
type topicOffsets = map[string]map[int32]kgo.Offset

// A starter decides where a member starts to read the partitions that it is given.
// The client calls onFetched and then adjust, from one goroutine, after onAssigned and
// before any revoke. An error from either makes it drop all of its partitions and
// join the group again, so adjust retries its own requests.
type starter struct {
	*member
	userFetched func(context.Context, *kgo.Client, *kmsg.OffsetFetchResponse) error
	userAdjust  func(context.Context, topicOffsets) (topicOffsets, error)

	commits map[partitionID]commit // from onFetched, for adjust
}

// newStarter finds the user's own functions, which its options will replace. Only a
// client can read options, so it makes one that has no topics and never connects. That
// client gets no hooks, which would take it for the real one.
func newStarter(m *member) (*starter, error) {
	options := slices.DeleteFunc(slices.Clone(m.Options), func(o kgo.Opt) bool {
		_, ofGroup := o.(kgo.GroupOpt)
		return !ofGroup
	})
	reader, err := kgo.NewClient(append(options, kgo.ConsumerGroup(m.Group), kgo.DisableClientMetrics())...)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	s := &starter{member: m}
	s.userFetched, _ = reader.OptValue(kgo.OnOffsetsFetched).(func(context.Context, *kgo.Client, *kmsg.OffsetFetchResponse) error)
	s.userAdjust, _ = reader.OptValue(kgo.AdjustFetchOffsetsFn).(func(context.Context, topicOffsets) (topicOffsets, error))
	return s, nil
}

func (s *starter) onFetched(ctx context.Context, client *kgo.Client, response *kmsg.OffsetFetchResponse) error {
	s.commits = map[partitionID]commit{}
	for _, topic := range response.Groups[0].Topics {
		for _, p := range topic.Partitions {
			if p.ErrorCode != 0 || p.Offset < 0 {
				continue
			}
			c := commit{at: kgo.EpochOffset{Epoch: p.LeaderEpoch, Offset: p.Offset}}
			if p.Metadata != nil && strings.HasPrefix(*p.Metadata, metadataPrefix) {
				c.metadata = *p.Metadata
			}
			s.commits[partitionID{topic.Topic, p.Partition}] = c
		}
	}
	if s.userFetched != nil {
		return s.userFetched(ctx, client, response)
	}
	return nil
}

// adjust turns each starting offset into an exact one, and commits it before anything
// is read. "The end" would otherwise mean a later place after a restart.
func (s *starter) adjust(ctx context.Context, offsets topicOffsets) (_ topicOffsets, err error) {
	select {
	case <-s.checked:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	ids := idsOf(offsets)
	if id, found := s.leftOut(offsets); found {
		return nil, fmt.Errorf("the group gave no offset for topic %q, partition %d", id.topic, id.number)
	}
	if err := s.retry(ctx, func() error { return s.rewindNewPartitions(ctx, offsets) }); err != nil {
		return nil, err
	}
	if s.userAdjust != nil {
		if offsets, err = s.userAdjust(ctx, offsets); err != nil {
			return nil, err
		}
	}
	if err := s.makeExact(ctx, offsets); err != nil {
		return nil, fmt.Errorf("finding where to start reading: %w", err)
	}
	lists := s.usableLists(ctx, offsets)
	if ctx.Err() != nil { // The lists may have gone unchecked, and the next session will try again.
		return nil, ctx.Err()
	}
	s.replaceStarted(ids)
	for _, id := range ids {
		s.begin(id, offsets, lists[id])
	}
	if err := s.retry(ctx, func() error { return s.commitStarts(ids) }); err != nil {
		s.replaceStarted(ids) // The next session chooses anew, so these positions must not be committed later.
		return nil, fmt.Errorf("committing where reading starts: %w", err)
	}
	s.forgetObsolete(ids)
	return offsets, nil
}

// forgetObsolete must wait until the starts are committed. Before that, the group still
// has the obsolete commits, and the next session would take them for the new topic's.
func (s *starter) forgetObsolete(ids []partitionID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range ids {
		if p := s.partitions[id]; p != nil && !p.deleted {
			delete(s.obsolete, id)
		}
	}
}

// retry calls try until it succeeds or fails for good, or ctx ends. The client goes on
// heartbeating and fetching meanwhile, and ends ctx when the group rebalances or is left.
func (s *starter) retry(ctx context.Context, try func() error) error {
	backoff, _ := s.client.OptValue(kgo.RetryBackoffFn).(func(int) time.Duration)
	for failures := 1; ; failures++ {
		err := try()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case !recoverable(&kgo.ErrGroupSession{Err: err}): // A poll would report it in this form.
			return err
		}
		s.warnings.warn("could not start reading new partitions, and will try again", "error", err)
		select {
		case <-time.After(backoff(failures)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// commitStarts commits, and fails if one of ids would start elsewhere after a restart.
// A topic that seems deleted is let through, as only a fetch gets the member over that.
func (s *starter) commitStarts(ids []partitionID) error {
	err := s.commit(nil, requestTimeout)
	if !suggestsDeletion(err) && slices.ContainsFunc(ids, s.startIsUncommitted) {
		return err
	}
	s.warnOfCommit(err)
	return nil
}

func (s *starter) startIsUncommitted(id partitionID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.partitions[id]
	if p == nil || p.deleted {
		return false
	}
	at, known := p.progress.position()
	return known && at.Offset != p.committed.at.Offset
}

func idsOf(offsets topicOffsets) (ids []partitionID) {
	for topic, partitions := range offsets {
		for number := range partitions {
			ids = append(ids, partitionID{topic, number})
		}
	}
	return ids
}

// leftOut finds a partition whose committed offset the client could not fetch. It
// reports that once, and would then keep the partition without ever reading it.
func (s *starter) leftOut(offsets topicOffsets) (_ partitionID, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, p := range s.partitions {
		if _, given := offsets[id.topic][id.number]; !given && !p.started && !p.deleted {
			return id, true
		}
	}
	return partitionID{}, false
}

// rewindNewPartitions starts a partition at its beginning if it has no commit of its
// own and was made after the member connected, since none of its records is old.
func (s *starter) rewindNewPartitions(ctx context.Context, offsets topicOffsets) error {
	start := s.startOffset()
	s.mu.Lock()
	obsolete := maps.Clone(s.obsolete)
	s.mu.Unlock()
	doubtful := slices.DeleteFunc(idsOf(offsets), func(id partitionID) bool {
		if c, committed := s.commits[id]; committed {
			old, found := obsolete[id]
			return !found || old.at != c.at
		}
		return isLogStart(start) || needsCommit(start)
	})
	if len(doubtful) == 0 {
		return nil
	}
	topics, err := s.lookUp(ctx, slices.Collect(maps.Keys(offsets)))
	if err != nil {
		return err
	}
	for _, id := range doubtful {
		before, now := s.topicsAtStart[id.topic], topics[id.topic]
		added := before.missing() || before.err == nil && int(id.number) >= before.partitions
		isNew := now.id.differsFrom(before.id) || added && ruleOf(start).at == logEnd
		if _, committed := s.commits[id]; committed {
			if isNew = now.id.differsFrom(obsolete[id].topic); isNew {
				s.commits[id] = noCommit() // Its list is of the old topic too, so it must be overwritten.
			}
		}
		switch {
		case now.missing(): // Its offsets cannot be listed, but a fetch will show that it was deleted.
			offsets[id.topic][id.number] = kgo.NewOffset().At(0)
		case isNew:
			offsets[id.topic][id.number] = kgo.NewOffset().AtStart()
		}
	}
	return nil
}

// makeExact leaves only the offsets that are the same after a restart with no commit:
// the log's start, where that is the default, and the demand for a commit.
func (s *starter) makeExact(ctx context.Context, offsets topicOffsets) error {
	rules, exact := map[partitionID]startRule{}, map[partitionID]int64{}
	for _, id := range idsOf(offsets) {
		o := offsets[id.topic][id.number]
		_, committed := s.commits[id]
		if _, ok := exactOffset(o); ok {
			exact[id] = logStart
		} else if !needsCommit(o) && (committed || !isLogStart(o) || !isLogStart(s.startOffset())) {
			rules[id] = ruleOf(o)
		}
	}

	// If this fails, the client applies the reset offset, and the first fetch gives the warning.
	checking, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	starts, _ := s.listOffsets(checking, exact)
	reset, _ := s.client.OptValue(kgo.ConsumeResetOffset).(kgo.Offset)
	for id, start := range starts {
		at, _ := exactOffset(offsets[id.topic][id.number])
		if at.Offset >= start.offset {
			continue
		}
		if _, committed := s.commits[id]; committed {
			s.warnOfDeleted(id, at.Offset, start.offset)
		}
		if rule := ruleOf(reset); rule.lookback != nil && reset == kgo.RewindOffset(*rule.lookback) {
			rules[id] = startRule{at: logStart} // There is no last record to rewind from.
		} else if !neverResets(reset) {
			rules[id] = rule
		}
	}

	return s.retry(ctx, func() error { return s.applyRules(ctx, rules, offsets) })
}

// applyRules moves each rule that can be resolved into offsets, so that a partition's
// start does not drift while another's is tried again.
func (s *starter) applyRules(ctx context.Context, rules map[partitionID]startRule, offsets topicOffsets) error {
	resolved, err := s.resolve(ctx, rules)
	if suggestsDeletion(err) {
		topics, lookUpErr := s.lookUp(ctx, slices.Collect(maps.Keys(offsets)))
		for id := range rules {
			if _, found := resolved[id]; !found && lookUpErr == nil && topics[id.topic].missing() {
				resolved[id] = 0 // A fetch will show that it was deleted.
			}
		}
	}
	for id, offset := range resolved {
		offsets[id.topic][id.number] = kgo.NewOffset().At(offset)
		delete(rules, id)
	}
	if len(rules) == 0 {
		return nil
	}
	return err
}

// usableLists returns the lists of finished records that hold for reading from offsets.
func (s *starter) usableLists(ctx context.Context, offsets topicOffsets) map[partitionID]doneList {
	lists, read := map[partitionID]doneList{}, map[partitionID]kgo.EpochOffset{}
	ignore := func(id partitionID, reason string) {
		delete(lists, id)
		s.Logger.Warn("ignored a commit's list of finished records, so they will be handled again",
			"topic", id.topic, "partition", id.number, "reason", reason)
	}
	for id, c := range s.commits {
		o, reading := offsets[id.topic][id.number]
		if !s.listsDone || !reading || c.metadata == "" {
			continue
		}
		at, exact := exactOffset(o)
		switch done, ok := parseDoneList(c.metadata); {
		case !ok:
			ignore(id, "it is damaged, or of an unknown version")
		case done.at != c.at || !exact || at.Offset != c.at.Offset:
			ignore(id, "it was made for another offset")
		default:
			lists[id], read[id] = done, done.read
		}
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	for id, intact := range s.stillInLog(ctx, read) {
		if !intact {
			ignore(id, "the broker did not confirm that it still has the same records")
		}
	}
	return lists
}

// replaceStarted gives a new partition to each of ids that has been started already.
// The client starts one again if it forgot its topic and then found it.
func (s *starter) replaceStarted(ids []partitionID) {
	var replaced []*partition
	s.committing.Lock() // A commit that is under way belongs to the old ones.
	s.mu.Lock()
	for _, id := range ids {
		if old := s.partitions[id]; old != nil && old.started && !old.deleted {
			delete(s.partitions, id)
			s.openLocked(id)
			replaced = append(replaced, old)
		}
	}
	s.mu.Unlock()
	s.committing.Unlock()
	for _, old := range replaced {
		old.drop(errDeleted)
	}
}

// begin gives a partition its starting position.
func (s *starter) begin(id partitionID, offsets topicOffsets, done doneList) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.partitions[id]
	if p == nil || p.deleted {
		return // The member is stopping, or will be given the partition anew.
	}
	p.started = true
	if c, committed := s.commits[id]; committed {
		p.committed = c
	}
	if o, reading := offsets[id.topic][id.number]; reading {
		if at, exact := exactOffset(o); exact {
			if at.Offset == p.committed.at.Offset {
				at = p.committed.at // The user's function may have cleared the epoch.
			}
			p.progress.begin(at, done)
		}
	}
}

func (m *member) startOffset() kgo.Offset {
	start, _ := m.client.OptValue(kgo.ConsumeStartOffset).(kgo.Offset)
	return start
}
