package kafka_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/kafka"
	"github.com/sluice/sluice/scheduler"
)

func TestOnlyTheFailedRecordsOfABatchBecomeDeadLetters(t *testing.T) {
	c := newCluster(t, 1)
	r := c.newRig().withDeadLetters(nil)
	var sizes []int
	r.cfg.Handler.Scheduler = scheduler.NewBounded(1)
	r.cfg.Handler.Handle, r.cfg.Handler.HandleBatch = nil, func(ctx context.Context, events []event) error {
		sizes = append(sizes, len(events))
		errs := make(handler.BatchError, len(events))
		for i, e := range events {
			errs[i] = r.handle(ctx, e)
		}
		return errs
	}
	r.cfg.Handler.Priority = func(e event) int { return int(e.key[0]) }
	c.send(0, "first=slow")
	r.start().awaitCalls("first=slow")
	c.send(0, "a=1", "b=broken", "c=1", "d=1")
	r.awaitAccepted(5)
	r.awaitHeartbeats() // They are all waiting for the worker by now.
	r.letGo("first=slow")
	c.awaitCommitted(5)
	require.NoError(t, r.stop())

	assert.Equal(t, []int{1, 4, 1}, sizes)
	assert.Equal(t, []string{"first=slow", "d=1", "c=1", "b=broken", "a=1", "b=broken"}, r.calls())
	assert.Equal(t, []string{"b=broken"}, r.had(handler.Failed))
	assert.Equal(t, "b", string(c.read(r.cfg.DeadLetterTopic, 1)[0].Key))
}

func TestAConsumerRefusesContextWithHandleBatch(t *testing.T) {
	cfg := newCluster(t, 1).newRig().cfg
	cfg.Handler.Handle, cfg.Handler.HandleBatch = nil, func(context.Context, []event) error { return nil }
	cfg.Handler.Context = func(ctx, _ context.Context) context.Context { return ctx }
	_, err := kafka.NewConsumer(t.Context(), cfg)
	assert.ErrorContains(t, err, "Config.Context cannot be used with Config.HandleBatch")
}
