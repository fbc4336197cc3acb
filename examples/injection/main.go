// Injection shows that a stalled database delays neither HTTP calls nor work that
// needs no I/O, which runs on a one-worker pool named event-loop. The components do not
// choose their pools. A router does, from their fields and the routes in application.yml.
// Files that are given as arguments override that file, and so does the environment.
//
//	go run ./examples/injection
//
// To see what it prevents, send the database's work to the event loop:
//
//	MYCONF_THREADS_ROUTES_0_TYPE=database/sql.DB MYCONF_THREADS_ROUTES_0_POOL=event-loop go run ./examples/injection
package main

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler/config"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler/inject"
)

//go:embed application.yml
var defaults embed.FS

func main() {
	if err := run(context.Background(), 3*time.Second, os.Args[1:]...); err != nil {
		log.Fatal(err)
	}
}

// run fails if a component that needs no database has not answered within patience.
func run(ctx context.Context, patience time.Duration, paths ...string) error {
	router, err := config.Defaults(defaults, "application.yml").LoadRouter("myconf.threads", paths...)
	if err != nil {
		return err
	}

	const backlog = 20
	database := &lockedDatabase{waiting: make(chan struct{}, backlog), unlocked: make(chan struct{})}
	db := sql.OpenDB(database)
	defer db.Close()
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "1 EUR = 0.85 GBP")
	}))
	defer service.Close()

	calls, err := wire(router,
		&Orders{store: sqlStore{db}},
		&Rates{client: service.Client(), url: service.URL},
		&Greeter{greetings: map[string]string{"en": "hello"}},
	)
	if err != nil {
		return err
	}
	save, others := calls[0], calls[1:]

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	saved, wait := flux.Pipe2(flux.Range(0, backlog),
		operators.FlatMap(func(int) flux.Flux[string] { return save }),
		operators.Count[string](),
	).Chan(ctx)
	<-database.waiting
	fmt.Printf("the database is locked, with %d orders to save\n", backlog)

	for _, call := range others {
		answer, err := call.Transform(operators.Timeout[string](patience)).BlockFirst(ctx)
		if err != nil {
			return fmt.Errorf("held up by the database: %w", err)
		}
		fmt.Println("meanwhile:", answer)
	}

	close(database.unlocked)
	fmt.Printf("the database is unlocked, and has saved %d orders\n", <-saved)
	return wait()
}

// wire returns, for each component, a Flux that runs it where the router says.
func wire(router *inject.Router, components ...component) ([]flux.Flux[string], error) {
	var calls []flux.Flux[string]
	for _, c := range components {
		choice, err := router.Explain(c)
		if err != nil {
			return nil, err
		}
		fmt.Printf("%T: %v\n", c, choice)
		calls = append(calls, flux.FromFuncOn(choice.Scheduler, c.Run))
	}
	return calls, nil
}
