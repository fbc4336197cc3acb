package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/virtualtime"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errDown = errors.New("down")

func TestDemos(t *testing.T) {
	want := map[string]string{
		"pagination":  "[ada bob cy]",
		"token":       "[token-1 token-1 token-1 token-2]",
		"hedge":       "asking stuck\nasking healthy\nanswer from healthy",
		"polling":     "queued\nstarting\nstarting\nready",
		"bulk":        `["one" "two"]` + "\n" + `["three"]` + "\n" + `["far too long for a batch"]` + "\n" + `["four" "five"]`,
		"rate limit":  "call 1 at 0s\ncall 2 at 0s\ncall 3 at 100ms\ncall 4 at 100ms\ncall 5 at 200ms",
		"transaction": "ada -5\nrollback\nthe account is frozen\nada -5\nbob 5\ncommit",
		"events": `published 1 to 5
0s per write: "data: 1\n\ndata: 2\n\ndata: 3\n\ndata: 4\n\ndata: 5\n\n"
200ms per write: "data: 1\n\ndata: 4\n\ndata: 5\n\n"`,
	}
	for _, demo := range demos {
		t.Run(demo.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var out transcript
				require.NoError(t, demo.run(t.Context(), &out))
				assert.Equal(t, want[demo.name]+"\n", out.text.String())
			})
		})
	}
}

// A transcript is safe from several goroutines, as standard output is.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(data)
}

func TestListAllFetchesOnlyThePagesThatAreNeeded(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, _ *virtualtime.Scheduler) {
		fetched := 0
		endless := listAll(func(context.Context, string) (page, error) {
			fetched++
			return page{[]string{"a", "b"}, "more"}, nil
		})
		items, err := endless.Transform(operators.Take[string](32_000)).Collect(ctx)
		require.NoError(t, err)
		assert.Len(t, items, 32_000)
		assert.Equal(t, 16_000, fetched)
	})
}

func TestCachedTokenTriesAgainAfterAFailure(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, _ *virtualtime.Scheduler) {
		results := []error{errDown, nil}
		token := cachedToken(func(context.Context) (_ string, err error) {
			err, results = results[0], results[1:]
			return "token", err
		}, time.Hour)
		for _, want := range []error{errDown, nil, nil} {
			_, err := token.BlockFirst(ctx)
			assert.Equal(t, want, err)
		}
	})
}

func TestHedgedOutlastsAFailure(t *testing.T) {
	virtualtime.Run(t, func(context.Context, *virtualtime.Scheduler) {
		down := func(context.Context) (string, error) { return "", errDown }
		up := func(context.Context) (string, error) { return "up", nil }
		virtualtime.Verify(t, hedged(time.Second, down, up)).ExpectNext("up").ExpectComplete()
		virtualtime.Verify(t, hedged(time.Second, down, down)).ExpectError(errDown)
	})
}

func TestWhenReadyGivesUp(t *testing.T) {
	virtualtime.Run(t, func(context.Context, *virtualtime.Scheduler) {
		never := func(context.Context) (string, error) { return "starting", nil }
		virtualtime.Verify(t, whenReady(never, time.Minute)).ExpectError(flux.ErrTimeout)
	})
}

func TestWriteInBulkRetriesAndDoesNotWaitForAFullBatch(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, _ *virtualtime.Scheduler) {
		writes := 0
		err := writeInBulk(ctx, flux.Concat(flux.Just("a"), flux.Never[string]()), 10, func(context.Context, []string) error {
			writes++
			return errDown
		})
		assert.ErrorIs(t, err, errDown)
		assert.Equal(t, 4, writes)
	})
}

func TestInTransactionCommitsUnderBlockFirst(t *testing.T) {
	var out strings.Builder
	begin := func(context.Context) (ledger, error) { return ledger{&out}, nil }
	_, err := inTransaction(begin, func(ledger) flux.Flux[int] { return flux.Just(1, 2) }).BlockFirst(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "commit\n", out.String())
}

func TestServeEventsOverHTTP(t *testing.T) {
	news := sink.NewBroadcast[string](1, 1)
	server := httptest.NewServer(serveEvents(news.Flux()))
	defer server.Close()
	response, err := server.Client().Get(server.URL)
	require.NoError(t, err)
	defer response.Body.Close()
	require.NoError(t, news.TryEmit("two\n\nlines"))
	news.Complete()

	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Equal(t, http.StatusOK, response.StatusCode)
	assert.Equal(t, "text/event-stream", response.Header.Get("Content-Type"))
	assert.Equal(t, `data: "two\n\nlines"`+"\n\n", string(body))
}
