package env

import "context"

// Call is the Task for a user's function and the context it is to be given.
type Call struct {
	Context context.Context //nolint:containedctx // It is an argument kept for later.
	Func    func(context.Context)
}

// Run implements Task.
func (c *Call) Run() { c.Func(c.Context) }

// TaskFunc makes a Task of a function.
type TaskFunc func()

// Run implements Task.
func (f TaskFunc) Run() { f() }
