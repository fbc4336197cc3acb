package ledger

// Limits are the handler's properties of the same names.
type Limits struct{ MaxPending, MaxPendingPerPartition, QueueCap, BufferSize, CatchUpKeys int }

// largestBatch is the most events that are granted entry at a time.
const largestBatch = 64

// Limits applies MaxPending, QueueCap and BufferSize. It grants entry to the pipeline
// in batches, since a Flux has to be asked for events before they come. An accepted
// event that finds no entry granted is buffered.
type limits struct {
	props  Limits
	lifted bool // Shutdown has been called

	active         int // accepted events that have no outcome and are not kept
	buffered       int // those of them that have not been admitted to the pipeline
	awaitingWorker int // those of them that wait for a worker, one at most in a partition
	granted        int // entries that are still unused
}

// grant returns how many more events may enter. It is 0 until the last batch is used up.
func (l *limits) grant() int {
	switch {
	case l.granted > 0:
		return 0
	case l.lifted:
		l.granted = largestBatch
	case l.awaitingWorker < l.props.QueueCap:
		// A batch still comes in after QueueCap is reached, so it is kept small beside it.
		batch := min(largestBatch, 1+l.props.QueueCap/256)
		l.granted = max(min(batch, l.props.MaxPending-(l.active-l.buffered)), 0)
	}
	return l.granted
}

// admit lets as many buffered events into the pipeline as the limits allow.
func (l *limits) admit() {
	for l.buffered > 0 && (l.granted > 0 || l.grant() > 0) {
		l.granted--
		l.buffered--
	}
}

func (l *limits) full() bool { return l.buffered >= l.props.BufferSize }

// A partitionLimit applies MaxPendingPerPartition. The zero value has no limit, and
// keeps nothing.
type partitionLimit struct {
	limit  int
	active shrinkingMap[string, int]
	room   map[string]*Signal // for the partitions that an Emit is waiting for
}

func (p *partitionLimit) full(partition string) bool {
	return p.limit > 0 && p.active.get(partition) >= p.limit
}

// add changes the count of a partition's active events.
func (p *partitionLimit) add(partition string, change int) {
	if p.limit == 0 {
		return
	}
	count := p.active.get(partition) + change
	if count > 0 {
		p.active.set(partition, count)
	} else {
		p.active.delete(partition)
	}
	if room := p.room[partition]; room != nil && count < p.limit {
		room.Wake()
		delete(p.room, partition)
	}
}

// Wait returns a channel that is closed when the partition has room.
func (p *partitionLimit) wait(partition string) <-chan struct{} {
	if p.room == nil {
		p.room = map[string]*Signal{}
	}
	if p.room[partition] == nil {
		p.room[partition] = &Signal{}
	}
	return p.room[partition].Wait()
}

func (p *partitionLimit) wakeAll() {
	for _, room := range p.room {
		room.Wake()
	}
	p.room = nil
}

// A Signal wakes everyone who is waiting for it. It can be used again and again.
type Signal struct{ woken chan struct{} }

// Wait returns a channel that the next Wake closes.
func (s *Signal) Wait() <-chan struct{} {
	if s.woken == nil {
		s.woken = make(chan struct{})
	}
	return s.woken
}

// Wake wakes those who are waiting.
func (s *Signal) Wake() {
	if s.woken != nil {
		close(s.woken)
		s.woken = nil
	}
}
