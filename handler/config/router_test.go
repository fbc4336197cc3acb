package config_test

import (
	"context"
	"database/sql"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/handler/config"
	"github.com/sluice/sluice/scheduler/inject"
)

type (
	plain  struct{}
	stores struct{ _ *sql.DB }
	calls  struct{ _ *http.Client }
	both   struct {
		_ calls
		_ stores
	}
)

// size is how a scheduler treats 100 tasks that block.
type size struct{ running, refused int }

func sizeFor(t *testing.T, router *inject.Router, component any) (got size) {
	t.Helper()
	s, err := router.For(component)
	require.NoError(t, err)
	synctest.Test(t, func(t *testing.T) {
		var running atomic.Int64
		for range 100 {
			if s.Schedule(t.Context(), func(ctx context.Context) { running.Add(1); <-ctx.Done() }) != nil {
				got.refused++
			}
		}
		synctest.Wait()
		got.running = int(running.Load())
	})
	return got
}

func loadRouter(t *testing.T, paths ...string) *inject.Router {
	t.Helper()
	router, err := config.LoadRouter("myconf.threads", paths...)
	require.NoError(t, err)
	return router
}

func TestRouterFromAFile(t *testing.T) {
	for _, path := range []string{"testdata/application.yml", "testdata/application.properties"} {
		router := loadRouter(t, path)
		assert.Equal(t, size{running: 1}, sizeFor(t, router, &plain{}))
		assert.Equal(t, size{running: 50}, sizeFor(t, router, &calls{}))
		assert.Equal(t, size{running: 2, refused: 97}, sizeFor(t, router, &stores{}))
		assert.Equal(t, size{running: 2, refused: 97}, sizeFor(t, router, &both{}), "the first route wins")
	}
}

func TestTheEnvironmentResizesPools(t *testing.T) {
	setenv(t, "MYCONF_THREADS_POOLS_EVENTLOOP_WORKERS=3 MYCONF_THREADS_POOLS_DATABASE_QUEUE_CAP=8")
	router := loadRouter(t, "testdata/application.yml")
	assert.Equal(t, size{running: 3}, sizeFor(t, router, &plain{}))
	assert.Equal(t, size{running: 2, refused: 90}, sizeFor(t, router, &stores{}))
}

func TestLaterRoutesReplaceAllEarlierOnes(t *testing.T) {
	setenv(t, "MYCONF_THREADS_ROUTES_0_TYPE=*database/sql.DB MYCONF_THREADS_ROUTES_0_POOL=http")
	router := loadRouter(t, "testdata/application.yml")
	assert.Equal(t, size{running: 50}, sizeFor(t, router, &stores{}))
	assert.Equal(t, size{running: 1}, sizeFor(t, router, &calls{}))
}

func TestRoutesGoByPositionAndTheFallbackIsOneWorker(t *testing.T) {
	router := loadRouter(t, yml(t, `
myconf.threads:
  pools: {a.workers: 4, b.workers: 5}
  routes[10]: {type: database/sql.DB, pool: a}
  routes[9]: {type: net/http.Client, pool: b}
`))
	assert.Equal(t, size{running: 5}, sizeFor(t, router, &both{}))
	assert.Equal(t, size{running: 1}, sizeFor(t, router, &plain{}))
}

func TestBadRouters(t *testing.T) {
	for text, want := range map[string]string{
		"fallback: loop":                   `fallback: "loop" is not one of the pools [database eventloop http]`,
		"pools.http.workers: 0":            "pools.http.workers: must be at least 1, got 0",
		"pools.http.queue-cap: -1":         "pools.http.queue-cap: must be at least 0, got -1",
		"pools.new.queue-cap: 1":           `pools.new.queue-cap: "workers" is missing`,
		"pools.http: 3":                    "pools.http: unknown key",
		"routes: {type: a.B}":              "routes.type: unknown key",
		"routes: [{type: a.B}]":            `routes[0].type: "pool" is missing`,
		"routes: [{pool: http}]":           `routes[0].pool: "type" is missing`,
		"routes: [{type: a.B, pool: x}]":   `routes[0].pool: "x" is not one of the pools`,
		"routes: [{type: DB, pool: http}]": `routes[0].type: inject: "DB" is not an import path and a type name`,
	} {
		path := yml(t, "myconf.threads."+text)
		_, err := config.LoadRouter("myconf.threads", "testdata/application.yml", path)
		assert.ErrorContains(t, err, path+":1: myconf.threads."+want)
	}
	_, err := config.LoadRouter("myconf.thread", "testdata/application.yml")
	assert.ErrorContains(t, err, "have any myconf.thread.routes")
}
