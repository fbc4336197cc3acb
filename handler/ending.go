package handler

import (
	"cmp"
	"context"
)

// An ending is how a run ends: first it has a cause, and then the last of its work is done.
type ending struct {
	cause error
	busy  int // calls of Handle and of OnOutcome that are running or owed
	over  bool
	done  chan struct{} // closed once it is over
}

// workDone undoes one increment of busy, and reports whether the run is over by that.
func (e *ending) workDone() bool {
	if e.busy--; e.busy > 0 || e.cause == nil || e.over {
		return false
	}
	e.over = true
	close(e.done)
	return true
}

func whyCancelled(ctx context.Context) error {
	return cmp.Or(context.Cause(ctx), context.Canceled)
}
