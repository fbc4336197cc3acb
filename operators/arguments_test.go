package operators_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/flux"
	ops "github.com/sluice/sluice/operators"
)

func TestBadArgumentsPanic(t *testing.T) {
	type config = ops.SampleConfig[int]
	empty, spec := flux.Empty[int](), ops.Backoff(1, 1)
	for want, build := range map[string]func(){
		"Buffer: size must be positive, got 0":                       func() { ops.Buffer[int](0) },
		"BufferTimeout: size must be positive, got 0":                func() { ops.BufferTimeout[int](0, 1) },
		"BufferTimeout: wait must be positive, got 0s":               func() { ops.BufferTimeout[int](1, 0) },
		"Window: size must be positive, got 0":                       func() { ops.Window[int](0) },
		"OnBackpressureBuffer: n must be positive, got 0":            func() { ops.OnBackpressureBuffer[int](0) },
		"Sample: period must be positive, got 0s":                    func() { ops.Sample[int](0) },
		"Concurrency: n must be positive, got 0":                     func() { ops.Concurrency(0) },
		"Prefetch: n must be positive, got 0":                        func() { ops.Prefetch(0) },
		"StallLimit: d must be positive, got 0s":                     func() { ops.StallLimit(0) },
		"MapConcurrent: n must be positive, got 0":                   func() { ops.MapConcurrent[int, int](0, nil) },
		"Take: n must not be negative, got -1":                       func() { ops.Take[int](-1) },
		"Skip: n must not be negative, got -1":                       func() { ops.Skip[int](-1) },
		"Repeat: n must not be negative, got -1":                     func() { ops.Repeat[int](-1) },
		"Retry: n must not be negative, got -1":                      func() { ops.Retry[int](-1) },
		"Parallel: rails must not be negative, got -1":               func() { ops.Parallel[int](-1) },
		"SampleFirst: period must not be negative, got -1ns":         func() { ops.SampleFirst[int](-1) },
		"SampleTimeout: quiet must not be negative, got -1ns":        func() { ops.SampleTimeout[int](-1) },
		"SampleTimeoutWith: Quiet must not be negative, got -1ns":    func() { ops.SampleTimeoutWith(config{Quiet: -1}) },
		"SampleTimeoutWith: MaxWait must not be negative, got -1ns":  func() { ops.SampleTimeoutWith(config{MaxWait: -1}) },
		"Backoff: retries must not be negative, got -1":              func() { ops.Backoff(-1, 0) },
		"Backoff: first must not be negative, got -1ns":              func() { ops.Backoff(0, -1) },
		"FixedDelay: retries must not be negative, got -1":           func() { ops.FixedDelay(-1, 0) },
		"FixedDelay: wait must not be negative, got -1ns":            func() { ops.FixedDelay(0, -1) },
		"MaxRetries: retries must not be negative, got -1":           func() { ops.MaxRetries(-1) },
		"RetrySpec.MaxBackoff: limit must not be negative, got -1ns": func() { spec.MaxBackoff(-1) },
		"RetrySpec.Jitter: factor must be from 0 to 1, got 1.5":      func() { spec.Jitter(1.5) },
		"RetrySpec.Jitter: factor must be from 0 to 1, got NaN":      func() { spec.Jitter(math.NaN()) },

		"Map: fn must not be nil":                     func() { ops.Map[int, int](nil) },
		"TryMap: fn must not be nil":                  func() { ops.TryMap[int, int](nil) },
		"Handle: fn must not be nil":                  func() { ops.Handle[int, int](nil) },
		"FlatMap: fn must not be nil":                 func() { ops.FlatMap[int, int](nil) },
		"FlatMapSequential: fn must not be nil":       func() { ops.FlatMapSequential[int, int](nil) },
		"ConcatMap: fn must not be nil":               func() { ops.ConcatMap[int, int](nil) },
		"SwitchMap: fn must not be nil":               func() { ops.SwitchMap[int, int](nil) },
		"GroupBy: key must not be nil":                func() { ops.GroupBy[int, int](nil) },
		"DistinctBy: key must not be nil":             func() { ops.DistinctBy[int, int](nil) },
		"DistinctUntilChangedBy: key must not be nil": func() { ops.DistinctUntilChangedBy[int, int](nil) },
		"SampleTimeoutWhen: quiet must not be nil":    func() { ops.SampleTimeoutWhen[int, int](nil) },
		"Rails: op must not be nil":                   func() { ops.Rails[int, int](nil) },
		"DoOnNext: fn must not be nil":                func() { ops.DoOnNext[int](nil) },
		"DoOnSubscribe: fn must not be nil":           func() { ops.DoOnSubscribe[int](nil) },
		"DoOnRequest: fn must not be nil":             func() { ops.DoOnRequest[int](nil) },
		"DoOnError: fn must not be nil":               func() { ops.DoOnError[int](nil) },
		"DoOnComplete: fn must not be nil":            func() { ops.DoOnComplete[int](nil) },
		"DoOnTerminate: fn must not be nil":           func() { ops.DoOnTerminate[int](nil) },
		"DoOnCancel: fn must not be nil":              func() { ops.DoOnCancel[int](nil) },
		"DoFinally: fn must not be nil":               func() { ops.DoFinally[int](nil) },
		"OnErrorResume: fn must not be nil":           func() { ops.OnErrorResume[int](nil) },
		"OnErrorMap: fn must not be nil":              func() { ops.OnErrorMap[int](nil) },
		"OnErrorContinue: fn must not be nil":         func() { ops.OnErrorContinue[int](nil) },
		"Filter: keep must not be nil":                func() { ops.Filter[int](nil) },
		"TakeWhile: test must not be nil":             func() { ops.TakeWhile[int](nil) },
		"TakeUntil: test must not be nil":             func() { ops.TakeUntil[int](nil) },
		"SkipWhile: test must not be nil":             func() { ops.SkipWhile[int](nil) },
		"RetryWhen: policy must not be nil":           func() { ops.RetryWhen[int](nil) },
		"PublishOn: scheduler must not be nil":        func() { ops.PublishOn[int](nil) },
		"SubscribeOn: scheduler must not be nil":      func() { ops.SubscribeOn[int](nil) },
		"RunOn: scheduler must not be nil":            func() { ops.RunOn[int](nil) },
		"Reduce: fn must not be nil":                  func() { ops.Reduce[int](0, nil) },
		"Scan: fn must not be nil":                    func() { ops.Scan[int](0, nil) },
		"MapConcurrent: fn must not be nil":           func() { ops.MapConcurrent[int, int](1, nil) },
		"TimeoutWhen: next must not be nil":           func() { ops.TimeoutWhen[int](empty, nil) },
		"RetrySpec.Filter: accept must not be nil":    func() { spec.Filter(nil) },
		"RetrySpec.BeforeRetry: fn must not be nil":   func() { spec.BeforeRetry(nil) },
		"SynchronousSink.Fail: err must not be nil":   func() { new(ops.SynchronousSink[int]).Fail(nil) },
	} {
		assert.PanicsWithValue(t, "operators."+want, build)
	}
}
