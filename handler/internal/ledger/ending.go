package ledger

// An Ending is how a run ends: first it has a cause, and then the last of its work is done.
type Ending struct {
	Cause error
	Busy  int // calls of Handle and of OnOutcome that are running or owed
	Over  bool
	Done  chan struct{} // closed once it is over
}

// WorkDone undoes one increment of busy, and reports whether the run is over by that.
func (e *Ending) WorkDone() bool {
	if e.Busy--; e.Busy > 0 || e.Cause == nil || e.Over {
		return false
	}
	e.Over = true
	close(e.Done)
	return true
}
