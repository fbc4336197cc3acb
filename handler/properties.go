package handler

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode"
)

// Properties tune a handler. Start from [DefaultProperties], as a zero field
// means zero. To override a property for one handler, give it a changed copy.
type Properties struct {
	// DebounceTime is how long a debounce key must be quiet before its last event
	// is handled. Unless it is 0, a call that takes longer is logged as too slow.
	// Default 2 s.
	DebounceTime time.Duration
	// MaxWait bounds how long newer events can put off a key's handling. With 0,
	// the default, a key that never goes quiet is never handled.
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
	// returns, and what it returns is its result. With 0, the default, there is no
	// deadline.
	AttemptTimeout time.Duration
	// RetryCount is how many more times a failed call is made. Default 3.
	RetryCount int
	// Backoff is the least wait before the first retry. It doubles for each later
	// one, with a jitter of up to half. Default 1 s.
	Backoff time.Duration
	// MaxBackoff caps every such wait, even the first, but not one that [RetryAfter]
	// asks for. With 0, the default, there is no cap.
	MaxBackoff time.Duration
	// WorkersPerCore sizes the pool that runs Handle, unless the Config has a
	// Scheduler. Default 5.
	WorkersPerCore int
	// BufferSize is how many accepted events may wait to enter the pipeline.
	// Default 10,000.
	BufferSize int
	// QueueCap closes the pipeline to new events while that many partitions wait
	// for a worker. Default 20,000.
	QueueCap int
	// MaxPending closes the pipeline to new events while it holds that many.
	// Default 1,000,000.
	MaxPending int
	// MaxPendingPerPartition is how many accepted events of one partition may be
	// without an outcome, so that a stuck partition cannot use up MaxPending. At
	// this limit, Emit waits and TryEmit refuses for that partition only. Events that
	// are kept for catching up do not count, and [Pipeline.CreateFlux] ignores it.
	// With 0, the default, there is no limit.
	MaxPendingPerPartition int
	// CatchUpKeys is for how many keys a disabled handler keeps the last event, to
	// handle it once enabled. With 0, the default, all are skipped. Kept events do
	// not count towards MaxPending, and on enabling they all return at once.
	CatchUpKeys int
	// Enable says, by handler name, which handlers start enabled. A missing name
	// does. If no key is exactly a handler's name, one that differs from it only in
	// case and punctuation switches it off too, as "order-handler" does OrderHandler.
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
		BufferSize:         10_000,
		QueueCap:           20_000,
		MaxPending:         1_000_000,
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
		positive("WorkersPerCore", p.WorkersPerCore),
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

func (p *Properties) timeToLive() time.Duration {
	if factor := int64(p.PartitionTTLFactor); factor > 0 && int64(p.DebounceTime) > math.MaxInt64/factor {
		return math.MaxInt64
	}
	return time.Duration(p.PartitionTTLFactor) * p.DebounceTime
}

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
