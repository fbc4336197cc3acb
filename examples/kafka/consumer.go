package main

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/kafka"
)

// startConsumer is what each machine of a real service would do.
func (d *demo) startConsumer(ctx context.Context, name string) (*kafka.Consumer[edit], error) {
	props := handler.DefaultProperties()
	props.DebounceTime = 100 * time.Millisecond
	return kafka.NewConsumer(ctx, kafka.Config[edit]{
		Source: kafka.Source{
			Group:  d.name,
			Topics: []string{d.name},
			Options: []kgo.Opt{
				kgo.SeedBrokers(d.brokers...),
				kgo.HeartbeatInterval(200 * time.Millisecond), // Members hear of a rebalance sooner.
			},
		},
		Decode: func(r *kgo.Record) (e edit, err error) {
			err = json.Unmarshal(r.Value, &e)
			return e, err
		},
		Handler: handler.Config[edit]{
			Name:         name,
			PartitionKey: func(e edit) string { return e.Document },
			Handle:       d.index.update,
			Properties:   props,
			Logger:       slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
		},
		OnFailure: kafka.Stop,
	})
}

// An index stands for a search index that all the consumers write to.
type index struct {
	mu       sync.Mutex
	versions map[string]int
}

func newIndex() *index { return &index{versions: map[string]int{}} }

func (x *index) update(_ context.Context, e edit) error {
	time.Sleep(2 * time.Millisecond)
	x.mu.Lock()
	defer x.mu.Unlock()
	x.versions[e.Document] = e.Version
	return nil
}

func (x *index) countAt(version int) (n int) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, v := range x.versions {
		if v == version {
			n++
		}
	}
	return n
}
