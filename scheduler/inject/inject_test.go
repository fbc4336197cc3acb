package inject_test

import (
	"bufio"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/scheduler/inject"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// pool is a scheduler that can be told from others by its name.
type pool string

func (pool) Schedule(context.Context, func(context.Context)) error { return scheduler.ErrRejected }

const loop, database, web pool = "loop", "database", "web"

func newRouter() *inject.Router {
	return inject.NewRouter(loop, inject.On[*sql.DB](database), inject.On[*http.Client](web))
}

func explain(t *testing.T, r *inject.Router, component any) inject.Choice {
	t.Helper()
	choice, err := r.Explain(component)
	require.NoError(t, err)
	return choice
}

func named(t *testing.T, name string, s scheduler.Scheduler) inject.Route {
	t.Helper()
	route, err := inject.OnName(name, s)
	require.NoError(t, err)
	return route
}

type holder[T any] struct{ field T }

func holding[T any](v T) *holder[T] { return &holder[T]{v} }

func TestTheFourFunctions(t *testing.T) {
	type (
		inMemoryCache struct{ entries map[string]string }
		entityManager struct{ connection *sql.DB }
	)
	byName := inject.NewRouter(loop, named(t, "net/http.Client", web), named(t, "*database/sql.DB", database))
	for _, router := range []*inject.Router{newRouter(), byName} {
		for function, want := range map[any]pool{
			&struct{}{}: loop,
			holding(&inMemoryCache{map[string]string{}}): loop,
			holding(&http.Client{}):                      web,
			holding(&entityManager{&sql.DB{}}):           database,
		} {
			got, err := router.For(function)
			require.NoError(t, err)
			assert.Equal(t, want, got, "%T", function)
		}
	}
}

func TestWhereDependenciesAreFound(t *testing.T) {
	type guarded struct {
		sync.Mutex
		store any
	}
	for name, c := range map[string]struct {
		component any
		path      string
	}{
		"itself":           {&sql.DB{}, "DB"},
		"embedded":         {&struct{ *sql.DB }{}, "struct.DB"},
		"by value":         {&struct{ X sql.DB }{}, "struct.X"},
		"blank":            {&struct{ _ *sql.DB }{}, "struct._"},
		"nil pointers":     {&struct{ X **holder[*sql.DB] }{}, "struct.X.field"},
		"interface":        {&struct{ x any }{holder[any]{&sql.DB{}}}, "struct.x.field"},
		"typed nil":        {&struct{ x any }{(*sql.DB)(nil)}, "struct.x"},
		"second instance":  {&struct{ a, b *holder[any] }{holding[any](1), holding[any](&sql.DB{})}, "struct.b.field"},
		"nil, then set":    {&struct{ a, b *holder[any] }{nil, holding[any](&sql.DB{})}, "struct.b.field"},
		"slice":            {&struct{ X []*sql.DB }{}, "struct.X[]"},
		"array":            {&struct{ X [2]*sql.DB }{}, "struct.X[]"},
		"channel":          {&struct{ X chan *sql.DB }{}, "struct.X[]"},
		"map":              {&struct{ X map[int]holder[*sql.DB] }{}, "struct.X[].field"},
		"map key":          {&struct{ X map[*sql.DB]bool }{}, "struct.X[key]"},
		"atomic pointer":   {&struct{ X atomic.Pointer[sql.DB] }{}, "struct.X._[]"},
		"library's field":  {&struct{ X *sql.Tx }{&sql.Tx{}}, "struct.X.db"},
		"own, with a lock": {&guarded{store: &sql.DB{}}, "guarded.store"},
	} {
		choice := explain(t, newRouter(), c.component)
		assert.Equal(t, database, choice.Scheduler, name)
		assert.Equal(t, c.path, choice.Path, name)
	}
}

func TestTheFirstRouteWinsHoweverDeep(t *testing.T) {
	type component struct {
		Client *http.Client
		Deep   holder[holder[*sql.DB]]
	}
	assert.Equal(t, database, explain(t, newRouter(), &component{}).Scheduler)
	reversed := inject.NewRouter(loop, inject.On[http.Client](web), inject.On[sql.DB](database))
	assert.Equal(t, web, explain(t, reversed, &component{}).Scheduler)
}

func TestInterfaceRoutes(t *testing.T) {
	byType := inject.NewRouter(loop, inject.On[net.Conn](web))
	byName := inject.NewRouter(loop, named(t, "net.Conn", web))
	assert.Equal(t, web, explain(t, byType, &holder[net.Conn]{}).Scheduler)
	assert.Equal(t, web, explain(t, byName, &holder[net.Conn]{}).Scheduler)
	assert.Equal(t, web, explain(t, byType, holding(bufio.NewWriter(&net.TCPConn{}))).Scheduler)
	assert.Equal(t, loop, explain(t, byType, &holder[io.Writer]{}).Scheduler)
}

func TestNames(t *testing.T) {
	generic := inject.NewRouter(loop, named(t, "sync/atomic.Pointer", web))
	assert.Equal(t, web, explain(t, generic, &holder[atomic.Pointer[net.IP]]{}).Scheduler)
	named(t, "gopkg.in/yaml.v3.Node", web)
	for _, name := range []string{"", "DB", ".DB", "database/sql", "example.com/db", "database/sql.", "[]a.B", "a.B, c.D"} {
		_, err := inject.OnName(name, web)
		assert.ErrorContains(t, err, "is not an import path and a type name", name)
	}
	for _, name := range []string{"sql.DB", "database/sql.Db"} {
		_, err := inject.NewRouter(loop, named(t, name, web)).For(&struct{ X *sql.DB }{})
		assert.ErrorContains(t, err, `misses struct.X, whose import path and name are "database/sql.DB"`)
	}
}

func TestUnseenFields(t *testing.T) {
	type component struct {
		callback func()
		missing  io.Reader
		plugins  []any
		ctx      context.Context
		logger   *slog.Logger
		server   *http.Server
		client   *http.Client
	}
	type key struct{}
	db := &sql.DB{}
	choice := explain(t, newRouter(), &component{
		callback: func() { _ = db.Close() },
		missing:  nil,
		plugins:  []any{db},
		ctx:      context.WithValue(t.Context(), key{}, db),
		logger: slog.New(struct {
			slog.Handler
			*sql.DB
		}{slog.DiscardHandler, db}),
		server: &http.Server{},
		client: &http.Client{},
	})
	assert.Equal(t, `runs on the scheduler for net/http.Client, found at component.client
  cannot see into component.callback (a func)
  cannot see into component.missing (a nil interface)
  cannot see into component.ctx (a context)
  cannot see into component.plugins[] (an interface whose value is not read)
  cannot see into component.logger (a logger)
  cannot see into component.server (a library's http.Server, which may be in use)`, choice.String())
}

func TestCycles(t *testing.T) {
	type (
		tree    []tree
		pointer *pointer
		ring    struct {
			next     *ring
			self     any
			Tree     tree
			Pointer  pointer
			Siblings map[string]ring
		}
	)
	a := &ring{}
	a.next, a.self = &ring{next: a, self: &a.self}, a
	assert.Equal(t, loop, explain(t, newRouter(), a).Scheduler)
	a.self = holding(&http.Client{})
	assert.Equal(t, web, explain(t, newRouter(), a).Scheduler)
}

func TestALongList(t *testing.T) {
	type link struct {
		next  *link
		value any
	}
	const length = 20_000
	head := &link{value: &sql.DB{}}
	for range length {
		head = &link{next: head}
	}
	choice := explain(t, newRouter(), head)
	assert.Equal(t, database, choice.Scheduler)
	assert.Len(t, choice.Path, len("link.value")+length*len(".next"))
	assert.Equal(t, []string{"link.value (a nil interface)"}, choice.Unseen)
}

type idleDriver struct{ driver.Conn }

func (d idleDriver) Connect(context.Context) (driver.Conn, error) { return d, nil }
func (idleDriver) Driver() driver.Driver                          { return nil }
func (idleDriver) Close() error                                   { return nil }

// The race detector is what judges this test.
func TestHandlesInUseAreNotRead(t *testing.T) {
	type counter struct{ previous *counter }
	db := sql.OpenDB(idleDriver{})
	defer db.Close()
	conn, err := db.Conn(t.Context())
	require.NoError(t, err)
	component := &struct {
		conn    *sql.Conn
		current atomic.Value
		cache   sync.Map
		count   *counter
	}{conn: conn}
	var user sync.WaitGroup
	defer user.Wait()
	user.Go(func() {
		component.current.Store(errors.New("set"))
		component.cache.Store(1, 2)
		component.count = &counter{previous: component.count}
		assert.NoError(t, conn.Close())
	})
	assert.Equal(t, database, explain(t, newRouter(), component).Scheduler)
}

func TestBadArguments(t *testing.T) {
	for want, component := range map[string]any{
		"cannot see what a func() uses":                func() {},
		"must be a pointer to a struct, got <nil>":     nil,
		"must be a pointer to a struct, got struct {}": struct{}{},
		"must be a pointer to a struct, got *int":      new(int),
		"the component is a nil *sql.DB":               (*sql.DB)(nil),
	} {
		s, err := newRouter().For(component)
		assert.Nil(t, s)
		assert.ErrorContains(t, err, want)
	}
	_, err := new(inject.Router).For(&struct{}{})
	assert.ErrorContains(t, err, "not made by NewRouter")
	assert.PanicsWithValue(t, "inject.NewRouter: fallback must not be nil", func() { inject.NewRouter(nil) })
	assert.PanicsWithValue(t, "inject.On: scheduler must not be nil", func() { inject.On[int](nil) })
	assert.Panics(t, func() { inject.NewRouter(loop, inject.Route{}) })
}
