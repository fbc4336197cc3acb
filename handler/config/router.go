package config

import (
	"fmt"
	"maps"
	"slices"

	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/scheduler/inject"
)

func bindRouter(b *binder) *inject.Router {
	top, poolGroups, routeGroups := groupRouterKeys(b)
	pools := map[string]scheduler.Scheduler{}
	findPool := func(name string) (scheduler.Scheduler, error) {
		if pool, ok := pools[canonical(name)]; ok {
			return pool, nil
		}
		return nil, fmt.Errorf("%.80q is not one of the pools %v", name, slices.Sorted(maps.Keys(pools)))
	}
	for _, name := range slices.Sorted(maps.Keys(poolGroups)) {
		pools[name] = bindPool(b, poolGroups[name])
	}
	var fallback scheduler.Scheduler = scheduler.NewBounded(1)
	bindField(b, top, "fallback", into(&fallback, findPool))
	routes := make([]inject.Route, len(routeGroups))
	for i, position := range slices.Sorted(maps.Keys(routeGroups)) {
		pool := scheduler.Immediate() // If the pool is unknown, this lets the type be checked all the same.
		bindField(b, routeGroups[position], "pool", into(&pool, findPool))
		bindField(b, routeGroups[position], "type", into(&routes[i], func(name string) (inject.Route, error) {
			return inject.OnName(name, pool)
		}))
	}
	if len(routes) == 0 {
		b.errs = append(b.errs, fmt.Errorf("neither the files nor the environment have any %s.routes", b.prefix))
	}
	if len(b.errs) > 0 {
		return nil
	}
	return inject.NewRouter(fallback, routes...)
}

// groupRouterKeys returns the fields of each pool by its canonical name, and those of
// each route by its position.
func groupRouterKeys(b *binder) (top winners, pools map[string]winners, routes map[int]winners) {
	top, pools = winners{}, map[string]winners{}
	routesSource := -1
	for _, e := range b.entries {
		pool, isPool := e.key.cut("pools")
		name, poolField := splitField(pool, "workers", "queue-cap")
		route, isRoute := e.key.cut("routes")
		position, routeField := splitField(route, "type", "pool")
		switch i, isItem := position.index(); {
		case e.key.is("fallback"):
			b.offer(top, "fallback", e)
		case poolField != "":
			b.offer(groupOf(pools, canonical(name.id())), poolField, e)
		case isItem:
			if e.source > routesSource { // A list replaces that of an earlier source.
				routes, routesSource = map[int]winners{}, e.source
			}
			b.offer(groupOf(routes, i), routeField, e)
		case (isPool || isRoute) && len(e.key) == 1 && e.value == "": // This is a heading with nothing under it.
		default:
			b.unknown(e, "fallback, pools.NAME.workers, pools.NAME.queue-cap, routes[N].type, routes[N].pool")
		}
	}
	return top, pools, routes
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

func groupOf[K comparable](groups map[K]winners, k K) winners {
	if groups[k] == nil {
		groups[k] = winners{}
	}
	return groups[k]
}

// bindField binds a field that g must have if it has any other.
func bindField(b *binder, g winners, field string, set func(string) error) {
	if w, ok := g[field]; ok {
		b.bind(w, set)
		return
	}
	for _, w := range g {
		b.fail(w, fmt.Errorf("%q is missing beside it", field))
	}
}

func bindPool(b *binder, g winners) scheduler.Scheduler {
	workers, queueCap := 1, 0
	bindField(b, g, "workers", into(&workers, parseAtLeast(1)))
	if w, ok := g["queue-cap"]; ok {
		b.bind(w, into(&queueCap, parseAtLeast(0)))
		return scheduler.NewBounded(workers, scheduler.QueueCap(queueCap))
	}
	return scheduler.NewBounded(workers)
}
