// Package kafka runs a handler on many machines as a Kafka consumer group, and
// never commits an offset past unfinished work. It is built on franz-go.
//
// A [Consumer] feeds a handler.Config. For pipelines with no handler, a [Receiver]
// is a Flux of records to acknowledge, and [Produce] writes a Flux to a topic.
//
// # Settling
//
// Delivery is at least once. A partition's committed offset is that of its oldest
// record that is not settled. A record is settled when it has been handled, written
// to the dead-letter topic, acknowledged, or passed over as the [Config] says. One
// that was superseded is settled when the event that replaced it is. One that was
// abandoned is never settled, so the partition's next owner reads it again.
//
// A Consumer's commit also lists the later records that are finished, so that one
// stuck record does not cause them to be handled again after a restart. A Receiver
// reads everything from its committed offset. Every commit names its topic's ID, and
// is not used for a later topic of the same name.
//
// # Keys
//
// Each assigned Kafka partition has a pipeline of its own, on shared workers. A
// handler's partition is therefore handled one event at a time, on one machine or
// many, only if its records are in one Kafka partition: use the handler's partition
// key as the record key.
//
// This package talks to brokers in real time, so it does not run in virtual time.
package kafka
