package clock

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

func TestADeadlineKeepsItsFirstErrorAndAnEarlierDeadlineOfItsParent(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		parent, _, releaseParent := WithDeadline(ctx, time.Second)
		defer releaseParent()
		child, d, release := WithDeadline(parent, time.Minute)
		defer release()
		at, _ := child.Deadline()
		assert.Equal(t, scheduler.Now(ctx).Add(time.Second), at)
		d.End(context.Canceled)
		vt.Advance(time.Hour)
		assert.Equal(t, []error{context.DeadlineExceeded, context.Canceled}, []error{parent.Err(), child.Err()})
	})
}
