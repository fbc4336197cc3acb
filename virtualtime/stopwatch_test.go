package virtualtime

import (
	goruntime "runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheStopwatchLeavesOutTheWaitForACore(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		passed time.Duration
		times  threadTimes
		want   time.Duration
	}{
		"blocked":                 {500 * ms, threadTimes{}, 500 * ms},
		"running":                 {500 * ms, threadTimes{ran: 500 * ms}, 500 * ms},
		"on a crowded core":       {500 * ms, threadTimes{ran: 20 * ms, waited: 480 * ms}, 20 * ms},
		"with several threads":    {500 * ms, threadTimes{ran: 20 * ms, waited: 1500 * ms}, 20 * ms},
		"suspended in a debugger": {time.Hour, threadTimes{}, 500 * ms},
	} {
		var s stopwatch
		start := time.Now()
		assert.Zero(t, s.add(start, threadTimes{}, 500*ms), name)
		assert.Equal(t, c.want, s.add(start.Add(c.passed), c.times, 500*ms), name)
	}
}

func TestLinuxTellsHowLongThreadsHaveRun(t *testing.T) {
	if goruntime.GOOS != "linux" {
		t.Skip("only Linux does")
	}
	assert.Positive(t, readThreadTimes().ran)
}
