// Bulk re-indexes documents through a search server's bulk endpoint, which rejects some
// of the items in a request. Only those are sent again, and the index ends up right.
//
//	go run ./examples/bulk
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"time"

	"github.com/sluice/sluice/handler"
)

type document struct {
	ID      string `json:"id"`
	Version int    `json:"version"`
}

func main() {
	search := newServer()
	web := httptest.NewServer(search) // It listens on the loopback address.
	err := run(context.Background(), client{web.Client(), web.URL}, search, os.Stdout)
	if web.Close(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, c client, search *server, out io.Writer) error {
	props := handler.DefaultProperties()
	props.Backoff = 50 * time.Millisecond
	h, err := handler.New(ctx, handler.Config[document]{
		PartitionKey: func(d document) string { return d.ID },
		HandleBatch:  c.index,
		Properties:   props,
		Logger:       slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return err
	}
	truth := map[string]int{}
	for n := 0; n < 6000 && err == nil; n++ {
		id := fmt.Sprint("document-", n%2000)
		truth[id]++
		err = h.Emit(ctx, document{id, truth[id]})
	}
	if err := errors.Join(err, h.Shutdown(ctx)); err != nil {
		return err
	}
	fmt.Fprintf(out, "%d edits of %d documents: %s.\n", h.Stats().Accepted, len(truth), search.summary())
	if !search.has(truth) {
		return errors.New("the index is stale")
	}
	fmt.Fprintln(out, "The index has the latest version of every document.")
	return nil
}

type client struct {
	http *http.Client
	url  string
}

// index is the HandleBatch function.
func (c client) index(ctx context.Context, documents []document) error {
	statuses, err := c.post(ctx, documents)
	if err != nil {
		return err // Every document is tried again.
	}
	errs := make(handler.BatchError, len(statuses))
	for i, status := range statuses {
		if status != http.StatusOK {
			errs[i] = fmt.Errorf("rejected with status %d", status)
		}
	}
	return errs
}

// post returns a status for each document.
func (c client) post(ctx context.Context, documents []document) (statuses []int, err error) {
	body, err := json.Marshal(documents)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url+"/bulk", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the bulk request failed: %s", response.Status)
	}
	err = json.NewDecoder(response.Body).Decode(&statuses)
	return statuses, err
}
