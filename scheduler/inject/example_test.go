package inject_test

import (
	"database/sql"
	"fmt"
	"log"
	"net/http"

	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/scheduler/inject"
)

func Example() {
	type Repository struct{ db *sql.DB }
	type Orders struct{ repository *Repository }
	orders := &Orders{&Repository{db: new(sql.DB)}}

	eventLoop := scheduler.NewBounded(1)
	dbPool, httpPool := scheduler.NewBounded(10), scheduler.NewBounded(50)
	router := inject.NewRouter(eventLoop,
		inject.On[*sql.DB](dbPool),
		inject.On[*http.Client](httpPool),
	)
	chosen, err := router.For(orders)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(chosen == dbPool)
	// Output: true
}

func ExampleRouter_Explain() {
	type Mailer struct {
		Client *http.Client
		Render func(string) string
	}
	router := inject.NewRouter(scheduler.NewBounded(1), inject.On[*http.Client](scheduler.NewBounded(50)))

	choice, err := router.Explain(&Mailer{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(choice)
	// Output:
	// runs on the scheduler for net/http.Client, found at Mailer.Client
	//   cannot see into Mailer.Render (a func)
}
