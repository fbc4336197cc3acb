package journal

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/virtualtime"
)

func TestTheSummariserCountsEachMessageApart(t *testing.T) {
	var s summariser
	virtualtime.Run(t, func(ctx context.Context, _ *virtualtime.Scheduler) {
		written := 0
		for range 25 {
			written += len(s.add(ctx, warning{message: "often"}, nil))
		}
		assert.Equal(t, warningsAtOnce, written)
		assert.Len(t, s.add(ctx, warning{message: "seldom"}, nil), 1)
		s.open()
		assert.Equal(t, []warning{{"often", []slog.Attr{slog.Int("count", 15)}}}, s.close())
	})
}

func TestTheLoggerTellsAPanicFromGoexit(t *testing.T) {
	var text strings.Builder
	exited := make(chan struct{}, 1)
	l := Journal{&Logbook{Out: slog.New(slog.NewTextHandler(&text, nil))}, t.Context(), func() {}, func() { exited <- struct{}{} }}
	l.Protect("Timestamp", func() { panic(errors.New("boom")) })
	assert.Contains(t, text.String(), `msg="hook panicked" hook=Timestamp`)
	assert.Empty(t, exited)
	go l.Protect("Timestamp", runtime.Goexit)
	<-exited
}
