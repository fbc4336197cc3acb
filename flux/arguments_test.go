package flux_test

import (
	"math"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/scheduler"
)

func TestBadArgumentsPanic(t *testing.T) {
	var f flux.Flux[int]
	for want, build := range map[string]func(){
		"Range: count must not be negative, got -1": func() { flux.Range(0, -1) },
		"Interval: period must be positive, got 0s": func() { flux.Interval(0) },

		"Range: the last value must fit in an int, got start " + strconv.Itoa(math.MaxInt) + " and count 2": func() { flux.Range(math.MaxInt, 2) },

		"New: attach must not be nil":                func() { flux.New[int](nil) },
		"Error: err must not be nil":                 func() { flux.Error[int](nil) },
		"Defer: fn must not be nil":                  func() { flux.Defer[int](nil) },
		"Create: start must not be nil":              func() { flux.Create[int](nil) },
		"Emitter.Fail: err must not be nil":          func() { new(flux.Emitter[int]).Fail(nil) },
		"FromChan: ch must not be nil":               func() { flux.FromChan[int](nil) },
		"FromSeq: seq must not be nil":               func() { flux.FromSeq[int](nil) },
		"FromFunc: fn must not be nil":               func() { flux.FromFunc[int](nil) },
		"FromFuncOn: scheduler must not be nil":      func() { flux.FromFuncOn(nil, f.BlockLast) },
		"FromFuncOn: fn must not be nil":             func() { flux.FromFuncOn[int](scheduler.Immediate(), nil) },
		"Zip: combine must not be nil":               func() { flux.Zip[int, int, int](f, f, nil) },
		"CombineLatest: combine must not be nil":     func() { flux.CombineLatest[int, int, int](f, f, nil) },
		"WithDiscard: hook must not be nil":          func() { flux.WithDiscard[int](t.Context(), nil) },
		"Flux.Transform: operator must not be nil":   func() { f.Transform(nil) },
		"Flux.Subscribe: subscriber must not be nil": func() { f.Subscribe(t.Context(), nil) },
		"Flux.ForEach: fn must not be nil":           func() { _ = f.ForEach(t.Context(), nil) },
	} {
		assert.PanicsWithValue(t, "flux."+want, build)
	}
}
