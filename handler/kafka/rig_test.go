package kafka_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/kafka"
	"github.com/sluice/sluice/scheduler"
)

var (
	errBroken  = errors.New("broken")
	errGarbled = errors.New("garbled")
)

// An event's value tells the rig what to do with it: "garbled" cannot be decoded,
// "broken" fails, "slow" waits to be let go or abandoned, and "deaf" only to be let go.
type event struct{ key, value string }

func (e event) String() string { return e.key + "=" + e.value }

// A rig is a consumer that records what it does. Change cfg, and then start it.
type rig struct {
	*kafka.Consumer[event]
	cluster *cluster
	cfg     kafka.Config[event]
	network network
	log     logBuffer

	mu       sync.Mutex
	begun    []string
	outcomes map[handler.Outcome][]string
	gates    map[string]chan struct{}
}

func (c *cluster) source(options ...kgo.Opt) kafka.Source {
	return kafka.Source{
		Group:          c.group,
		Topics:         []string{c.topic},
		Options:        quickOptions(c.brokers, options...),
		CommitInterval: 10 * time.Millisecond,
		DrainTimeout:   patience - time.Second,
	}
}

func (c *cluster) newRig(options ...kgo.Opt) *rig {
	r := &rig{cluster: c, outcomes: map[handler.Outcome][]string{}, gates: map[string]chan struct{}{}}
	props := handler.DefaultProperties()
	props.DebounceTime, props.RetryCount, props.Backoff = 0, 1, time.Millisecond
	r.cfg = kafka.Config[event]{
		Source: c.source(append(options, r.network.option())...),
		Handler: handler.Config[event]{
			Name:         "rig",
			PartitionKey: func(e event) string { return e.key },
			Handle:       r.handle,
			OnOutcome:    r.onOutcome,
			Properties:   props,
			Scheduler:    scheduler.NewBounded(32),
			Logger:       r.log.logger(),
		},
		Decode:    decode,
		OnFailure: kafka.Stop,
	}
	return r
}

func decode(r *kgo.Record) (event, error) {
	if string(r.Value) == "garbled" {
		return event{}, errGarbled
	}
	return event{string(r.Key), string(r.Value)}, nil
}

func (r *rig) start() *rig {
	t := r.cluster.t
	var err error
	r.Consumer, err = kafka.NewConsumer(t.Context(), r.cfg)
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = r.Shutdown(t.Context()) // That context has ended.
		await(t, r.Done())
		if t.Failed() {
			t.Log(r.log.String())
		}
	})
	return r
}

func (r *rig) withDeadLetters(configs map[string]*string) *rig {
	r.cfg.OnFailure, r.cfg.DeadLetterTopic = 0, r.cluster.newTopic("dead", 1, configs)
	return r
}

func (r *rig) handle(ctx context.Context, e event) error {
	r.mu.Lock()
	r.begun = append(r.begun, e.String())
	gate := r.gate(e.key)
	r.mu.Unlock()
	switch e.value {
	case "broken":
		return errBroken
	case "deaf":
		ctx = r.cluster.t.Context()
		fallthrough
	case "slow":
		select {
		case <-gate:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// gate needs the lock.
func (r *rig) gate(key string) chan struct{} {
	if r.gates[key] == nil {
		r.gates[key] = make(chan struct{})
	}
	return r.gates[key]
}

// letGo ends the calls for the keys of pairs, now and in future.
func (r *rig) letGo(pairs ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, pair := range pairs {
		key, _, _ := strings.Cut(pair, "=")
		close(r.gate(key))
	}
}

// renewGates makes later calls wait apart from the running ones, and returns a
// function that lets those go.
func (r *rig) renewGates() (letOldGo func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.gates
	r.gates = map[string]chan struct{}{}
	return func() {
		for _, gate := range old {
			close(gate)
		}
	}
}

func (r *rig) onOutcome(_ context.Context, result handler.Result[event]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	text := result.Event.String()
	if result.Outcome == handler.Superseded {
		text += " by " + result.Replacement.String()
	}
	r.outcomes[result.Outcome] = append(r.outcomes[result.Outcome], text)
}

func (r *rig) had(outcome handler.Outcome) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.outcomes[outcome])
}

func (r *rig) calls() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.begun)
}

func (r *rig) awaitOutcome(outcome handler.Outcome, want ...string) {
	r.cluster.t.Helper()
	eventually(r.cluster.t, func(t *assert.CollectT) { assert.ElementsMatch(t, want, r.had(outcome)) })
}

// awaitFinished also waits until the consumer has had time to note the outcomes.
func (r *rig) awaitFinished(want ...string) {
	r.cluster.t.Helper()
	r.awaitOutcome(handler.Handled, want...)
	r.awaitHeartbeats()
}

func (r *rig) awaitCalls(want ...string) {
	r.cluster.t.Helper()
	eventually(r.cluster.t, func(t *assert.CollectT) { assert.ElementsMatch(t, want, r.calls()) })
}

func (r *rig) awaitAccepted(n int64) {
	r.cluster.t.Helper()
	eventually(r.cluster.t, func(t *assert.CollectT) { assert.Equal(t, n, r.Stats().Accepted) })
}

func (r *rig) awaitLog(text string) {
	r.cluster.t.Helper()
	eventually(r.cluster.t, func(t *assert.CollectT) { assert.Contains(t, r.log.String(), text) })
}

// awaitHeartbeats is for showing that something does not happen, though the
// consumer has had time for it.
func (r *rig) awaitHeartbeats() {
	held, release := r.network.hold(kmsg.Heartbeat)
	release()
	for range 4 {
		await(r.cluster.t, held)
	}
}

func (r *rig) stop() error {
	ctx, cancel := context.WithTimeout(r.cluster.t.Context(), patience)
	defer cancel()
	return r.Shutdown(ctx)
}

func (r *rig) stopInBackground() <-chan error {
	stopped := make(chan error, 1)
	go func() { stopped <- r.stop() }()
	return stopped
}

// abandon shuts down with no time to drain.
func (r *rig) abandon() {
	ctx, cancel := context.WithCancel(r.cluster.t.Context())
	cancel()
	assert.ErrorIs(r.cluster.t, r.Shutdown(ctx), context.Canceled)
	await(r.cluster.t, r.Done())
}

// restart starts a consumer for which nothing is slow, and returns its calls once it
// has committed the given offsets.
func (c *cluster) restart(change func(*rig), committed ...int64) []string {
	c.t.Helper()
	r := c.newRig()
	r.cfg.Handler.Handle = func(_ context.Context, e event) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.begun = append(r.begun, e.String())
		return nil
	}
	if change != nil {
		change(r)
	}
	r.start()
	c.awaitCommitted(committed...)
	require.NoError(c.t, r.stop())
	return r.calls()
}

// numbered returns n pairs with the keys prefix0, prefix1 and so on.
func numbered(prefix string, n int, value string) (pairs []string) {
	for i := range n {
		pairs = append(pairs, fmt.Sprintf("%s%d=%s", prefix, i, value))
	}
	return pairs
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(b, &slog.HandlerOptions{Level: slog.LevelWarn}))
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
