package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A Source says what to read, and as a member of which group. Group and Topics are
// required. Any other field that is zero has its default.
type Source struct {
	Group  string
	Topics []string
	// Options configure the client: brokers, TLS, balancers and so on. Sluice does
	// the committing, so it replaces the OnPartitions callbacks and WithContext. An
	// OnOffsetsFetched or AdjustFetchOffsetsFn still runs. Sluice logs the client's
	// warnings, and has other defaults: ReadCommitted, a FetchMaxWait of 500 ms, and no
	// limit on a dead letter but its topic's.
	Options []kgo.Opt
	// MaxRecords limits the records, over all partitions, that have been taken and
	// are not finished. Superseded ones do not count. Half of it is reserved for the
	// partitions in equal parts, so that stuck ones cannot starve the others. The
	// default is 10,000.
	MaxRecords int
	// MaxBytes does the same for their memory: each one's key, value and headers, and
	// about 2 KB more. With those that have been fetched and wait for room, records take
	// at most three times as much, plus the one batch that each broker always sends. The
	// default is 64 MiB.
	MaxBytes int
	// CommitInterval is the time between commits. The default is 1 s.
	CommitInterval time.Duration
	// DrainTimeout is how long the work of a revoked partition has to finish. It
	// must be less than the client's RebalanceTimeout. The default is 10 s.
	DrainTimeout time.Duration
	// Logger gets the log. If nil, it is the handler's, or else [slog.Default].
	Logger *slog.Logger
}

func (s Source) withDefaults() Source {
	s.MaxRecords = cmp.Or(s.MaxRecords, 10_000)
	s.MaxBytes = cmp.Or(s.MaxBytes, 64<<20)
	s.CommitInterval = cmp.Or(s.CommitInterval, time.Second)
	s.DrainTimeout = cmp.Or(s.DrainTimeout, 10*time.Second)
	s.Logger = cmp.Or(s.Logger, slog.Default()).With("group", s.Group)
	return s
}

func (s Source) validate() error {
	return errors.Join(
		need(s.Group != "", "Source.Group must not be empty"),
		need(len(s.Topics) > 0 && !slices.Contains(s.Topics, ""), "Source.Topics must name topics, got %q", s.Topics),
		need(s.MaxRecords >= 0, "Source.MaxRecords must not be negative, got %d", s.MaxRecords),
		need(s.MaxBytes >= 0, "Source.MaxBytes must not be negative, got %d", s.MaxBytes),
		need(s.CommitInterval >= 0, "Source.CommitInterval must not be negative, got %v", s.CommitInterval),
		need(s.DrainTimeout >= 0, "Source.DrainTimeout must not be negative, got %v", s.DrainTimeout),
	)
}

// need returns an error unless ok.
func need(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}
