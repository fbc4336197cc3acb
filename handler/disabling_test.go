package handler_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
)

func TestAnUnknownNameIsAnError(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		err := r.switches.Disable("jbos")
		assert.ErrorIs(t, err, handler.ErrUnknownHandler)
		assert.EqualError(t, err, `handler: unknown name "jbos"; the known ones are ["jobs"]`)
		assert.ErrorIs(t, r.switches.Enable("jbos"), handler.ErrUnknownHandler)
		_, err = r.switches.Watch("jbos").BlockFirst(r.ctx)
		assert.ErrorIs(t, err, handler.ErrUnknownHandler)
	})
}

func TestHandlersThatShareANameShareASwitch(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		offAtStart := r.config()
		offAtStart.Properties.Enable = map[string]bool{"jobs": false}
		twin, err := handler.NewPipeline(offAtStart)
		require.NoError(t, err)
		assert.False(t, r.Stats().Enabled)

		require.NoError(t, r.switches.Enable("jobs"))
		_, err = handler.NewPipeline(offAtStart)
		require.NoError(t, err)
		assert.True(t, twin.Stats().Enabled, "a later handler does not undo Enable")
	})
}

func TestWhichKeysOfEnableMatchAName(t *testing.T) {
	for key, matches := range map[string]bool{"Search-Index": true, "searchindex": true, "SearchIndex": true, "other": false} {
		withRig(t, func(c *handler.Config[job]) {
			c.Name, c.Properties.Enable = "Search-Index", map[string]bool{key: false}
		},
			func(r *rig) { assert.Equal(t, !matches, r.switches.IsEnabled("Search-Index"), key) })
	}
}

func TestDisablingSkipsABacklogThatWaitsForWorkers(t *testing.T) {
	withRig(t, func(c *handler.Config[job]) { c.Scheduler, c.Properties.CatchUpKeys = scheduler.NewBounded(1), 0 }, func(r *rig) {
		r.at(0, job{id: "begun", partition: "a", takes: time.Second, fails: 1}, job{id: "waiting", partition: "b"})
		r.at(500 * ms)
		require.NoError(t, r.switches.Disable("jobs"))
		r.at(time.Minute)
		assert.Equal(t, map[string]handler.Outcome{"begun": handler.Handled, "waiting": handler.Skipped}, r.outcomes())
	})
}

func TestWatchFollowsTheSwitch(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		scheduler.AfterFunc(r.ctx, ms, func(context.Context) { assert.NoError(t, r.switches.Disable("jobs")) })
		scheduler.AfterFunc(r.ctx, 2*ms, func(context.Context) { assert.NoError(t, r.switches.Enable("jobs")) })
		states, err := flux.Pipe(r.switches.Watch("jobs"), operators.Take[bool](3)).Collect(r.ctx)
		require.NoError(t, err)
		assert.Equal(t, []bool{true, false, true}, states)
	})
}

// whileDisabled runs test on handlers that have been disabled, and keep that many keys.
func whileDisabled(t *testing.T, keys int, test func(*rig)) {
	forBothKeyings(t, func(p *handler.Properties) { p.CatchUpKeys = keys }, func(r *rig) {
		require.NoError(r.t, r.switches.Disable("jobs"))
		test(r)
	})
}

func TestCatchUpHandlesEachKeysLastEventOnEnabling(t *testing.T) {
	whileDisabled(t, 10, func(r *rig) {
		r.at(0, job{id: "a1", partition: "a"}, job{id: "b", partition: "b", fails: 3})
		r.at(time.Minute, job{id: "a2", partition: "a"})
		r.at(time.Hour)
		assert.Equal(r.t, handler.Stats{Accepted: 3, Superseded: 1, Pending: 2, KeptDisabled: 2}, r.Stats(), "kept events hold no partition")
		assert.Equal(r.t, "a2", r.results["a1"].Replacement.id)

		require.NoError(r.t, r.switches.Enable("jobs"))
		r.vt.Advance(0)
		assert.Equal(r.t, []string{"b", "a2"}, r.called(), "with no second quiet period")
		r.vt.Advance(time.Minute)
		assert.Equal(r.t, map[string]handler.Outcome{"a1": handler.Superseded, "a2": handler.Handled, "b": handler.Handled}, r.outcomes())
	})
}

func TestCatchUpSkipsKeysPastItsLimit(t *testing.T) {
	whileDisabled(t, 2, func(r *rig) {
		r.at(0, job{id: "a1", partition: "a"}, job{id: "b", partition: "b"})
		r.at(time.Second, job{id: "c", partition: "c"})
		r.at(time.Second+ms, job{id: "a2", partition: "a"}) // Its key keeps its place meanwhile.
		r.at(time.Minute)
		require.NoError(r.t, r.switches.Enable("jobs"))
		r.at(2*time.Minute, job{id: "d", partition: "d"})
		require.NoError(r.t, r.switches.Disable("jobs")) // The places are free again.
		r.at(3 * time.Minute)
		require.NoError(r.t, r.switches.Enable("jobs"))
		r.at(4 * time.Minute)
		assert.Equal(r.t, handler.Skipped, r.results["c"].Outcome)
		assert.Equal(r.t, []string{"b", "a2", "d"}, r.called())
	})
}

func TestAKeptEventNeverOvertakesANewerOne(t *testing.T) {
	forBothKeyings(t, func(p *handler.Properties) { p.CatchUpKeys = 10 }, func(r *rig) {
		r.at(0, job{id: "running", takes: time.Second})
		r.at(200*ms, job{id: "queued"})
		r.at(1050*ms, job{id: "newest"})
		require.NoError(r.t, r.switches.Disable("jobs"))
		r.at(1120 * ms)
		require.NoError(r.t, r.switches.Enable("jobs"))
		r.at(time.Minute)
		assert.Equal(r.t, []string{"running", "newest"}, r.called())
		assert.Equal(r.t, "newest", r.results["queued"].Replacement.id)
	})
}

func TestShutdownNeverWaitsForEnabling(t *testing.T) {
	whileDisabled(t, 10, func(r *rig) {
		r.at(0, job{id: "kept", partition: "a"})
		r.at(time.Second, job{id: "debouncing", partition: "b"})
		_ = r.shutDownLosing(r.ctx, "0 failed, 2 skipped, 0 abandoned")
		assert.Equal(r.t, time.Second, r.vt.Elapsed())
		assert.Equal(r.t, map[string]handler.Outcome{"kept": handler.Skipped, "debouncing": handler.Skipped}, r.outcomes())
	})
}

func TestASlowWatcherDoesNotDelayCatchingUp(t *testing.T) {
	ctx, stopWatching := context.WithCancel(t.Context())
	withRig(t, nil, func(r *rig) {
		defer stopWatching()
		require.NoError(t, r.switches.Disable("jobs"))
		r.at(0, job{id: "first"})
		late := r.config()
		require.NoError(t, r.vt.Schedule(r.ctx, func(context.Context) {
			_ = r.switches.Watch("jobs").ForEach(r.vt.Context(ctx), func(bool) error { return scheduler.Sleep(r.ctx, time.Second) })
		}))
		r.at(time.Minute)
		// This handler joins after the watcher.
		late.OnOutcome = nil
		h, err := handler.New(r.ctx, late)
		require.NoError(t, err)
		require.NoError(t, h.Emit(r.ctx, job{id: "second"}))
		r.at(2 * time.Minute)
		require.NoError(t, r.switches.Enable("jobs"))
		r.at(3 * time.Minute)
		assert.Equal(t, []call{{"first", 2 * time.Minute, 2 * time.Minute}, {"second", 2 * time.Minute, 2 * time.Minute}}, r.calls)
		require.NoError(t, h.Shutdown(r.ctx))
	})
}
