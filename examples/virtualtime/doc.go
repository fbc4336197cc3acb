// Package virtualtime holds tests to copy: one for each recipe in docs/testing.md.
package virtualtime
