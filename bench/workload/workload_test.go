package workload

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func workloads() (all []Workload) {
	for _, section := range All() {
		all = append(all, section.Workloads...)
	}
	return all
}

func TestEveryContenderGetsTheRightResult(t *testing.T) {
	for _, w := range workloads() {
		for _, c := range w.Contenders {
			if c.Run == nil {
				continue
			}
			t.Run(w.Name+"/"+c.Name, func(t *testing.T) {
				run := func(t *testing.T) {
					figures, err := c.Run(Trial{Size: 2 * fewKeys, T: t})
					require.NoError(t, err)
					assert.NotEmpty(t, figures)
				}
				if regexp.MustCompile("^(memory|delay|blocking|backlog-bulk|backlog-urgent)").MatchString(w.Name) {
					synctest.Test(t, run) // They wait.
				} else {
					run(t)
				}
			})
		}
	}
}

func TestTargetsNameContenders(t *testing.T) {
	for _, w := range workloads() {
		assert.Equal(t, Sluice, w.Contenders[0].Name, w.Name)
		for _, target := range w.Targets {
			for _, name := range target.Against {
				if name == LoneFloor && strings.HasSuffix(w.Name, "/1pub") {
					continue // It would be the floor itself.
				}
				assert.True(t, slices.ContainsFunc(w.Contenders, func(c Contender) bool { return c.Name == name }), "%s: %s", w.Name, name)
			}
		}
	}
}

func TestAWrongChecksumIsAnError(t *testing.T) {
	_, err := newReference(loopSum).check("short", func(n int) (int, error) { return loopSum(n - 1), nil }).Run(Trial{Size: 10})
	assert.EqualError(t, err, "checksum is 36, want 45")
}

// Each call takes as long, so the time shows how many a contender makes at once.
func TestBlockingContendersMakeAsManyCallsAtOnce(t *testing.T) {
	for _, w := range blockingSection().Workloads {
		for _, c := range w.Contenders {
			if c.Run == nil || !strings.HasSuffix(w.Name, "/1ms") {
				continue
			}
			synctest.Test(t, func(t *testing.T) {
				figures, err := c.Run(Trial{Size: 4 * callsAtOnce})
				require.NoError(t, err)
				assert.InDelta(t, float64(time.Millisecond)/callsAtOnce, figures[Time], 1, "%s on %s", w.Name, c.Name)
			})
		}
	}
}

func TestAnObservedHandlerMustReportEveryEvent(t *testing.T) {
	d, err := startSluice(debouncerConfig{debounce: time.Hour, observed: true, handle: func(event) {}})
	require.NoError(t, err)
	observed := d.(*observedDebouncer)
	observed.collector.Close()
	require.NoError(t, d.emit(event{}))
	assert.EqualError(t, d.drain(), "the metrics timed 0 calls, want 1")

	observed.outcomes.Store(0)
	assert.EqualError(t, d.drain(), "OnOutcome was called 0 times, want 1")
}

// tampered is the floor with a fault put in front of Handle.
func tampered(fault func(e event, handle func(event))) starter {
	return func(c debouncerConfig) (debouncer, error) {
		handle := c.handle
		c.handle = func(e event) { fault(e, handle) }
		return startFloor(c)
	}
}

func TestAFaultyHandlerIsAnError(t *testing.T) {
	tr := traffic{perKey: 2, debounce: time.Hour, publishers: 1}
	_, err := tr.run(tampered(func(e event, handle func(event)) {
		if e.Key != 3 {
			handle(e)
		}
	}), 5)
	assert.EqualError(t, err, "key 3 ended with event 0, want 2")

	_, err = tr.run(tampered(func(e event, handle func(event)) { handle(e); handle(e) }), 5)
	assert.EqualError(t, err, "5 events were handled twice or out of order")
}

func TestDelayIsCountedFromTheEndOfTheQuietPeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := traffic{perKey: 2, debounce: time.Second, gap: time.Second, stampEvery: 1, publishers: 1}
		figures, err := tr.run(tampered(func(e event, handle func(event)) {
			time.Sleep(time.Duration(e.Key) * time.Millisecond)
			handle(e)
		}), 100)
		require.NoError(t, err)
		assert.Equal(t, 49*time.Millisecond, time.Duration(figures[DelayP50]))
		assert.Equal(t, 98*time.Millisecond, time.Duration(figures[DelayP99]))
	})
}

// An operation is one whole run. For a profile:
//
//	go test -C bench ./workload -run '^$' -bench 'Sluice/handler-1k/1key/1pub' -cpuprofile cpu.pprof
func BenchmarkSluice(b *testing.B) { benchmark(b, Sluice) }

func BenchmarkFloor(b *testing.B) { benchmark(b, Floor) }

func benchmark(b *testing.B, contender string) {
	for _, w := range workloads() {
		for _, c := range w.Contenders {
			if c.Name != contender {
				continue
			}
			b.Run(w.Name, func(b *testing.B) {
				var runs []Figures
				for b.Loop() {
					figures, err := c.Run(Trial{Size: w.Size})
					require.NoError(b, err)
					runs = append(runs, figures)
				}
				for metric, value := range Mean(runs) {
					b.ReportMetric(value, string(metric))
				}
			})
		}
	}
}
