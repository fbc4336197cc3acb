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
// A disabled handler still accepts and debounces events, and then skips them, or
// keeps them: see [Properties.CatchUpKeys]. An event whose first call has begun
// goes on, through its retries.
type DisablingService struct {
	mu       sync.Mutex
	switches map[string]*powerSwitch
}

// NewDisablingService returns a service that knows no handler yet.
func NewDisablingService() *DisablingService { return &DisablingService{} }

// Enable switches a handler on, even one that was disabled at start-up.
func (s *DisablingService) Enable(name string) error { return s.set(name, true) }

// Disable switches a handler off.
func (s *DisablingService) Disable(name string) error { return s.set(name, false) }

// IsEnabled reports whether name is not switched off, as is true of an unknown name.
func (s *DisablingService) IsEnabled(name string) bool {
	power, err := s.find(name)
	return err != nil || power.enabled.Load()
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
	power, err := s.find(name)
	if err != nil {
		return flux.Error[bool](err)
	}
	return power.watch()
}

func (s *DisablingService) names() []string { return slices.Sorted(maps.Keys(s.switches)) }

func (s *DisablingService) find(name string) (*powerSwitch, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if power := s.switches[name]; power != nil {
		return power, nil
	}
	return nil, fmt.Errorf("%w %q; the known ones are %q", ErrUnknownHandler, name, s.names())
}

func (s *DisablingService) set(name string, enabled bool) error {
	power, err := s.find(name)
	if err != nil {
		return err
	}
	s.mu.Lock()
	power.operated = true
	power.enabled.Store(enabled)
	s.mu.Unlock()
	if enabled {
		power.log.Info("handler is enabled")
	} else {
		power.log.Warn("handler is disabled")
	}
	power.announce()
	return nil
}

// register returns the switch for name. Configuration turns it off only if nobody
// has operated it, so a handler that is made later does not undo an Enable.
func (s *DisablingService) register(name string, enabled bool, log *slog.Logger) *powerSwitch {
	s.mu.Lock()
	power := s.switches[name]
	if power == nil {
		power = &powerSwitch{log: log, changes: sink.NewReplay[struct{}](1, 1)}
		power.enabled.Store(true)
		if s.switches == nil {
			s.switches = map[string]*powerSwitch{}
		}
		s.switches[name] = power
	}
	disable := !enabled && !power.operated
	if disable {
		power.enabled.Store(false)
	}
	s.mu.Unlock()
	if disable {
		log.Warn("handler is disabled by configuration")
	}
	power.announce()
	return power
}

type powerSwitch struct {
	enabled  atomic.Bool
	operated bool // under the service's lock
	log      *slog.Logger
	changes  *sink.Sink[struct{}]
}

// announce may find the sink full, but the signal in it will do as well, since
// the state is read as a signal is delivered.
func (p *powerSwitch) announce() { _ = p.changes.TryEmit(struct{}{}) }

func (p *powerSwitch) watch() flux.Flux[bool] {
	return flux.Pipe2(p.changes.Flux(),
		operators.OnBackpressureLatest[struct{}](),
		operators.Map(func(struct{}) bool { return p.enabled.Load() }),
	)
}
