package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/flux"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestEveryItemIsCopiedFromTheLoopbackServer(t *testing.T) {
	path := filepath.Join(t.TempDir(), "items.jsonl")
	require.NoError(t, run(path))
	written, err := os.ReadFile(path)
	require.NoError(t, err)
	lines := strings.Split(strings.TrimSpace(string(written)), "\n")
	require.Len(t, lines, pages*pageSize)
	assert.JSONEq(t, `{"ID": 49, "Name": "item 49"}`, lines[49])
}

// inProcess calls a handler with no socket, so that a test can run in a bubble. A
// request that is cancelled takes a second to return.
type inProcess struct {
	http.Handler
	running atomic.Int32
}

func (p *inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	p.running.Add(1)
	defer p.running.Add(-1)
	response := httptest.NewRecorder()
	if p.ServeHTTP(response, r); r.Context().Err() != nil {
		time.Sleep(time.Second)
		return nil, r.Context().Err()
	}
	return response.Result(), nil
}

func TestNoRequestIsRunningWhenTheTerminalReturns(t *testing.T) {
	for name, test := range map[string]struct {
		hungPath string
		deadline time.Duration
		want     error
	}{
		"it completes":          {"", time.Hour, nil},
		"its deadline passes":   {"", 100 * time.Millisecond, context.DeadlineExceeded},
		"one item always hangs": {"/items/17", time.Hour, flux.ErrRetriesExhausted},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			// A bubble fails if a goroutine is still waiting when its function returns.
			synctest.Test(t, func(t *testing.T) {
				api := newUnreliableAPI()
				transport := &inProcess{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if r.URL.Path == test.hungPath {
						<-r.Context().Done()
					}
					api.ServeHTTP(w, r)
				})}
				ctx, cancel := context.WithTimeout(t.Context(), test.deadline)
				defer cancel()

				_, err := client{&http.Client{Transport: transport}, "http://api"}.copyTo(filepath.Join(dir, "items")).BlockLast(ctx)
				require.ErrorIs(t, err, test.want)
				assert.Zero(t, transport.running.Load())
			})
			files, err := os.ReadDir(dir)
			require.NoError(t, err)
			assert.Equal(t, test.want == nil, len(files) == 1, "only a whole copy is kept")
		})
	}
}
