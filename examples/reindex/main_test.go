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

func TestTheIndexEndsUpRight(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, _ *virtualtime.Scheduler) {
		var out strings.Builder
		require.NoError(t, run(ctx, &out))
		assert.Contains(t, out.String(), "keeps 1 to try again later, and 0 until it is enabled")
		assert.Regexp(t, `IS BACK\n.* ada +indexed version 4\n.* pauses`, out.String())
		assert.Contains(t, out.String(), "keeps 0 to try again later, and 2 until it is enabled")
		assert.Contains(t, out.String(), "10 edits became 6 re-indexes")
		assert.Contains(t, out.String(), "The index has the latest version of all 3 profiles.")
	})
}

func TestAStaleIndexIsAnError(t *testing.T) {
	assert.ErrorContains(t, (&index{versions: map[string]int{"ada": 1}}).check(map[string]int{"ada": 2}), "stale")
}
