package virtualtime_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/virtualtime"
)

// refresh is the production code. It calls two services side by side, and gives them five
// seconds in all.
func refresh(ctx context.Context, client *http.Client, user string) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	calls, ctx := errgroup.WithContext(ctx)
	for _, service := range []string{"profile", "orders"} {
		calls.Go(func() error {
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://api.test/"+service+"/"+user, nil)
			if err != nil {
				return err
			}
			response, err := client.Do(request)
			if err != nil {
				return err
			}
			return response.Body.Close()
		})
	}
	return calls.Wait()
}

// A pipeListener accepts connections that are in memory, as a bubble cannot wait on a socket.
type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (l pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l pipeListener) Close() error {
	close(l.closed)
	return nil
}

func (l pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "pipe"} }

// serveInMemory returns a server of api, and a client whose every request goes to it.
func serveInMemory(api http.HandlerFunc) (*http.Server, *http.Client) {
	listener := pipeListener{make(chan net.Conn), make(chan struct{})}
	server := &http.Server{Handler: api}
	go func() { _ = server.Serve(listener) }()
	return server, &http.Client{Transport: &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			near, far := net.Pipe()
			listener.conns <- far
			return near, nil
		},
	}}
}

// slowAPI answers after a delay that depends on the path. Bob's orders hang the first time.
func slowAPI() http.HandlerFunc {
	var hangs sync.Once
	return func(_ http.ResponseWriter, r *http.Request) {
		delay := time.Second
		switch r.URL.Path {
		case "/orders/ann":
			delay = 3 * time.Second
		case "/orders/bob":
			hangs.Do(func() { delay = time.Hour })
		}
		select {
		case <-time.After(delay):
		case <-r.Context().Done():
		}
	}
}

// refreshLog returns what a handler does for three users, with the time of each step.
func refreshLog(t *testing.T) (log []string) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		server, client := serveInMemory(slowAPI())
		defer server.Close()
		var mu sync.Mutex
		note := func(words ...any) {
			mu.Lock()
			defer mu.Unlock()
			log = append(log, fmt.Sprint(vt.Elapsed().Truncate(time.Millisecond), " ", words))
		}
		h, err := handler.New(ctx, handler.Config[string]{
			PartitionKey: func(user string) string { return user },
			Handle: func(ctx context.Context, user string) error {
				note(user, "starts")
				err := refresh(ctx, client, user)
				if errors.Is(err, context.DeadlineExceeded) {
					note(user, "times out")
				}
				return err
			},
			OnOutcome: func(_ context.Context, r handler.Result[string]) { note(r.Event, r.Outcome) },
			Logger:    slog.New(slog.DiscardHandler),
		})
		require.NoError(t, err)

		for _, user := range []string{"ann", "bob", "cy"} {
			require.NoError(t, h.Emit(ctx, user))
		}
		time.Sleep(time.Minute)
		require.NoError(t, h.Shutdown(ctx))
	})
	return log
}

// SLUICE_RUNS sets how many times this is run for each number of cores.
func TestAHandlerThatCallsHTTPHasOneLog(t *testing.T) {
	want := []string{
		"2s [ann starts]", "2s [bob starts]", "2s [cy starts]", // after the quiet period
		"3s [cy handled]",
		"5s [ann handled]",
		"7s [bob times out]",
		"8.34s [bob starts]", // after a backoff of one second, with seeded jitter
		"9.34s [bob handled]",
	}
	runs, err := strconv.Atoi(cmp.Or(os.Getenv("SLUICE_RUNS"), "100"))
	require.NoError(t, err, "SLUICE_RUNS")
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, cores := range []int{1, 8} {
		runtime.GOMAXPROCS(cores)
		for range runs {
			require.Equal(t, want, refreshLog(t))
		}
	}
}
