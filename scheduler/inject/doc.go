// Package inject lets a component's dependencies choose where it runs.
//
// Code that holds no database handle cannot block on a database. So, rather than
// pick a scheduler at each call, map the types that block to pools, once, and ask
// a [Router] for each component's scheduler. A component with no mapped
// dependency gets the fallback, such as a one-worker pool that acts as an event
// loop. Package handler/config builds a Router from a configuration file.
//
// # What counts as a dependency
//
// The component itself, and all that its fields reach, exported or not, through
// structs, pointers and interface values. A nil pointer counts as its type. Of
// maps, slices, arrays and channels only the key and element types count.
//
// The router does not see:
//   - into a func, a nil interface or an unsafe.Pointer;
//   - package-level variables, so a call of http.Get goes unnoticed;
//   - into a context.Context, a log.Logger or a slog.Logger, which nearly every
//     component holds and which can lead anywhere;
//   - the values in a library's struct that has a mutex, such as sql.DB, as its
//     goroutines may be changing them. The types of its fields still count. A
//     library is any code outside the main module and its workspace.
//
// [Router.Explain] lists such fields. To declare a dependency that is hidden, add
// a blank field of its type, such as _ *http.Client.
package inject
