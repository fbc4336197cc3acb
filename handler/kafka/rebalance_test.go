package kafka_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/handler"
)

func protocols() map[string]kgo.Opt {
	return map[string]kgo.Opt{
		"eager":       eager(),
		"cooperative": kgo.Balancers(kgo.CooperativeStickyBalancer()),
		"server-side": kgo.ServerSideBalancer(),
	}
}

func TestRevokeFlushesAndCommitsBeforeTheNewOwnerReads(t *testing.T) {
	for name, protocol := range protocols() {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 2)
			first := c.newRig(protocol)
			first.cfg.Handler.Properties.DebounceTime, first.cfg.Source.CommitInterval = time.Hour, time.Hour
			c.send(0, "a=1", "a=2")
			c.send(1, "b=1", "b=2")
			first.start().awaitAccepted(4)

			second := c.newRig(protocol).start()
			eventually(t, func(t *assert.CollectT) { assert.Contains(t, c.committed(t, c.topic), int64(2)) })
			require.NoError(t, first.stop())
			c.send(0, "a=3")
			c.send(1, "b=3")
			c.awaitCommitted(3, 3)
			assert.ElementsMatch(t, []string{"a=2", "b=2"}, first.calls())
			assert.ElementsMatch(t, []string{"a=3", "b=3"}, second.calls())
		})
	}
}

func TestOldWorkAfterARebalanceChangesNothing(t *testing.T) {
	for name, takeAway := range map[string]func(*cluster){"revoked": (*cluster).rebalance, "lost": (*cluster).expel} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 1)
			r := c.newRig(eager())
			r.cfg.Source.MaxRecords = 10
			if name == "revoked" { // Lost work gets no time at all.
				r.cfg.Source.DrainTimeout = 10 * time.Millisecond
			}
			done, old := numbered("done", 10, ""), numbered("old", 10, "deaf")
			c.send(0, slices.Concat(done, old)...)
			r.start().awaitCalls(slices.Concat(done, old)...)
			c.awaitCommitted(10)

			letOldGo := r.renewGates()
			takeAway(c)
			r.awaitCalls(slices.Concat(done, old, old)...)
			r.awaitLog("the partition was " + name)
			letOldGo()
			r.awaitOutcome(handler.Handled, slices.Concat(done, old)...)
			c.send(0, "next=1")
			r.awaitHeartbeats()
			c.assertCommitted(10)
			assert.NotContains(t, r.calls(), "next=1", "the old runs made no room")

			r.letGo(old...)
			c.awaitCommitted(21)
			assert.Zero(t, r.Stats().Pending)
		})
	}
}

func TestOldOwnerDoesNotRewindTheNewOne(t *testing.T) {
	c := newCluster(t, 2)
	first := c.newRig()
	first.cfg.Source.DrainTimeout = 10 * time.Millisecond
	c.send(0, "a=deaf")
	c.send(1, "b=deaf")
	first.start().awaitCalls("a=deaf", "b=deaf")
	second := c.newRig()
	second.letGo("a", "b")
	second.start()
	eventually(t, func(t *assert.CollectT) { assert.Len(t, second.calls(), 1) })
	moved := int32(slices.Index([]string{"a=deaf", "b=deaf"}, second.calls()[0]))
	c.send(moved, "c=1")
	want := []int64{0, 0}
	want[moved] = 2
	c.awaitCommitted(want...)

	first.letGo("a", "b")
	first.awaitOutcome(handler.Handled, "a=deaf", "b=deaf")
	require.NoError(t, first.stop())
	want[1-moved] = 1
	c.assertCommitted(want...)
}

func TestRevokeDuringADeadLetterWrite(t *testing.T) {
	c := newCluster(t, 1)
	r := c.newRig(eager()).withDeadLetters(nil)
	r.cfg.Source.DrainTimeout = 10 * time.Millisecond
	held, release := r.network.hold(kmsg.Produce)
	c.send(0, "a=1", "b=broken")
	r.start()
	await(t, held)
	c.awaitCommitted(1)
	c.rebalance()
	r.awaitOutcome(handler.Failed, "b=broken", "b=broken")
	c.assertCommitted(1)
	release()
	c.awaitCommitted(2)
	assert.Len(t, c.read(r.cfg.DeadLetterTopic, 2), 2)
	assert.NoError(t, r.stop())
}

func TestPausedPartitionIsReadWhenItComesBack(t *testing.T) {
	c := newCluster(t, 2)
	r := c.newRig(eager())
	r.cfg.Source.MaxRecords, r.cfg.Source.DrainTimeout = 8, 10*time.Millisecond
	pairs := numbered("k", 10, "slow")
	c.send(0, pairs...)
	r.start().awaitCalls(pairs[:4]...)
	c.rebalance()
	r.awaitOutcome(handler.Abandoned, pairs[:4]...)
	r.letGo(pairs...)
	c.awaitCommitted(10)
}

func TestShutdownDuringARevoke(t *testing.T) {
	revoking := func(t *testing.T) (*cluster, *rig) {
		c := newCluster(t, 1)
		r := c.newRig(eager())
		r.cfg.Handler.Properties.DebounceTime, r.cfg.Source.CommitInterval = time.Hour, time.Hour
		c.send(0, "a=1", "b=slow")
		r.start().awaitAccepted(2)
		c.rebalance()
		r.awaitCalls("a=1", "b=slow") // Only the revoke can have flushed them.
		r.awaitOutcome(handler.Handled, "a=1")
		return c, r
	}
	t.Run("waits for it", func(t *testing.T) {
		c, r := revoking(t)
		stopped := r.stopInBackground()
		r.awaitHeartbeats()
		r.letGo("b")
		require.NoError(t, await(t, stopped))
		c.assertCommitted(2)
	})
	t.Run("cuts it short", func(t *testing.T) {
		c, r := revoking(t)
		r.awaitHeartbeats()
		r.abandon()
		r.awaitOutcome(handler.Abandoned, "b=slow")
		c.assertCommitted(1)
	})
}

func TestRevokeDuringAShutdown(t *testing.T) {
	c := newCluster(t, 1)
	r := c.newRig(eager())
	r.cfg.Handler.Properties.DebounceTime, r.cfg.Source.DrainTimeout = time.Hour, 10*time.Millisecond
	c.send(0, "a=1", "b=slow")
	r.start().awaitAccepted(2)
	stopped := r.stopInBackground()
	r.awaitCalls("a=1", "b=slow")
	c.awaitCommitted(1)
	c.rebalance()
	require.NoError(t, await(t, stopped))
	r.awaitOutcome(handler.Abandoned, "b=slow")
	c.assertCommitted(1)
}

// Members come and go while records flow. All have time to drain, so no key may be
// handled on two at once, or go backwards.
func TestMembersComeAndGoUnderLoad(t *testing.T) {
	const partitions, keys = 4, 40
	for name, protocol := range protocols() {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, partitions)
			var mu sync.Mutex
			last, running := map[string]int{}, map[string]bool{}
			handle := func(_ context.Context, e event) error {
				version, _ := strconv.Atoi(e.value)
				mu.Lock()
				assert.False(t, running[e.key], "%v overlaps", e)
				assert.Greater(t, version, last[e.key], e.key)
				running[e.key], last[e.key] = true, version
				mu.Unlock()
				time.Sleep(time.Millisecond) // This is the work.
				mu.Lock()
				defer mu.Unlock()
				running[e.key] = false
				return nil
			}
			version := 0
			sendRound := func() {
				version++
				var all []*kgo.Record
				for key := range int32(keys) {
					all = append(all, records(c.topic, key%partitions, fmt.Sprintf("%d=%d", key, version))...)
				}
				c.produce(all...)
				time.Sleep(4 * time.Millisecond) // More than a member can take, on a machine of any speed.
			}

			var members []*rig
			for range 4 {
				r := c.newRig(protocol)
				r.cfg.Handler.Handle, r.cfg.Handler.Properties.DebounceTime = handle, 5*time.Millisecond
				r.cfg.Source.MaxRecords = 32
				members = append(members, r.start())
				for deadline := time.Now().Add(patience); r.Stats().Handled == 0; sendRound() {
					require.Less(t, time.Now(), deadline)
				}
				if len(members) > 2 {
					require.NoError(t, members[0].stop())
					members = members[1:]
				}
			}
			c.awaitCommitted(slices.Repeat([]int64{int64(version * keys / partitions)}, partitions)...)
			mu.Lock()
			defer mu.Unlock()
			for key := range keys {
				assert.Equal(t, version, last[strconv.Itoa(key)])
			}
		})
	}
}
