// Package metrics has a Prometheus collector for handlers. Each name below starts
// with sluice_handler_, and each series has the label handler. No label comes from
// an event or its keys.
//
//	accepted_total         counter    events accepted
//	outcomes_total         counter    by outcome: handled, superseded, skipped, failed, abandoned
//	refusals_total         counter    events refused
//	retries_total          counter    calls of Handle that were not an event's first
//	pending_events         gauge      accepted events that have no outcome yet
//	live_partitions        gauge      partitions in memory
//	live_debounce_keys     gauge      debounce keys in memory
//	enabled                gauge      1 or 0
//	lag_seconds            histogram  an event's age at its first call
//	call_duration_seconds  histogram  each call of Handle, by result: success, error
package metrics
