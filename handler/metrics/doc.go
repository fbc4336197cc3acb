// Package metrics has a Prometheus collector for handlers. Each name starts with
// sluice_handler_, and each series has the label handler. No label comes from an event
// or its keys, so the number of series does not grow with the traffic.
//
// The file docs/reference/metrics.md lists the metrics, and docs/operations.md has
// alert rules that use them.
package metrics
