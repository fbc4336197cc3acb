package kafka_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/kafka"
	"github.com/sluice/sluice/scheduler"
)

const (
	// childVariable turns the test binary into a consumer of the group that it names.
	childVariable = "SLUICE_KAFKA_CHILD"
	// If these are set, the child commits at the default interval, and never finishes "slow".
	slowCommitsVariable = "SLUICE_KAFKA_CHILD_SLOW_COMMITS"
	hangVariable        = "SLUICE_KAFKA_CHILD_HANGS"
)

// runChild prints each event once its work is done. It exits when its parent does.
func runChild(group string) {
	props := handler.DefaultProperties()
	props.DebounceTime = 50 * time.Millisecond
	interval := 10 * time.Millisecond
	if os.Getenv(slowCommitsVariable) != "" {
		interval = 0
	}
	_, err := kafka.NewConsumer(context.Background(), kafka.Config[event]{
		Source: kafka.Source{
			Group:          group,
			Topics:         []string{group + "-events"},
			Options:        quickOptions(strings.Split(os.Getenv(brokersVariable), ","), kgo.SessionTimeout(time.Second)),
			CommitInterval: interval,
		},
		Handler: handler.Config[event]{
			PartitionKey: func(e event) string { return e.key },
			Handle: func(_ context.Context, e event) error {
				if e.value == "slow" && os.Getenv(hangVariable) != "" {
					select {}
				}
				time.Sleep(5 * time.Millisecond)
				_, err := fmt.Println(e)
				return err
			},
			Properties: props,
			Scheduler:  scheduler.NewBounded(10),
			Logger:     slog.New(slog.DiscardHandler),
		},
		Decode:    decode,
		OnFailure: kafka.Stop,
	})
	if err != nil {
		log.Fatal(err)
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

type child struct {
	handled atomic.Int64
	kill    func()
}

func (c *cluster) startChild(seen *sync.Map, variables ...string) *child {
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), childVariable+"="+c.group, brokersVariable+"="+strings.Join(c.brokers, ","))
	for _, variable := range variables {
		cmd.Env = append(cmd.Env, variable+"=1")
	}
	var complaints strings.Builder
	cmd.Stderr = &complaints
	_, err := cmd.StdinPipe()
	require.NoError(c.t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(c.t, err)
	require.NoError(c.t, cmd.Start())

	process := &child{}
	var reading sync.WaitGroup
	reading.Go(func() {
		for lines := bufio.NewScanner(out); lines.Scan(); process.handled.Add(1) {
			seen.Store(lines.Text(), true)
		}
	})
	process.kill = sync.OnceFunc(func() {
		assert.NoError(c.t, cmd.Process.Kill())
		reading.Wait()
		assert.Error(c.t, cmd.Wait())
		assert.Empty(c.t, complaints.String())
	})
	c.t.Cleanup(process.kill)
	return process
}

// repeatsAfterKill writes pairs with distinct keys, kills a consumer once wait has
// returned, and counts the finished calls that the next one makes again.
func (c *cluster) repeatsAfterKill(pairs []string, wait func(*child), variables ...string) int64 {
	c.send(0, pairs...)
	var seen sync.Map
	first := c.startChild(&seen, append(variables, hangVariable)...)
	wait(first)
	first.kill()
	second := c.startChild(&seen, variables...)
	c.awaitCommitted(int64(len(pairs)))
	second.kill()
	for _, pair := range pairs {
		_, handled := seen.Load(pair)
		require.True(c.t, handled, pair)
	}
	return first.handled.Load() + second.handled.Load() - int64(len(pairs))
}

// awaitNewPair waits until two members, not both in old, share the partitions.
func (c *cluster) awaitNewPair(old []string) (pair []string) {
	eventually(c.t, func(t *assert.CollectT) {
		groups, err := c.admin.DescribeGroups(c.t.Context(), c.group)
		require.NoError(t, err)
		require.Equal(t, "Stable", groups[c.group].State)
		pair = nil
		for _, member := range groups[c.group].Members {
			assigned, ok := member.Assigned.AsConsumer()
			require.True(t, ok && len(assigned.Topics) > 0, "a member has no partitions")
			pair = append(pair, member.MemberID)
		}
		assert.Len(t, pair, 2)
		assert.NotSubset(t, old, pair)
	})
	return pair
}

// Each key has a short life, so at every kill some key's last event is in flight,
// and no later event could make up for its loss.
func TestProcessesKilledUnderLoad(t *testing.T) {
	const partitions, keysPerRound, versions = 4, 8, 3
	c := newCluster(t, partitions)
	kills := 2
	if c.fake == nil {
		kills = 10
	}
	rounds := 0
	loadUntilBusy := func(process *child) {
		deadline := time.Now().Add(patience)
		for goal := process.handled.Load() + 30; process.handled.Load() < goal; rounds++ {
			require.Less(t, time.Now(), deadline)
			var all []*kgo.Record
			for version := range versions {
				for key := range int32(keysPerRound) {
					all = append(all, records(c.topic, key%partitions, fmt.Sprintf("%d/%d=%d", rounds, key, version+1))...)
				}
			}
			c.produce(all...)
			time.Sleep(10 * time.Millisecond) // This is the rate of the load.
		}
	}

	var seen sync.Map
	children := []*child{c.startChild(&seen), c.startChild(&seen)}
	var members []string
	for i := range kills {
		if c.fake != nil {
			// Unlike Kafka, kfake evicts members that wait for a dead leader's assignment,
			// and never answers them. So only a real broker sees kills during a rebalance.
			members = c.awaitNewPair(members)
		}
		loadUntilBusy(children[i%2])
		children[i%2].kill()
		children[i%2] = c.startChild(&seen)
	}
	c.awaitCommitted(slices.Repeat([]int64{int64(rounds * versions * keysPerRound / partitions)}, partitions)...)
	for _, process := range children {
		process.kill()
	}

	var missing []string
	for round := range rounds {
		for key := range keysPerRound {
			last := fmt.Sprintf("%d/%d=%d", round, key, versions)
			if _, ok := seen.Load(last); !ok {
				missing = append(missing, last)
			}
		}
	}
	assert.Empty(t, missing)
	t.Logf("%d kills, %d records, %d keys", kills, rounds*versions*keysPerRound, rounds*keysPerRound)
}

func TestKillRepeatsNothingThatWasCommittedBehindAStuckRecord(t *testing.T) {
	c := newCluster(t, 1)
	pairs := append([]string{"a=slow"}, numbered("k", 999, "")...)
	assert.Zero(t, c.repeatsAfterKill(pairs, func(*child) { c.awaitList("AecH") }))
}
