package kafka

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type lines chan string

func (l lines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func TestRepeatedWarningIsSummarised(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := make(lines, 100)
		w := &warnings{log: slog.New(slog.NewTextHandler(log, nil))}
		for i := range 1000 {
			w.warn("again", "n", i)
		}
		w.warn("another")
		require.Len(t, log, warningsAtOnce+1)
		for len(log) > 0 {
			<-log
		}
		began := time.Now()
		assert.Contains(t, <-log, "msg=again n=999 count=995\n")
		assert.Equal(t, summaryPeriod, time.Since(began))
		w.warn("again", "n", 1000)
		assert.Contains(t, <-log, "msg=again n=1000\n")
		w.summarise()
		assert.Empty(t, log)
	})
}
