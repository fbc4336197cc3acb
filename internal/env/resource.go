package env

import (
	"errors"
	"sync/atomic"
)

// ErrReleased is why nothing can start inside a flux.Using that has ended.
var ErrReleased = errors.New("flux.Using: the resource has been released")

// A Resource counts the calls that are running inside a flux.Using, so that it can
// release what they use once the last of them has returned. A nil Resource admits
// every call.
type Resource struct {
	holds   atomic.Int64
	release func()
}

// NewResource returns a Resource with one hold, which is the caller's. The Leave
// that gives up the last hold calls release.
func NewResource(release func()) *Resource {
	r := &Resource{release: release}
	r.holds.Store(1)
	return r
}

// Enter adds a hold, and reports false if it is too late for that.
func (r *Resource) Enter() bool {
	if r == nil {
		return true
	}
	for holds := r.holds.Load(); holds > 0; holds = r.holds.Load() {
		if r.holds.CompareAndSwap(holds, holds+1) {
			return true
		}
	}
	return false
}

// Leave gives up a hold.
func (r *Resource) Leave() {
	if r != nil && r.holds.Add(-1) == 0 {
		r.release()
	}
}
