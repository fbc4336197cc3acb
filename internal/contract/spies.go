package contract

import (
	"context"
	"log"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/env"
)

// spyRuntime remembers every timer that is set, to find those left pending. One
// in the background, such as for the expiry of a Cache, may be.
type spyRuntime struct {
	env.Runtime
	timers sync.Map // from *env.Timer to its env.Timers
}

func (r *spyRuntime) NewTimers(p *env.Pipeline) env.Timers {
	return spyTimers{r.Runtime.NewTimers(p), r}
}

func (r *spyRuntime) pending() (tasks []env.Task) {
	for timer, owner := range r.timers.Range {
		if t := timer.(*env.Timer); !t.Background && owner.(env.Timers).Pending(t) {
			tasks = append(tasks, t.Task)
		}
	}
	return tasks
}

type spyTimers struct {
	env.Timers
	runtime *spyRuntime
}

func (s spyTimers) Set(t *env.Timer, due time.Duration) bool {
	s.runtime.timers.LoadOrStore(t, s.Timers)
	return s.Timers.Set(t, due)
}

type kitKey struct{}

// spyLog gives each logged error to the Kit of the pipeline that logged it.
type spyLog struct{ slog.Handler }

func (spyLog) Enabled(context.Context, slog.Level) bool { return true }

func (spyLog) Handle(ctx context.Context, r slog.Record) error {
	k, ours := ctx.Value(kitKey{}).(*Kit)
	for attr := range r.Attrs {
		if err, ok := attr.Value.Any().(error); ok && ours {
			k.mu.Lock()
			k.logged = append(k.logged, err)
			k.mu.Unlock()
		}
	}
	return nil
}

// A Log is the default logger of a test. It is safe from any goroutine.
type Log struct {
	mu   sync.Mutex
	text strings.Builder
}

// CaptureLog is [SetLogger] with a Log.
func CaptureLog(t *testing.T) *Log {
	t.Helper()
	l := &Log{}
	SetLogger(t, slog.NewTextHandler(l, nil))
	return l
}

// Write implements io.Writer.
func (l *Log) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

// Take returns the lines that have been logged since it was last called.
func (l *Log) Take() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.text.Reset()
	return slices.Collect(strings.Lines(l.text.String()))
}

// SetLogger makes h the default log handler for the length of a test, which must
// not be parallel.
func SetLogger(t *testing.T, h slog.Handler) {
	t.Helper()
	logger, output, flags := slog.Default(), log.Writer(), log.Flags()
	slog.SetDefault(slog.New(h))
	t.Cleanup(func() {
		slog.SetDefault(logger)
		log.SetOutput(output) // SetDefault redirects package log, and does not undo that.
		log.SetFlags(flags)
	})
}
