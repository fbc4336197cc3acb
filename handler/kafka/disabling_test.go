package kafka_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/handler"
)

func (r *rig) withSwitch() *handler.DisablingService {
	r.cfg.Handler.Disabling = handler.NewDisablingService()
	return r.cfg.Handler.Disabling
}

func TestDisabledAtStartUp(t *testing.T) {
	c := newCluster(t, 1)
	r := c.newRig()
	service := r.withSwitch()
	r.cfg.Handler.Properties.Enable = map[string]bool{"rig": false}
	c.send(0, "a=1", "b=1")
	r.start().awaitHeartbeats()
	assert.Equal(t, handler.Stats{}, r.Stats())
	assert.Len(t, c.members(t), 1)
	require.NoError(t, service.Enable("rig"))
	r.awaitOutcome(handler.Handled, "a=1", "b=1")
	c.awaitCommitted(2)
}

// disableWithBacklog leaves a=1 taken and kept, and b=1 unread.
func disableWithBacklog(c *cluster) (*rig, *handler.DisablingService) {
	r := c.newRig(eager())
	service := r.withSwitch()
	c.send(0, "a=slow")
	r.start().awaitCalls("a=slow")
	c.send(0, "a=1")
	r.awaitAccepted(2)
	require.NoError(c.t, service.Disable("rig"))
	r.letGo("a")
	c.awaitCommitted(1)
	r.awaitHeartbeats()
	c.send(0, "b=1")
	r.awaitHeartbeats()
	assert.EqualValues(c.t, 2, r.Stats().Accepted)
	assert.Equal(c.t, []string{"a=slow"}, r.calls())
	c.assertCommitted(1)
	return r, service
}

func TestDisabledHandlerPausesAndMissesNothing(t *testing.T) {
	c := newCluster(t, 1)
	r, service := disableWithBacklog(c)
	require.NoError(t, service.Enable("rig"))
	c.awaitCommitted(3)
	assert.ElementsMatch(t, []string{"a=slow", "a=1", "b=1"}, r.calls())
	assert.Empty(t, r.had(handler.Skipped))
}

func TestShutdownWhileDisabledCommitsNothingItKept(t *testing.T) {
	c := newCluster(t, 1)
	r, _ := disableWithBacklog(c)
	require.NoError(t, r.stop())
	assert.Equal(t, []string{"a=1"}, r.had(handler.Skipped))
	c.assertCommitted(1)
}

func TestRebalanceWhileDisabled(t *testing.T) {
	c := newCluster(t, 1)
	r, service := disableWithBacklog(c)
	c.rebalance()
	r.awaitOutcome(handler.Skipped, "a=1")
	require.NoError(t, service.Enable("rig"))
	c.awaitCommitted(3)
	assert.Subset(t, r.calls(), []string{"a=1", "b=1"})
}

func TestSkipWhileDisabled(t *testing.T) {
	c := newCluster(t, 1)
	r := c.newRig()
	r.cfg.SkipWhileDisabled = true
	r.cfg.Handler.Properties.Enable = map[string]bool{"rig": false}
	r.cfg.Handler.Properties.DebounceTime = time.Millisecond
	c.send(0, "a=1", "b=1")
	r.start().awaitOutcome(handler.Skipped, "a=1", "b=1")
	c.awaitCommitted(2)
	assert.Empty(t, r.calls())
}
