// Package inject chooses a worker pool for a component from its dependencies.
//
// If all calls share one pool, a stalled database takes every worker. A pool for
// each dependency prevents that, but then someone has to pick the right pool at every
// call. Code that holds no database handle cannot block on a database, so a struct's
// fields are enough to pick it.
//
// A component is a pointer to one of your structs. A [Route] gives the pool, or other
// scheduler, for the components that depend on one type, such as *sql.DB. A [Router]
// holds the routes, and [Router.For] finds the one that fits a component. A component
// that fits no route gets the router's fallback, which can be a pool of one worker.
// Package handler/config can build a Router from a configuration file.
//
// # What counts as a dependency
//
// The dependencies of a component are its own type and every type that its fields
// lead to, whether they are exported or not. The router follows structs, pointers and
// the values in interfaces. It follows a nil pointer by its type. It follows a map,
// slice, array or channel by the types of its keys and elements, and not their values.
//
// The router cannot see:
//   - into a func, a nil interface or an unsafe.Pointer;
//   - package-level variables, so a call of http.Get goes unnoticed;
//   - into a context.Context, a log.Logger or a slog.Logger. It skips these on purpose,
//     as nearly every component holds one and they can lead anywhere;
//   - the values in a library's struct that has a mutex, such as sql.DB, as other
//     goroutines may be changing them. The types of its fields still count. A
//     library is any code outside the main module and its workspace.
//
// [Router.Explain] lists the fields that it could not see into. To declare a hidden
// dependency, add a blank field of its type, such as _ *http.Client.
package inject
