package operators

import (
	"time"

	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/stream"
)

// A FlatMapOption configures [FlatMap] or [FlatMapSequential]. It is a
// [Concurrency] or a [Prefetch].
type FlatMapOption interface{ applyToMerge(*stream.MergeConfig) }

// A GroupByOption configures [GroupBy]. It is a [Prefetch] or a [StallLimit].
type GroupByOption interface{ applyToGroupBy(*groupByConfig) }

// A PrefetchOption is what [Prefetch] returns.
type PrefetchOption interface {
	FlatMapOption
	GroupByOption
	size() int64
}

// Concurrency limits how many inner Fluxes are subscribed at once. math.MaxInt
// means no limit.
func Concurrency(n int) FlatMapOption {
	check.Positive("operators.Concurrency", "n", n)
	return concurrency(stream.Demand(n))
}

type concurrency int64

func (c concurrency) applyToMerge(cfg *stream.MergeConfig) { cfg.Concurrency = int64(c) }

// Prefetch sets how many values are requested ahead of demand: from each inner
// Flux in [FlatMap], and from the source elsewhere. math.MaxInt means no limit.
func Prefetch(n int) PrefetchOption {
	check.Positive("operators.Prefetch", "n", n)
	return prefetch(stream.Demand(n))
}

type prefetch int64

func (p prefetch) size() int64                          { return int64(p) }
func (p prefetch) applyToMerge(cfg *stream.MergeConfig) { cfg.Prefetch = p.size() }
func (p prefetch) applyToGroupBy(cfg *groupByConfig)    { cfg.prefetch = p.size() }

// StallLimit sets how long [GroupBy] waits for its groups to be requested and subscribed,
// once it can go no further without that. It then fails. The default is 30 s;
// math.MaxInt64 means no limit.
func StallLimit(d time.Duration) GroupByOption {
	check.Positive("operators.StallLimit", "d", d)
	return stallLimit(d)
}

type stallLimit time.Duration

func (s stallLimit) applyToGroupBy(cfg *groupByConfig) { cfg.stallLimit = time.Duration(s) }
