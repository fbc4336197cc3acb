package ledger

// An Outcome is a handler.Outcome.
type Outcome uint8

// The outcomes have the values that they have in package handler.
const (
	Handled Outcome = iota + 1
	Superseded
	Skipped
	Failed
	Abandoned
)

// Counts are the totals of all the ledgers that share them.
type Counts struct {
	Accepted int64
	Outcomes [Abandoned + 1]int64
}
