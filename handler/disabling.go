package handler

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/sink"
)

// ErrUnknownHandler is matched by the error for a name that no handler has.
var ErrUnknownHandler = errors.New("handler: unknown name")

// A DisablingService switches handlers off and on while they run. A handler joins
// it through its [Config], and handlers that share a name share a switch. Its
// methods are safe from any goroutine.
//
// A disabled handler still accepts and debounces events, and keeps the last of each
// key until it is enabled: see [Properties.CatchUpKeys]. An event whose first call has
// begun goes on, through its retries.
type DisablingService struct {
	mu       sync.Mutex
	switches map[string]*toggle
}

// NewDisablingService returns a service that knows no handler yet.
func NewDisablingService() *DisablingService { return &DisablingService{} }

// Enable switches a handler on, even one that was disabled at start-up. Its kept events
// are sent back at once.
func (s *DisablingService) Enable(name string) error { return s.set(name, true) }

// Disable switches a handler off.
func (s *DisablingService) Disable(name string) error { return s.set(name, false) }

// IsEnabled reports whether name is not switched off, as is true of an unknown name.
func (s *DisablingService) IsEnabled(name string) bool {
	t, err := s.find(name)
	return err != nil || t.enabled.Load()
}

// Disabled returns the names that are switched off, sorted.
func (s *DisablingService) Disabled() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(s.names(), func(name string) bool { return s.switches[name].enabled.Load() })
}

// Watch emits whether name is enabled: on subscription, and after each switch. A
// subscriber that is behind gets only the current state, so it may see the same one
// twice. It fails for an unknown name, and otherwise never ends.
func (s *DisablingService) Watch(name string) flux.Flux[bool] {
	t, err := s.find(name)
	if err != nil {
		return flux.Error[bool](err)
	}
	return flux.Pipe2(t.changes.Flux(),
		operators.OnBackpressureLatest[struct{}](),
		operators.Map(func(struct{}) bool { return t.enabled.Load() }),
	)
}

func (s *DisablingService) names() []string { return slices.Sorted(maps.Keys(s.switches)) }

func (s *DisablingService) find(name string) (*toggle, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.switches[name]; t != nil {
		return t, nil
	}
	return nil, fmt.Errorf("%w %q; the known ones are %q", ErrUnknownHandler, name, s.names())
}

func (s *DisablingService) set(name string, enabled bool) error {
	t, err := s.find(name)
	if err != nil {
		return err
	}
	s.mu.Lock()
	t.operated.Store(true)
	wasEnabled := t.enabled.Swap(enabled)
	s.mu.Unlock()
	if enabled && !wasEnabled {
		for _, recall := range t.onEnable.all() {
			(*recall)()
		}
	}
	if enabled {
		t.log.Info("handler is enabled")
	} else {
		t.log.Warn("handler is disabled")
	}
	t.announce()
	return nil
}

// register returns the switch for name. Configuration turns it off only if nobody
// has operated it, so a handler that is made later does not undo an Enable.
func (s *DisablingService) register(name string, enabled bool, log *slog.Logger) *toggle {
	s.mu.Lock()
	t := s.switches[name]
	if t == nil {
		t = &toggle{log: log, changes: sink.NewReplay[struct{}](1, 1)}
		t.enabled.Store(true)
		if s.switches == nil {
			s.switches = map[string]*toggle{}
		}
		s.switches[name] = t
	}
	disable := !enabled && !t.operated.Load()
	if disable {
		t.enabled.Store(false)
	}
	s.mu.Unlock()
	if disable {
		log.Warn("handler is disabled by configuration")
	}
	t.announce()
	return t
}

// A toggle is the switch of the handlers that have one name.
type toggle struct {
	enabled  atomic.Bool
	operated atomic.Bool // Enable or Disable has been called
	log      *slog.Logger
	onEnable callbacks[func()]    // quick, and called first, so that no watcher can delay them
	changes  *sink.Sink[struct{}] // for Watch
}

// announce may find the sink full, but the signal in it will do as well, since
// the state is read as a signal is delivered.
func (t *toggle) announce() { _ = t.changes.TryEmit(struct{}{}) }
