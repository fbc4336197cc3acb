package kafka_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/admin/health"
	"github.com/sluice/sluice/handler/kafka"
)

func TestStatus(t *testing.T) {
	c := newCluster(t, 1)
	c.send(0, "a=slow")
	r := c.newRig().start()
	r.awaitCalls("a=slow")
	status := r.Status()
	assert.Equal(t, handler.Running, status.State)
	assert.Equal(t, "a", status.OldestEvent)
	assert.Equal(t, 10_000, status.CatchUpKeys)
	assert.True(t, status.Redelivered)
	stopped := r.stopInBackground()
	eventually(t, func(t *assert.CollectT) { assert.Equal(t, handler.Draining, r.Status().State) })
	r.letGo("a")
	require.NoError(t, await(t, stopped))
	assert.Equal(t, handler.Stopped, r.Status().State)
	assert.Zero(t, r.Status().Source)
}

func TestStatusSaysSinceWhenThereIsNoBroker(t *testing.T) {
	c := newCluster(t, 1)
	r := c.newRig().start()
	began := time.Now()
	r.awaitHeartbeats()
	assert.Zero(t, r.Status().Source)

	r.network.setDown(true)
	r.awaitLog("the network is down")
	since := r.Status().Source.NoBrokerSince
	assert.WithinRange(t, since, began, time.Now())
	assert.Never(t, func() bool { return r.Status().Source.NoBrokerSince != since }, 200*time.Millisecond, 5*time.Millisecond)

	impatient := r.Status()
	impatient.MaxAllowedLag = 100 * time.Millisecond
	assert.Equal(t, []string{"disconnected"}, health.Of(r.Stats(), impatient))

	r.network.setDown(false)
	eventually(t, func(t *assert.CollectT) { assert.Zero(t, r.Status().Source) })
}

func TestStatusSaysThatNothingCanBeDecoded(t *testing.T) {
	c := newCluster(t, 1)
	r := c.newRig()
	r.cfg.OnFailure = kafka.Skip
	r.cfg.Decode = func(record *kgo.Record) (event, error) {
		if string(record.Key) == "noise" {
			return event{}, kafka.ErrIgnore
		}
		return decode(record)
	}
	r.start()
	var sent int64
	after := func(pairs ...string) error {
		c.send(0, pairs...)
		sent += int64(len(pairs))
		c.awaitCommitted(sent)
		return r.Status().Source.DecodeErr
	}
	assert.ErrorIs(t, after("a=garbled"), errGarbled, "none has been decoded yet")
	assert.Equal(t, []string{"undecodable"}, health.Of(r.Stats(), r.Status()))
	assert.NoError(t, after("a=1"))
	assert.NoError(t, after(numbered("k", 9, "garbled")...))
	assert.ErrorIs(t, after("noise=", "a=garbled", "noise="), errGarbled)
	assert.NoError(t, after("a=2"))
}

func TestStatusSaysWhyTheConsumerStopped(t *testing.T) {
	c := newCluster(t, 1)
	c.send(0, "a=broken")
	r := c.newRig().start()
	await(t, r.Done())
	assert.Equal(t, handler.Stopped, r.Status().State)
	assert.ErrorIs(t, r.Status().Source.Err, errBroken)
	assert.Equal(t, []string{"crashed", "stopped"}, health.Of(r.Stats(), r.Status()))
}
