package kafka_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/kafka"
)

func TestAttemptTimeoutFreesAStuckKey(t *testing.T) {
	c := newCluster(t, 1)
	r := c.newRig().withDeadLetters(nil)
	r.cfg.Handler.Properties.AttemptTimeout = 10 * time.Millisecond
	c.send(0, "a=slow")
	r.start()
	c.awaitCommitted(1)
	got := headers(t, c.read(r.cfg.DeadLetterTopic, 1)[0])
	assert.Contains(t, got[kafka.HeaderError], context.DeadlineExceeded.Error())
	assert.Equal(t, "2", got[kafka.HeaderAttempts])
}

// Without its control, each of these would wait for days before its last attempt.
func TestRetryControls(t *testing.T) {
	for name, test := range map[string]struct {
		err        error
		maxBackoff time.Duration
		attempts   string
	}{
		"MaxBackoff": {errBroken, time.Millisecond, "31"},
		"RetryAfter": {fmt.Errorf("busy: %w", handler.RetryAfter(errBroken, time.Millisecond)), 0, "31"},
		"Permanent":  {fmt.Errorf("invalid: %w", handler.Permanent(errBroken)), 0, "1"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 1)
			r := c.newRig().withDeadLetters(nil)
			r.cfg.Handler.Properties.RetryCount, r.cfg.Handler.Properties.MaxBackoff = 30, test.maxBackoff
			r.cfg.Handler.Handle = func(context.Context, event) error { return test.err }
			c.send(0, "a=1")
			r.start()
			c.awaitCommitted(1)
			assert.Equal(t, test.attempts, headers(t, c.read(r.cfg.DeadLetterTopic, 1)[0])[kafka.HeaderAttempts])
		})
	}
}

func TestMaxPendingPerPartitionDoesNotApply(t *testing.T) {
	c := newCluster(t, 1)
	r := c.newRig()
	r.cfg.Handler.Properties.MaxPendingPerPartition = 1
	r.cfg.Handler.DebounceKey = func(e event) string { return e.value }
	c.send(0, "a=slow", "a=1", "a=2", "b=1")
	r.start().awaitOutcome(handler.Handled, "b=1")
	assert.EqualValues(t, 3, r.Stats().Pending)
	r.letGo("a")
	c.awaitCommitted(4)
}

type hookKey struct{}

// A markingHook sets each record's context, as franz-go's tracing plugin does.
type markingHook struct{}

func (markingHook) OnFetchRecordBuffered(r *kgo.Record) {
	ctx, cancel := context.WithCancel(context.WithValue(context.Background(), hookKey{}, "from the hook"))
	cancel()
	r.Context = ctx
}

func TestContextReachesTheRecordOfTheEventThatIsHandled(t *testing.T) {
	type traceKey struct{}
	c := newCluster(t, 1)
	r := c.newRig(kgo.WithHooks(markingHook{}))
	r.cfg.OnFailure = kafka.Skip
	r.cfg.Handler.Properties.DebounceTime, r.cfg.Handler.Properties.AttemptTimeout = time.Hour, time.Hour
	r.cfg.Handler.Context = func(ctx, emitted context.Context) context.Context {
		assert.Equal(t, "from the hook", emitted.Value(hookKey{}))
		assert.NoError(t, emitted.Err())
		assert.Nil(t, kafka.RecordFrom(ctx))
		if headers := kafka.RecordFrom(emitted).Headers; len(headers) > 0 {
			return context.WithValue(ctx, traceKey{}, string(headers[0].Value))
		}
		return nil
	}
	r.cfg.Handler.Handle = func(ctx context.Context, _ event) error {
		_, limited := ctx.Deadline()
		assert.True(t, limited)
		assert.Equal(t, "trace 2", ctx.Value(traceKey{}))
		return nil
	}
	all := records(c.topic, 0, "a=1", "a=2", "b=1")
	for _, record := range all[:2] {
		record.Headers = []kgo.RecordHeader{{Key: "traceparent", Value: append([]byte("trace "), record.Value...)}}
	}
	c.produce(all...)
	r.start().awaitAccepted(3)
	require.NoError(t, r.stop())
	assert.Equal(t, []string{"a=2"}, r.had(handler.Handled))
	assert.Equal(t, []string{"b=1"}, r.had(handler.Failed))
	assert.Contains(t, r.log.String(), "Config.Context returned nil")
}
