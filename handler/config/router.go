package config

import (
	"fmt"
	"maps"
	"slices"

	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/scheduler/inject"
)

// routerKeys are the winning entries of a router, by the last part of their key.
type routerKeys struct {
	top    map[string]winner
	pools  map[string]map[string]winner // by canonical name
	routes map[int]map[string]winner    // by position
}

func bindRouter(b *binder) *inject.Router {
	keys := collectRouterKeys(b)
	pools := pools{}
	for _, name := range slices.Sorted(maps.Keys(keys.pools)) {
		pools[name] = bindPool(b, keys.pools[name])
	}
	var fallback scheduler.Scheduler = scheduler.NewBounded(1)
	if w, ok := keys.top["fallback"]; ok {
		b.bind(w.entry, into(&fallback, pools.find))
	}
	var routes []inject.Route
	for _, i := range slices.Sorted(maps.Keys(keys.routes)) {
		routes = append(routes, bindRoute(b, keys.routes[i], pools))
	}
	if len(routes) == 0 {
		b.errs = append(b.errs, fmt.Errorf("neither the files nor the environment have any %s.routes", b.prefix))
	}
	if len(b.errs) > 0 {
		return nil
	}
	return inject.NewRouter(fallback, routes...)
}

func collectRouterKeys(b *binder) routerKeys {
	keys := routerKeys{top: map[string]winner{}, pools: map[string]map[string]winner{}}
	for source, d := range b.sources {
		routes := map[int]map[string]winner{}
		for _, e := range d {
			pool, isPool := e.key.cut("pools")
			name, poolField := splitField(pool, "workers", "queue-cap")
			route, isRoute := e.key.cut("routes")
			position, routeField := splitField(route, "type", "pool")
			i, isItem := position.index()
			switch {
			case e.key.is("fallback"):
				b.offer(keys.top, "fallback", source, e)
			case poolField != "":
				b.offer(groupOf(keys.pools, canonical(name.id())), poolField, source, e)
			case isItem && len(position) == 1:
				b.offer(groupOf(routes, i), routeField, source, e)
			case (isPool || isRoute) && len(e.key) == 1 && e.value == "": // This is a heading with nothing under it.
			default:
				b.unknown(e, "fallback, pools.NAME.workers, pools.NAME.queue-cap, routes[N].type, routes[N].pool")
			}
		}
		if len(routes) > 0 {
			keys.routes = routes
		}
	}
	return keys
}

// splitField splits k before the field that it ends in, if something precedes that.
func splitField(k key, fields ...string) (owner key, field string) {
	for i := 1; i < len(k); i++ {
		for _, field := range fields {
			if k[i:].is(field) {
				return k[:i], field
			}
		}
	}
	return nil, ""
}

func groupOf[K comparable](groups map[K]map[string]winner, k K) map[string]winner {
	if groups[k] == nil {
		groups[k] = map[string]winner{}
	}
	return groups[k]
}

// has reports whether a group has the field. If not, it reports an error for each entry that the group does have.
func has(b *binder, group map[string]winner, field string) bool {
	if _, ok := group[field]; ok {
		return true
	}
	for _, w := range group {
		b.fail(w.entry, fmt.Errorf("%q is missing beside it", field))
	}
	return false
}

func bindPool(b *binder, group map[string]winner) scheduler.Scheduler {
	workers := 1
	if has(b, group, "workers") {
		b.bind(group["workers"].entry, into(&workers, parseAtLeast(1)))
	}
	w, capped := group["queue-cap"]
	if !capped {
		return scheduler.NewBounded(workers)
	}
	var queueCap int
	b.bind(w.entry, into(&queueCap, parseAtLeast(0)))
	return scheduler.NewBounded(workers, scheduler.QueueCap(queueCap))
}

func bindRoute(b *binder, group map[string]winner, pools pools) (route inject.Route) {
	if has(b, group, "type") && has(b, group, "pool") {
		pool := scheduler.Immediate() // If the pool is unknown, this lets the type be checked all the same.
		b.bind(group["pool"].entry, into(&pool, pools.find))
		b.bind(group["type"].entry, into(&route, func(name string) (inject.Route, error) {
			return inject.OnName(name, pool)
		}))
	}
	return route
}

// pools holds each pool under its canonical name.
type pools map[string]scheduler.Scheduler

func (p pools) find(name string) (scheduler.Scheduler, error) {
	if pool, ok := p[canonical(name)]; ok {
		return pool, nil
	}
	return nil, fmt.Errorf("%.80q is not one of the pools %v", name, slices.Sorted(maps.Keys(p)))
}
