package clock

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

type key struct{}

func newDeadline() *Deadline {
	d := &Deadline{}
	d.Init(context.WithValue(context.Background(), key{}, "value"), time.Time{})
	return d
}

func TestADeadlineEndsItsDescendantsAtOnceWithItsFirstError(t *testing.T) {
	d := newDeadline()
	child, cancel := context.WithCancel(context.WithValue(d, "other", 1)) //nolint:revive,staticcheck // Any key will do.
	defer cancel()
	assert.NoError(t, child.Err())
	assert.Equal(t, context.DeadlineExceeded, d.End(context.DeadlineExceeded, nil))
	assert.Equal(t, context.DeadlineExceeded, d.End(context.Canceled, nil))
	assert.Equal(t, []any{context.DeadlineExceeded, "value"}, []any{child.Err(), child.Value(key{})})
}

func TestADeadlineThatNobodyWaitedForHasStillEnded(t *testing.T) {
	errCause := errors.New("cause")
	for _, c := range []struct{ err, cause, want error }{
		{context.Canceled, nil, context.Canceled},
		{context.Canceled, errCause, errCause},
		{context.DeadlineExceeded, nil, context.DeadlineExceeded},
	} {
		d := newDeadline()
		_ = d.End(c.err, c.cause)
		assert.Equal(t, c.want, context.Cause(d))
		<-d.Done()
		assert.Equal(t, []error{c.err, c.want}, []error{d.Err(), context.Cause(d)})
	}
}

func TestArithmeticStopsAtNever(t *testing.T) {
	assert.Equal(t, []time.Duration{3, Never, 15, Never}, []time.Duration{Add(1, 2), Add(1, Never), Scale(10, 1.5), Scale(Never, 2)})
}
