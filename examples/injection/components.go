package main

import (
	"context"
	"database/sql"
	"io"
	"net/http"
)

// A component does one job. None of them knows where it runs.
type component interface {
	Run(context.Context) (string, error)
}

// Greeter depends on nothing that blocks.
type Greeter struct{ greetings map[string]string }

func (g *Greeter) Run(context.Context) (string, error) { return g.greetings["en"], nil }

// Rates calls another service.
type Rates struct {
	client *http.Client
	url    string
}

func (r *Rates) Run(ctx context.Context) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url, nil)
	if err != nil {
		return "", err
	}
	response, err := r.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

// Orders reaches the database only through an interface.
type Orders struct {
	store interface{ save(context.Context) error }
}

func (o *Orders) Run(ctx context.Context) (string, error) { return "saved", o.store.save(ctx) }

type sqlStore struct{ db *sql.DB }

func (s sqlStore) save(ctx context.Context) error {
	_, err := s.db.ExecContext(ctx, "INSERT INTO orders DEFAULT VALUES")
	return err
}
