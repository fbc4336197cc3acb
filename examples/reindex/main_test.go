package main

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/virtualtime"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestEachBurstBecomesOneReindex(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, _ *virtualtime.Scheduler) {
		var out strings.Builder
		require.NoError(t, run(ctx, &out))
		assert.Contains(t, out.String(), ` 0.70s  profile-2  re-indexing...
 0.75s  profile-1  re-indexing...
 0.80s  profile-3  re-indexing...
 1.00s  profile-2  FAILED: the index is busy; it will be retried
 1.05s  profile-1  re-indexed, on attempt 1
`)
		assert.Contains(t, out.String(), "profile-2  re-indexed, on attempt 2\n")
		assert.Contains(t, out.String(), ` 2.35s  profile-4  re-indexing...
 2.65s  profile-4  re-indexed, on attempt 1

9 edits became 4 re-indexes: 5 superseded, 1 retried, 0 lost.
`)
	})
}
