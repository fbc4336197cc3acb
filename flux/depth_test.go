package flux_test

import (
	"fmt"
	"testing"

	"github.com/sluice/sluice/flux"
	ops "github.com/sluice/sluice/operators"
)

// BenchmarkDepth builds and runs deep pipelines. The time for each stage should stay
// about the same as the depth grows.
func BenchmarkDepth(b *testing.B) {
	next := ops.Map(func(v int) int { return v + 1 })
	for _, test := range []struct {
		name   string
		source flux.Flux[int]
		deepen intOperator
	}{
		{"Map over a list", flux.Range(0, 10), next},
		{"Map", flux.Concat(flux.Range(0, 10)), next},
		{"ConcatWith", flux.Just(0), ops.ConcatWith(flux.Just(1))},
		{"StartWith", flux.Just(0), ops.StartWith(1)},
	} {
		for _, depth := range []int{1000, 4000, 16000} {
			b.Run(fmt.Sprintf("%s/%d", test.name, depth), func(b *testing.B) {
				for b.Loop() {
					f := test.source
					for range depth {
						f = test.deepen(f)
					}
					if _, err := f.BlockLast(b.Context()); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*depth), "ns/stage")
			})
		}
	}
}
