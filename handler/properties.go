package handler

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode"

	"github.com/sluice/sluice/handler/internal/clock"
)

// Properties tune a handler. Start from [DefaultProperties], as a zero field
// does not mean its default. To override a property for one handler, give it a changed copy.
type Properties struct {
	// DebounceTime is how long a debounce key must be quiet before its last event
	// is handled. Unless it is 0, a call that takes longer is logged as too slow.
	// Default 2 s.
	DebounceTime time.Duration
	// MaxWait bounds how long newer events can put off a key's handling. 0, the
	// default, means 30 times DebounceTime, and math.MaxInt64 means no bound.
	MaxWait time.Duration
	// MaxAllowedLag is when the handler starts to warn: of an event that is older
	// than this as its call begins and, unless it is 0, of a call that has been
	// running for this long. Default 10 s.
	MaxAllowedLag time.Duration
	// PartitionTTLFactor times DebounceTime is how long a partition or a debounce
	// key is kept after its last outcome. Default 10.
	PartitionTTLFactor int
	// AttemptTimeout sets the deadline of the context that each call of Handle is
	// given. A call that overruns it keeps its partition and its worker until it
	// returns, and what it returns is its result. With 0 there is no deadline. Default
	// 5 min.
	AttemptTimeout time.Duration
	// RetryCount is how many more times a failed call is made. Default 3.
	RetryCount int
	// Backoff is the least wait before the first retry. It doubles for each later
	// one, with a jitter of up to half. Default 1 s.
	Backoff time.Duration
	// MaxBackoff caps every such wait, even the first, but not one that [RetryAfter]
	// asks for. With 0, the default, there is no cap.
	MaxBackoff time.Duration
	// RevisitAfter is how long an event whose retries are used up is kept before it gets
	// one more attempt. The wait then doubles, with jitter, up to ten times this, until the
	// event succeeds, is superseded or fails with [Permanent]. With 0 it is not kept, and
	// fails. Default 30 s.
	RevisitAfter time.Duration
	// WorkersPerCore sizes the pool that runs Handle, unless the Config has a
	// Scheduler. Default 5.
	WorkersPerCore int
	// MaxBatch is the most events that a call of HandleBatch is given. It does not matter
	// without one. Default 100.
	MaxBatch int
	// BufferSize is how many accepted events may wait to enter the pipeline.
	// Default 10,000.
	BufferSize int
	// QueueCap closes the pipeline to new events while that many partitions wait
	// for a worker, unless the Config has a Priority. Default 20,000.
	QueueCap int
	// MaxPending closes the pipeline to new events while that many are in it, or kept.
	// Default 1,000,000.
	MaxPending int
	// MaxPendingPerPartition is how many accepted events of one partition may be
	// without an outcome, so that a stuck partition cannot use up MaxPending. At
	// this limit, Emit waits and TryEmit refuses for that partition only.
	// [Pipeline.CreateFlux] ignores it. 0, the default, means a tenth of MaxPending and
	// at least 100, and math.MaxInt means no limit.
	MaxPendingPerPartition int
	// CatchUpKeys is for how many keys a disabled handler keeps the last event, to
	// handle it once enabled. It skips the events of any more. Default math.MaxInt.
	CatchUpKeys int
	// Enable says, by handler name, which handlers start enabled. A missing name
	// does. If no key is exactly a handler's name, one that differs from it only in
	// case and punctuation switches it off too, as "order-handler" does OrderHandler.
	// One that starts disabled skips its events until its switch is operated.
	Enable map[string]bool
}

// DefaultProperties returns a new copy of the defaults.
func DefaultProperties() *Properties {
	return &Properties{
		DebounceTime:       2 * time.Second,
		MaxAllowedLag:      10 * time.Second,
		PartitionTTLFactor: 10,
		RetryCount:         3,
		Backoff:            time.Second,
		WorkersPerCore:     5,
		MaxBatch:           100,
		BufferSize:         10_000,
		QueueCap:           20_000,
		MaxPending:         1_000_000,
		AttemptTimeout:     5 * time.Minute,
		RevisitAfter:       30 * time.Second,
		CatchUpKeys:        math.MaxInt,
	}
}

// Validate returns an error that names each impossible field and its value.
func (p *Properties) Validate() error {
	return errors.Join(
		notNegative("DebounceTime", p.DebounceTime),
		notNegative("MaxWait", p.MaxWait),
		notNegative("MaxAllowedLag", p.MaxAllowedLag),
		notNegative("PartitionTTLFactor", p.PartitionTTLFactor),
		notNegative("AttemptTimeout", p.AttemptTimeout),
		notNegative("RetryCount", p.RetryCount),
		notNegative("Backoff", p.Backoff),
		notNegative("MaxBackoff", p.MaxBackoff),
		notNegative("RevisitAfter", p.RevisitAfter),
		positive("WorkersPerCore", p.WorkersPerCore),
		notNegative("MaxBatch", p.MaxBatch),
		positive("BufferSize", p.BufferSize),
		positive("QueueCap", p.QueueCap),
		positive("MaxPending", p.MaxPending),
		notNegative("MaxPendingPerPartition", p.MaxPendingPerPartition),
		notNegative("CatchUpKeys", p.CatchUpKeys),
	)
}

func notNegative[N int | time.Duration](field string, v N) error {
	if v < 0 {
		return fmt.Errorf("%s must not be negative, got %v", "Properties."+field, v)
	}
	return nil
}

func positive(field string, v int) error {
	if v <= 0 {
		return fmt.Errorf("%s must be positive, got %d", "Properties."+field, v)
	}
	return nil
}

func (p *Properties) timeToLive() time.Duration { return p.debounceTimes(p.PartitionTTLFactor) }

func (p *Properties) maxWait() time.Duration { return cmp.Or(p.MaxWait, p.debounceTimes(30)) }

func (p *Properties) debounceTimes(n int) time.Duration {
	if n > 0 && p.DebounceTime > clock.Never/time.Duration(n) {
		return clock.Never
	}
	return time.Duration(n) * p.DebounceTime
}

func (p *Properties) maxPendingPerPartition() int {
	return cmp.Or(p.MaxPendingPerPartition, max((p.MaxPending-1)/10+1, 100))
}

func zeroIsNever(d time.Duration) time.Duration { return cmp.Or(d, clock.Never) }

func (p *Properties) enabledAtStartUp(name string) bool {
	if enabled, ok := p.Enable[name]; ok {
		return enabled
	}
	for key, enabled := range p.Enable {
		if !enabled && strings.Map(lettersAndDigits, key) == strings.Map(lettersAndDigits, name) {
			return false
		}
	}
	return true
}

func lettersAndDigits(r rune) rune {
	if unicode.IsLetter(r) || unicode.IsDigit(r) {
		return unicode.ToLower(r)
	}
	return -1
}
