package main

import (
	"context"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestSettledReadingsAreStoredInBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out, warnings strings.Builder
		require.NoError(t, run(t.Context(), &out, &warnings))
		assert.Equal(t, `stored [attic 18.4°C cellar 11.0°C]
stored [attic 19.1°C]
stored [cellar 10.5°C]
`, out.String())
		assert.Equal(t, `skipped "attic=1#.?": strconv.ParseFloat: parsing "1#.?": invalid syntax`+"\n", warnings.String())
	})
}

func TestEndOfContextStopsBothChannels(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 400*time.Millisecond)
		defer cancel()
		var out strings.Builder
		require.ErrorIs(t, run(ctx, &out, io.Discard), context.DeadlineExceeded)
		assert.Equal(t, "stored [attic 18.4°C cellar 11.0°C]\n", out.String())
		time.Sleep(time.Second) // The bubble fails if a goroutine is still there after this.
	})
}
