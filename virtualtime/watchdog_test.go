package virtualtime_test

import (
	"context"
	"fmt"
	"math"
	"net"
	"os"
	"os/exec"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

func holdAMutexAcrossASleep(ctx context.Context, _ *virtualtime.Scheduler) {
	var mu sync.Mutex
	_, _ = flux.Pipe(flux.Range(0, 2), operators.MapConcurrent(2, func(_ context.Context, n int) (int, error) {
		mu.Lock()
		defer mu.Unlock()
		time.Sleep(time.Second)
		return n, nil
	})).Collect(ctx)
}

// Each of these leaves goroutines behind, so it runs in a process of its own.
func TestWhatCannotWorkInABubbleFailsAndSaysWhy(t *testing.T) {
	const inChild = "SLUICE_TEST_STALL"
	soon := virtualtime.Patience(200 * time.Millisecond)
	for name, c := range map[string]struct {
		test   func(*testing.T)
		want   string
		panics bool
	}{
		"Mutex": {test: func(t *testing.T) { virtualtime.Run(t, holdAMutexAcrossASleep, soon) },
			want: `sync.Mutex.Lock at watchdog_test.go:\d+\s+The clock cannot move while a goroutine waits for a mutex`},
		"MutexInAJoinedBubble": {test: func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { virtualtime.Run(t, holdAMutexAcrossASleep, soon) })
		}, want: `MutexInAJoinedBubble: virtualtime: no progress.*\s+goroutine \d+: sync.Mutex.Lock at watchdog_test.go`, panics: true},
		"MutexInSimulate": {test: func(*testing.T) { virtualtime.Simulate(holdAMutexAcrossASleep, soon) },
			want: `waits for a mutex`, panics: true},
		"MutexInExplore": {test: func(t *testing.T) { virtualtime.Explore(t, 5, holdAMutexAcrossASleep, soon) },
			want: `(?s)waits for a mutex.*SLUICE_SEED=0`},
		"Socket": {test: func(t *testing.T) {
			inRun(t, func() {
				listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
				require.NoError(t, err)
				go func() { _, _ = listener.Accept() }()
				time.Sleep(time.Second)
			}, soon)
		}, want: `IO wait at watchdog_test.go:\d+\s+.*Use net.Pipe`},
		"ChannelFromOutside": {test: func(t *testing.T) {
			outside := make(chan int)
			inRun(t, func() { virtualtime.Verify(t, flux.FromChan(outside)).ExpectComplete() }, soon)
		}, want: `select at flux.*\s+.*Make channels and WaitGroups inside Run`},
		"TheTestsContext": {test: func(t *testing.T) {
			inRun(t, func() { _ = scheduler.Sleep(t.Context(), time.Second) }, soon)
		}, want: `select at watchdog_test.go:\d+\s+.*in place of t.Context`},
		"EndlessTask": {test: func(t *testing.T) {
			inRun(t, func() {
				virtualtime.Verify(t, flux.Pipe(flux.Range(0, math.MaxInt), operators.Count[int]())).ExpectNext(1)
			}, soon)
		}, want: `If the work is endless`},
		"EndlessPolling": {test: func(t *testing.T) {
			virtualtime.Run(t, func(_ context.Context, vt *virtualtime.Scheduler) {
				for {
					vt.Advance(time.Second)
				}
			}, soon)
		}, want: `(?s)no progress for 1s .*watchdog_test.go:\d+.*If the work is endless`},
		"ContextFromOutside": {test: func(t *testing.T) {
			outside, cancel := context.WithCancel(t.Context())
			defer cancel()
			inRun(t, func() { virtualtime.Verify(t, flux.Empty[int](), virtualtime.WithContext(outside)).ExpectComplete() })
		}, want: `the context that is used at watchdog_test.go:\d+ outlives Run`, panics: true},
		"Deadlock": {test: func(t *testing.T) { inRun(t, func() { <-make(chan int) }) },
			want: `blocked for good.*\s+goroutine \d+: chan receive at watchdog_test.go:\d+\n[^\t]`},
		"GoroutineThatOutlivesTheTest": {test: func(t *testing.T) { inRun(t, func() { go func() { time.Sleep(time.Hour) }() }) },
			want: `goroutines are left.*\s+goroutine \d+: sleep at watchdog_test.go:\d+`},
		"CleanupInPlaceOfDefer": {test: func(t *testing.T) {
			inRun(t, func() {
				stop := make(chan struct{})
				go func() { <-stop }()
				t.Cleanup(func() { close(stop) })
			})
		}, want: `with defer and not t.Cleanup`, panics: true},
		"ParallelSubtest": {test: func(t *testing.T) {
			inRun(t, func() { t.Run("inside", func(t *testing.T) { t.Parallel() }) }, soon)
		}, want: `Call t.Parallel and t.Run before virtualtime.Run`, panics: true},
	} {
		t.Run(name, func(t *testing.T) {
			if os.Getenv(inChild) != "" {
				t.Cleanup(func() { fmt.Println("the process goes on") })
				c.test(t)
				return
			}
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
			child.Env = append(os.Environ(), inChild+"=1")
			t.Parallel()
			out, err := child.CombinedOutput()
			t.Log(string(out))
			require.Error(t, err)
			assert.Regexp(t, c.want, string(out))
			if !c.panics {
				assert.Contains(t, string(out), "the process goes on")
				assert.NotContains(t, string(out), "panic: ")
			}
		})
	}
}
