package handler

import (
	"slices"
	"sync"
	"sync/atomic"
)

// callbacks is a list of functions that can be read without a lock while others are
// added and removed. The zero value is empty.
type callbacks[F any] struct {
	mu      sync.Mutex
	current atomic.Pointer[[]*F]
}

func (c *callbacks[F]) all() []*F {
	if all := c.current.Load(); all != nil {
		return *all
	}
	return nil
}

func (c *callbacks[F]) add(fn F) (remove func()) {
	c.change(func(all []*F) []*F { return append(all, &fn) })
	return func() {
		c.change(func(all []*F) []*F { return slices.DeleteFunc(all, func(f *F) bool { return f == &fn }) })
	}
}

func (c *callbacks[F]) change(edit func([]*F) []*F) {
	c.mu.Lock()
	defer c.mu.Unlock()
	changed := edit(slices.Clone(c.all()))
	c.current.Store(&changed)
}
