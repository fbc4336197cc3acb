package kafka_test

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// These tests run in real time. franz-go holds mutexes across requests, which stops
// a synctest clock, and the same tests must run on a real broker. So they wait for
// conditions, with a limit that only a fault reaches.
const (
	patience        = time.Minute
	brokersVariable = "SLUICE_KAFKA_BROKERS"
)

// A cluster is the broker, with a group and topics that belong to one test.
type cluster struct {
	t       testing.TB
	fake    *kfake.Cluster // nil on a real broker
	brokers []string
	client  *kgo.Client
	admin   *kadm.Client
	group   string
	topic   string
}

func newCluster(t testing.TB, partitions int32) *cluster {
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	return newSerialCluster(t, partitions)
}

// newSerialCluster is for a test that no other may run beside.
func newSerialCluster(t testing.TB, partitions int32) *cluster {
	c := &cluster{t: t, group: "sluice-" + rand.Text()}
	if brokers := os.Getenv(brokersVariable); brokers != "" {
		c.brokers = strings.Split(brokers, ",")
	} else {
		var err error
		c.fake, err = kfake.NewCluster(kfake.NumBrokers(1), kfake.GroupMinSessionTimeout(time.Second),
			kfake.BrokerConfigs(map[string]string{"group.consumer.heartbeat.interval.ms": "100"}))
		require.NoError(t, err)
		t.Cleanup(c.fake.Close)
		c.brokers = c.fake.ListenAddrs()
	}
	c.client = c.newClient(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	c.admin = kadm.NewClient(c.client)
	c.topic = c.newTopic("events", partitions, nil)
	return c
}

// quickOptions shorten the client's waits, and none of its time limits.
func quickOptions(brokers []string, more ...kgo.Opt) []kgo.Opt {
	return append([]kgo.Opt{
		kgo.SeedBrokers(brokers...),
		kgo.HeartbeatInterval(50 * time.Millisecond),
		kgo.FetchMaxWait(50 * time.Millisecond),
		kgo.MetadataMinAge(20 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }),
		kgo.DisableClientMetrics(),
	}, more...)
}

func (c *cluster) newClient(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(quickOptions(c.brokers, append(options, kgo.UnknownTopicRetries(-1))...)...)
	require.NoError(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

func (c *cluster) newTopic(name string, partitions int32, configs map[string]*string) string {
	name = c.group + "-" + name
	_, err := c.admin.CreateTopic(c.t.Context(), partitions, 1, configs, name)
	require.NoError(c.t, err)
	eventually(c.t, func(t *assert.CollectT) {
		ends, err := c.admin.ListEndOffsets(c.t.Context(), name)
		require.NoError(t, errors.Join(err, ends.Error()))
		assert.Len(t, ends[name], int(partitions))
	})
	return name
}

// deleteTopic returns once the topic is gone.
func (c *cluster) deleteTopic(topic string) {
	_, err := c.admin.DeleteTopic(c.t.Context(), topic)
	require.NoError(c.t, err)
	eventually(c.t, func(t *assert.CollectT) {
		response, err := kmsg.NewPtrMetadataRequest().RequestWith(c.t.Context(), c.client)
		require.NoError(t, err)
		assert.False(t, slices.ContainsFunc(response.Topics, func(t kmsg.MetadataResponseTopic) bool { return *t.Topic == topic }))
	})
	c.client.PurgeTopicsFromClient(topic)
}

// recreateTopic replaces the test's topic with an empty one.
func (c *cluster) recreateTopic(partitions int32) {
	c.deleteTopic(c.topic)
	c.newTopic("events", partitions, nil)
}

// deleteBefore does to partition 0 what retention would.
func (c *cluster) deleteBefore(offset int64) {
	var offsets kadm.Offsets
	offsets.AddOffset(c.topic, 0, offset, -1)
	deleted, err := c.admin.DeleteRecords(c.t.Context(), offsets)
	require.NoError(c.t, errors.Join(err, deleted.Error()))
}

// needFake skips a test that makes the broker misbehave, as a real one cannot be told to.
func (c *cluster) needFake() *kfake.Cluster {
	if c.fake == nil {
		c.t.Skip("this test needs the in-process broker")
	}
	return c.fake
}

// send writes "key=value" pairs to one partition of the test's topic.
func (c *cluster) send(partition int32, pairs ...string) {
	c.produce(records(c.topic, partition, pairs...)...)
}

func records(topic string, partition int32, pairs ...string) (all []*kgo.Record) {
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		all = append(all, &kgo.Record{Topic: topic, Partition: partition, Key: []byte(key), Value: []byte(value)})
	}
	return all
}

func (c *cluster) produce(all ...*kgo.Record) {
	require.NoError(c.t, c.client.ProduceSync(c.t.Context(), all...).FirstErr())
}

// read returns the first n records of a topic.
func (c *cluster) read(topic string, n int) (all []*kgo.Record) {
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	client := c.newClient(kgo.ConsumeTopics(topic))
	for len(all) < n {
		fetches := client.PollRecords(ctx, n-len(all))
		require.NoError(c.t, fetches.Err())
		all = append(all, fetches.Records()...)
	}
	return all
}

// committed returns a topic's offsets by partition, up to the last that has one.
func (c *cluster) committed(t require.TestingT, topic string) (offsets []int64) {
	all, err := c.admin.FetchOffsets(c.t.Context(), c.group)
	require.NoError(t, err)
	for partition, offset := range all[topic] {
		for len(offsets) <= int(partition) {
			offsets = append(offsets, -1)
		}
		offsets[partition] = offset.At
	}
	return offsets
}

// stored returns the whole commit of partition 0.
func (c *cluster) stored(t require.TestingT) kadm.Offset {
	all, err := c.admin.FetchOffsets(c.t.Context(), c.group)
	require.NoError(t, err)
	return all[c.topic][0].Offset
}

// awaitList returns the commit of partition 0 once its list of finished records has these runs.
func (c *cluster) awaitList(runs string) (commit kadm.Offset) {
	c.t.Helper()
	eventually(c.t, func(t *assert.CollectT) {
		commit = c.stored(t)
		assert.Contains(t, commit.Metadata, " "+runs+" ")
	})
	return commit
}

// store commits as a tool would, while the group has no members.
func (c *cluster) store(commit kadm.Offset) {
	var offsets kadm.Offsets
	commit.Topic = c.topic
	offsets.Add(commit)
	eventually(c.t, func(t *assert.CollectT) { assert.NoError(t, c.admin.CommitAllOffsets(c.t.Context(), c.group, offsets)) })
}

func (c *cluster) awaitCommitted(want ...int64) {
	c.t.Helper()
	eventually(c.t, func(t *assert.CollectT) { assert.Equal(t, want, c.committed(t, c.topic)) })
}

func (c *cluster) assertCommitted(want ...int64) {
	c.t.Helper()
	assert.Equal(c.t, want, c.committed(c.t, c.topic))
}

// members returns the sorted member IDs of a classic group.
func (c *cluster) members(t require.TestingT) (ids []string) {
	groups, err := c.admin.DescribeGroups(c.t.Context(), c.group)
	require.NoError(t, err)
	for _, member := range groups[c.group].Members {
		ids = append(ids, member.MemberID)
	}
	slices.Sort(ids)
	return ids
}

// expel removes every member, as the end of their sessions would.
func (c *cluster) expel() {
	request := kmsg.NewPtrLeaveGroupRequest()
	request.Group = c.group
	for _, id := range c.members(c.t) {
		request.Members = append(request.Members, kmsg.LeaveGroupRequestMember{MemberID: id})
	}
	response, err := request.RequestWith(c.t.Context(), c.client)
	require.NoError(c.t, err)
	require.Zero(c.t, response.ErrorCode)
}

// byName makes a client commit by a topic's name, as it must before Kafka 4.2. A commit
// that was meant for a deleted topic can then land on the new one.
func byName() kgo.Opt { return kgo.MaxVersions(kversion.V3_9_0()) }

// noTopicIDs makes a client speak as it would to a broker that has none.
func noTopicIDs() kgo.Opt { return kgo.MaxVersions(kversion.V2_7_0()) }

// eager makes every rebalance revoke every partition.
func eager() kgo.Opt { return kgo.Balancers(kgo.RangeBalancer()) }

// rebalance adds a member that reads another topic, so that an eager consumer has
// its partitions revoked and then gets them back.
func (c *cluster) rebalance() {
	c.newClient(kgo.ConsumerGroup(c.group), kgo.ConsumeTopics(c.newTopic(rand.Text(), 1, nil)), eager())
}

func eventually(t testing.TB, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, patience, 5*time.Millisecond)
}

func await[T any](t testing.TB, ch <-chan T) T {
	t.Helper()
	select {
	case v := <-ch:
		return v
	case <-time.After(patience):
		require.FailNow(t, "nothing came")
		panic("unreachable")
	}
}
