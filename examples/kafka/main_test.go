package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestRun(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(os.Getenv("SLUICE_KAFKA_BROKERS"), &out))
	assert.Regexp(t, `^two consumers share 4 partitions
stopped the first: \d+ edits read, [1-9]\d* handled, \d+ superseded
stopped the second: \d+ edits read, [1-9]\d* handled, \d+ superseded
\d+ edits were produced, and the last edit of all 200 documents was handled
$`, out.String())
}

func TestBadAddress(t *testing.T) {
	assert.ErrorContains(t, run("127.0.0.1:port", &strings.Builder{}), "port")
}
