package kafka

import (
	"cmp"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"
)

type recordKey struct{}

// RecordFrom returns the record that an event was decoded from, given the context that
// a [Consumer] passes as emitted to its handler's Context function. That is the way to
// the record's trace headers. For any other context it returns nil.
//
// The record must not be changed.
func RecordFrom(emitted context.Context) *kgo.Record {
	record, _ := emitted.Value(recordKey{}).(*kgo.Record)
	return record
}

// handle is the user's Handle, in the context that the user's Context makes.
func (c *Consumer[E]) handle(ctx context.Context, e *event[E]) error {
	user := &c.cfg.Handler
	if user.Context != nil {
		if ctx = user.Context(ctx, emittedWith(e.record)); ctx == nil {
			return errors.New("Config.Context returned nil")
		}
	}
	return user.Handle(ctx, e.value)
}

// emittedWith keeps the values of the record's own context, which the client's hooks can set.
func emittedWith(record *kgo.Record) context.Context {
	values := context.WithoutCancel(cmp.Or(record.Context, context.Background()))
	return context.WithValue(values, recordKey{}, record)
}
