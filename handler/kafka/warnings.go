package kafka

import (
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// In each summaryPeriod, warningsAtOnce with one message are logged as they come.
	summaryPeriod  = time.Minute
	warningsAtOnce = 5
)

// warnings logs the warnings that repeat for as long as a fault lasts. Those that it
// holds back become one line: the last of them, with their count. It is also the
// client's logger, whose warnings are the only sign of an outage.
type warnings struct {
	log *slog.Logger

	mu     sync.Mutex
	recent map[string]repeated // by message
	timer  *time.Timer         // ends the period; nil between periods
}

type repeated struct {
	count int
	last  []any
}

func (w *warnings) warn(message string, args ...any) {
	if w.note(message, args) <= warningsAtOnce {
		w.log.Warn(message, args...)
	}
}

func (w *warnings) note(message string, args []any) (count int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer == nil {
		w.recent, w.timer = map[string]repeated{}, time.AfterFunc(summaryPeriod, w.summarise)
	}
	r := repeated{w.recent[message].count + 1, make([]any, len(args))}
	for i, arg := range args {
		if r.last[i] = arg; slog.AnyValue(arg).Kind() == slog.KindAny {
			r.last[i] = fmt.Sprint(arg) // The client may change a map or slice after logging it.
		}
	}
	w.recent[message] = r
	return r.count
}

// summarise ends the period.
func (w *warnings) summarise() {
	w.mu.Lock()
	if w.timer != nil {
		w.timer.Stop()
	}
	recent := w.recent
	w.recent, w.timer = nil, nil
	w.mu.Unlock()
	for message, r := range recent {
		if r.count > warningsAtOnce {
			w.log.Warn(message, append(r.last, "count", r.count-warningsAtOnce)...)
		}
	}
}

// Level implements kgo.Logger.
func (*warnings) Level() kgo.LogLevel { return kgo.LogLevelWarn }

// Log implements kgo.Logger.
func (w *warnings) Log(_ kgo.LogLevel, message string, keysAndValues ...any) {
	w.warn(message, keysAndValues...)
}
