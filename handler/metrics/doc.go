// Package metrics has a Prometheus collector for handlers. Each name below starts
// with sluice_handler_, and each series has the label handler. No label comes from
// an event or its keys, so the number of series does not grow with the traffic.
//
//	accepted_total                counter    events accepted
//	outcomes_total                counter    by outcome: handled, superseded, skipped, failed, abandoned
//	refusals_total                counter    events refused
//	retries_total                 counter    calls of Handle that were not an event's first
//	pending_events                gauge      accepted events that have no outcome yet
//	kept_events                   gauge      those that are kept, by reason: failed or disabled
//	oldest_pending_age_seconds    gauge      the age of the oldest of them, or 0
//	busy_workers                  gauge      calls of Handle that are running
//	longest_running_call_seconds  gauge      how long the oldest of them has run, or 0
//	max_allowed_lag_seconds       gauge      the property MaxAllowedLag
//	live_partitions               gauge      partitions in memory
//	live_debounce_keys            gauge      debounce keys in memory
//	enabled                       gauge      1 or 0
//	lag_seconds                   histogram  an event's age at its first call
//	call_duration_seconds         histogram  each call of Handle, by result: success, error
//
// The file docs/operations.md has alert rules that use them.
package metrics
