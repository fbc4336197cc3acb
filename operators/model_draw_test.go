package operators_test

import (
	"context"
	"errors"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
)

type (
	modelFlux     = flux.Flux[int64]
	modelOperator = flux.Operator[int64, int64]
)

var errModel = errors.New("planned failure")

// A modelResult is all that a Flux gives when demand has no limit.
type modelResult struct {
	values   []int64
	err      error
	shuffled bool // the values may come in any order
}

// A modelStage is an operator, and what it does in terms of slices.
type modelStage struct {
	name   string
	traits modelTraits
	op     modelOperator
	model  func(modelResult) modelResult // nil if the result depends on timing
}

type modelTraits int

const (
	modelConserves  modelTraits = 1 << iota // it neither makes values nor changes them
	modelNeedsOrder                         // which values it emits depends on their order
	modelShuffles                           // it may change their order
	modelOvertakes                          // an error may overtake values that it holds
	modelGrows                              // it multiplies the number of values
)

func (s modelStage) is(trait modelTraits) bool { return s.traits&trait != 0 }

func (s modelStage) GoString() string { return s.name }

func (s modelStage) predict(in modelResult) modelResult {
	in.values = slices.Clone(in.values)
	out := s.model(in)
	out.shuffled = in.shuffled || s.is(modelShuffles)
	return out
}

// admits reports whether the model can tell what s makes of r, and do so quickly.
func (r modelResult) admits(s modelStage) bool {
	return s.model != nil &&
		(!r.shuffled || !s.is(modelNeedsOrder)) &&
		(r.err == nil || !s.is(modelOvertakes)) &&
		(len(r.values) < 100 || !s.is(modelGrows))
}

func drawModelStage(t *rapid.T, usable func(modelStage) bool) modelStage {
	n := rapid.SampledFrom([]int{1, 2, 3, 5, 40}).Draw(t, "n")
	stages := slices.Concat(modelFilters(n), modelTransforms(n), modelRecoveries(n), modelCarriers(n), modelLossy(n))
	stages = slices.DeleteFunc(stages, func(s modelStage) bool { return !usable(s) })
	// rapid favours the first few choices of a draw, but here all deserve the same share.
	return rapid.Map(rapid.Uint64(), func(u uint64) modelStage {
		return stages[(u*0x9E3779B97F4A7C15>>32)%uint64(len(stages))]
	}).Draw(t, "stage")
}

// drawModelSource returns a Flux, with its values and its ending.
func drawModelSource[T int64 | uint8](t *rapid.T) (f flux.Flux[T], values []T, err error) {
	for _, v := range rapid.SliceOfN(rapid.IntRange(0, 20), 0, 20).Draw(t, "values") {
		values = append(values, T(v))
	}
	if rapid.IntRange(0, 9).Draw(t, "long if 9") == 9 {
		for i := range 300 { // More than any prefetch.
			values = append(values, T(i%23))
		}
	}
	switch rapid.SampledFrom([]string{"pulled", "iterated", "pushed", "timed"}).Draw(t, "source") {
	case "pulled":
		f = flux.FromSlice(values)
	case "iterated":
		f = flux.FromSeq(slices.Values(values))
	case "pushed":
		f = modelPush(values)
	case "timed":
		f = flux.FromSlice(values).Transform(operators.DelayElements[T](2 * time.Millisecond))
	}
	if rapid.IntRange(0, 3).Draw(t, "fails if 3") == 3 {
		return flux.Concat(f, flux.Error[T](errModel)), values, errModel
	}
	return f, values, nil
}

// modelPush is flux.FromSlice that discards the values it does not get to emit.
func modelPush[T any](values []T) flux.Flux[T] {
	return flux.Create(func(_ context.Context, out *flux.Emitter[T]) {
		for _, v := range values {
			out.Next(v)
		}
		out.Complete()
	})
}
