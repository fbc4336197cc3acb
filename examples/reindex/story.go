package main

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/scheduler"
)

// A story is what happens around the handler.
type story struct {
	handler  *handler.DebouncingParallelHandler[edit]
	index    *index
	switches *handler.DisablingService
	say      func(who, what string)
	truth    map[string]int // each profile's latest version
}

func (s *story) play(ctx context.Context) error {
	for _, step := range []struct {
		after time.Duration
		do    func(context.Context) error
	}{
		{0, s.edits("ada", "grace", "ada", "ada", "grace")},

		{5 * time.Second, s.setIndexDown(true)},
		{0, s.edits("ada")},
		{20 * time.Second, s.report},
		{30 * time.Second, s.setIndexDown(false)},

		{80 * time.Second, s.operate("pauses the handler", s.switches.Disable)},
		{0, s.edits("grace", "alan")},
		{2 * time.Second, s.edits("grace")},
		{2 * time.Second, s.report},
		{0, s.operate("enables it again", s.switches.Enable)},

		{2 * time.Second, s.edits("alan")},
	} {
		if err := scheduler.Sleep(ctx, step.after); err != nil {
			return err
		}
		if err := step.do(ctx); err != nil {
			return err
		}
	}
	s.say("handler", "shutting down: what is pending is handled now")
	return nil
}

func (s *story) edits(profiles ...string) func(context.Context) error {
	return func(ctx context.Context) error {
		for _, profile := range profiles {
			s.truth[profile]++
			s.say(profile, fmt.Sprintf("edited, to version %d", s.truth[profile]))
			if err := s.handler.Emit(ctx, edit{profile, s.truth[profile]}); err != nil {
				return err
			}
			if err := scheduler.Sleep(ctx, 50*time.Millisecond); err != nil {
				return err
			}
		}
		return nil
	}
}

func (s *story) setIndexDown(down bool) func(context.Context) error {
	return func(context.Context) error {
		s.say("index", map[bool]string{true: "GOES DOWN", false: "IS BACK"}[down])
		s.index.down.Store(down)
		return nil
	}
}

func (s *story) operate(what string, operate func(name string) error) func(context.Context) error {
	return func(context.Context) error {
		s.say("operator", what)
		return operate(s.handler.Name())
	}
}

func (s *story) report(context.Context) error {
	stats := s.handler.Stats()
	s.say("handler", fmt.Sprintf("keeps %d to try again later, and %d until it is enabled", stats.KeptFailed, stats.KeptDisabled))
	return nil
}
