package main

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler/config"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func Example() {
	if err := run(context.Background(), time.Minute); err != nil {
		fmt.Println(err)
	}
	// Output:
	// *main.Orders: runs on the scheduler for database/sql.DB, found at Orders.store.db
	// *main.Rates: runs on the scheduler for net/http.Client, found at Rates.client
	// *main.Greeter: no mapped dependency: runs on the fallback
	// the database is locked, with 20 orders to save
	// meanwhile: 1 EUR = 0.85 GBP
	// meanwhile: hello
	// the database is unlocked, and has saved 20 orders
}

func TestTheDatabaseOnTheEventLoopHoldsUpEverything(t *testing.T) {
	t.Setenv("MYCONF_THREADS_ROUTES_0_TYPE", "database/sql.DB")
	t.Setenv("MYCONF_THREADS_ROUTES_0_POOL", "event-loop")
	assert.ErrorIs(t, run(t.Context(), 50*time.Millisecond), flux.ErrTimeout)
}

func TestATypeOfPackageMainCanBeNamed(t *testing.T) {
	t.Setenv("MYCONF_THREADS_ROUTES_0_TYPE", "main.sqlStore")
	t.Setenv("MYCONF_THREADS_ROUTES_0_POOL", "database")
	router, err := config.Defaults(defaults, "application.yml").LoadRouter("myconf.threads")
	require.NoError(t, err)
	choice, err := router.Explain(&Orders{store: sqlStore{}})
	require.NoError(t, err)
	assert.Equal(t, "Orders.store", choice.Path)
}
