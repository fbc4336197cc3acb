// Command fetch copies a paginated HTTP API to a file. It reads the pages in a loop,
// fetches their items side by side under a timeout and retries, and keeps the file only
// if every item arrived. The API is a server of its own, which is slow, fails and hangs.
//
//	go run ./examples/fetch [file]
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"path/filepath"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
)

const (
	callTimeout = 300 * time.Millisecond
	retries     = 3
	atOnce      = 8
)

func main() {
	path := filepath.Join(os.TempDir(), "sluice-items.jsonl")
	if len(os.Args) > 1 {
		path = os.Args[1]
	}
	if err := run(path); err != nil {
		log.Fatal(err)
	}
}

func run(path string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	api := newUnreliableAPI()
	server := httptest.NewServer(api)
	defer server.Close()

	count, err := client{server.Client(), server.URL}.copyTo(path).BlockLast(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("wrote %d items to %s, despite %s\n", count, path, api.trouble())
	return nil
}

type client struct {
	http *http.Client
	base string
}

// copyTo writes every item to path, and emits how many there were.
func (c client) copyTo(path string) flux.Flux[int] {
	return flux.Transaction(
		func(context.Context) (*os.File, error) { return os.CreateTemp(filepath.Dir(path), "items-*") },
		func(file *os.File) flux.Flux[int] {
			lines := json.NewEncoder(file)
			return flux.Pipe3(c.ids(),
				operators.FlatMapSequential(c.item, operators.Concurrency(atOnce)),
				operators.TryMap(func(it item) (item, error) { return it, lines.Encode(it) }),
				operators.Count[item](),
			)
		},
		func(_ context.Context, file *os.File, cause error) error {
			if err := file.Close(); cause != nil || err != nil {
				return errors.Join(err, os.Remove(file.Name()))
			}
			return os.Rename(file.Name(), path) //nolint:gosec // Whoever runs the program chooses the path.
		},
	)
}

// ids reads one page after another. emit waits while the items are being fetched.
func (c client) ids() flux.Flux[int] {
	return flux.Generate(func(ctx context.Context, emit func(int) error) error {
		for next := "/pages/0"; next != ""; {
			p, err := get[page](c, next).BlockLast(ctx)
			if err != nil {
				return err
			}
			for _, id := range p.IDs {
				if err := emit(id); err != nil {
					return err
				}
			}
			next = p.Next
		}
		return nil
	})
}

func (c client) item(id int) flux.Flux[item] { return get[item](c, fmt.Sprint("/items/", id)) }

// get makes one call and reads its body. It does both again if either fails or they take too long.
func get[T any](c client, path string) flux.Flux[T] {
	return flux.Pipe3(c.request(path),
		operators.TryMap(decode[T]),
		operators.Timeout[T](callTimeout),
		operators.RetryWhen[T](operators.Backoff(retries, 20*time.Millisecond)),
	)
}

// request emits a response whose body is still to be read.
func (c client) request(path string) flux.Flux[*http.Response] {
	return flux.Go(func(ctx context.Context) (*http.Response, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.base+path, nil)
		if err != nil {
			return nil, err
		}
		return c.http.Do(request)
	})
}

func decode[T any](response *http.Response) (decoded T, err error) {
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return decoded, fmt.Errorf("GET %s: %s", response.Request.URL.Path, response.Status)
	}
	err = json.NewDecoder(response.Body).Decode(&decoded)
	return decoded, err
}
