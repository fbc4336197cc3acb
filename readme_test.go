package sluice_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/virtualtime"
)

func prices(client *http.Client, urls []string) flux.Flux[int] {
	price := func(url string) flux.Flux[int] {
		return flux.Go(func(ctx context.Context) (int, error) { return getPrice(ctx, client, url) }).Transform(
			operators.Timeout[int](time.Second),
			operators.RetryWhen[int](operators.Backoff(2, time.Minute)),
		)
	}
	return flux.Pipe(flux.FromSlice(urls), operators.FlatMapSequential(price, operators.Concurrency(8)))
}

func getPrice(ctx context.Context, client *http.Client, url string) (price int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, err
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&price)
	return price, err
}

type inMemory http.HandlerFunc

func (serve inMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	if serve(w, r); r.Context().Err() != nil {
		return nil, r.Context().Err()
	}
	return w.Result(), nil
}

func TestPricesGiveUpOnAServerThatHangs(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		client := &http.Client{Transport: inMemory(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/pear" {
				<-r.Context().Done()
			}
			fmt.Fprint(w, 10)
		})}

		got, err := prices(client, []string{"http://shop/apple", "http://shop/pear"}).Collect(ctx)

		assert.Equal(t, []int{10}, got)
		assert.ErrorIs(t, err, flux.ErrRetriesExhausted)
		assert.Greater(t, vt.Elapsed(), 2*time.Minute)
	})
}

func TestTheLastEditSurvivesAnOutage(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		var indexed []Edit
		props := handler.DefaultProperties()
		props.DebounceTime = 5 * time.Second
		h, err := handler.New(ctx, handler.Config[Edit]{
			PartitionKey: func(e Edit) string { return e.Profile },
			Properties:   props,
			Handle: func(_ context.Context, e Edit) error {
				if vt.Elapsed() < time.Hour {
					return errors.New("the index is down")
				}
				indexed = append(indexed, e)
				return nil
			},
		})
		require.NoError(t, err)

		require.NoError(t, h.Emit(ctx, Edit{"profile-1", "skills"}))
		require.NoError(t, h.Emit(ctx, Edit{"profile-1", "location"}))
		vt.Advance(2 * time.Hour)

		assert.Equal(t, []Edit{{"profile-1", "location"}}, indexed)
		require.NoError(t, h.Shutdown(ctx))
	})
}
