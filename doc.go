// Package sluice is a reactive streams library for Go, with Project Reactor's
// operators, virtual time for tests, and a debouncing parallel event handler that
// is composed from them. This package is only the map; the code is in:
//
//   - [github.com/sluice/sluice/flux]: the Flux type, its sources and terminals;
//   - [github.com/sluice/sluice/operators]: GroupBy, SampleTimeout, RetryWhen and the rest;
//   - [github.com/sluice/sluice/sink]: pushing values in from any goroutine;
//   - [github.com/sluice/sluice/scheduler]: pools and the clock;
//   - [github.com/sluice/sluice/virtualtime]: deterministic tests;
//   - [github.com/sluice/sluice/handler]: the handler, and below it its
//     configuration, admin page, metrics and Kafka consumer.
package sluice
