package handler_test

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/scheduler"
)

func logTo(text *strings.Builder, level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(text, &slog.HandlerOptions{
		Level: level,
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey || a.Key == "handler" {
				return slog.Attr{}
			}
			return a
		},
	}))
}

func TestTheLogOfAnEventsLife(t *testing.T) {
	var text strings.Builder
	withRig(t, func(c *handler.Config[job]) {
		c.Logger, c.Properties.Backoff, c.Properties.MaxAllowedLag = logTo(&text, slog.LevelDebug), 0, 200*ms
	}, func(r *rig) {
		r.at(0, job{id: "A", partition: "p", key: "k", takes: 150 * ms, fails: 1})
		r.at(time.Minute)
	})
	assert.Equal(t, `level=INFO msg="initialising debouncing parallel flux"
level=DEBUG msg="emitted event" event=A
level=DEBUG msg="created partition flux" key=p total=1
level=DEBUG msg="created debounce flux" key=k total=1
level=INFO msg="processing event" event=A lag=100ms
level=WARN msg="retrying event" event=A retry=1 error=boom
level=INFO msg="processing event" event=A lag=250ms
level=WARN msg="handler is lagging" event=A lag=250ms
level=DEBUG msg="processed event" event=A took=150ms
level=WARN msg="handler is too slow" event=A took=150ms
level=DEBUG msg="terminated debounce flux" key=k total=0
level=DEBUG msg="terminated partition flux" key=p total=0
`, text.String())
}

func TestTheLogOfTrouble(t *testing.T) {
	var text strings.Builder
	withRig(t, func(c *handler.Config[job]) {
		c.Logger, c.LogIdentifier = logTo(&text, slog.LevelWarn), nil
		c.Properties.RetryCount, c.Properties.Enable = 0, map[string]bool{"jobs": false}
	}, func(r *rig) {
		require.NoError(t, r.switches.Enable("jobs"))
		r.at(0, job{partition: "two\nlines", key: "k", fails: 1})
		_ = r.shutDownLosing(r.ctx, "1 failed")
		require.Error(t, r.TryEmit(job{partition: "p", key: "k"}))
		require.NoError(t, r.switches.Disable("jobs"))
	})
	assert.Equal(t, `level=WARN msg="handler is disabled by configuration"
level=ERROR msg="event failed" event="two\nlines/k" attempts=1 error="operators.RetryWhen: retries exhausted (0/0): boom"
level=WARN msg="refused event" event=p/k error="handler: shut down"
level=WARN msg="handler is disabled"
`, text.String())
}

func TestWithNoDebounceTimeNoCallIsTooSlow(t *testing.T) {
	var text strings.Builder
	withRig(t, func(c *handler.Config[job]) { c.Logger, c.Properties.DebounceTime = logTo(&text, slog.LevelWarn), 0 },
		func(r *rig) { r.at(0, job{id: "A", takes: time.Second}) })
	assert.Empty(t, text.String())
}

func TestLagCountsFromTheEventsTimestamp(t *testing.T) {
	var happened time.Time
	withRig(t, func(c *handler.Config[job]) { c.Timestamp = func(job) time.Time { return happened } }, func(r *rig) {
		happened = scheduler.Now(r.ctx).Add(-time.Hour)
		r.at(0, job{id: "A"})
		r.at(time.Second)
		assert.Equal(t, time.Hour+100*ms, r.results["A"].Lag)
	})
}
