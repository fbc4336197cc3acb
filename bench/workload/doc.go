// Package workload is what the benchmark measures: each job, written once for each
// contender, with the check of its result and the targets that Sluice is held to.
package workload
