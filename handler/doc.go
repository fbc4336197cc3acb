// Package handler has [DebouncingParallelHandler], for work that should follow a burst
// of events once, such as re-indexing a profile after its last edit.
//
// Events with the same partition key form a partition. They are handled one at a time,
// and different partitions are handled in parallel, on a pool of workers. Before that,
// each event is debounced: it waits for a quiet period, and a newer event with the same
// debounce key that comes meanwhile supersedes it. A call that fails is retried after a
// backoff, and the handler can be switched off with a [DisablingService]. If the last
// event of a key cannot be handled for either reason, it is kept until it can.
//
// It is a port of a handler written with Spring and Reactor, which is called the original
// below. Like that one, it is a single pipeline of operators:
//
//	timeout := r.timeout()
//	handle := flux.Compose(
//		r.debounce(),
//		operators.PublishOn[*event](r.dispatch, operators.Prefetch(1)),
//		operators.ConcatMap(r.handleIfEnabled),
//	)
//	return flux.Pipe6(accepted,
//		groupByPartition(),
//		operators.Parallel[keys.Group](0),
//		operators.RunOn[keys.Group](r.rails),
//		operators.Rails(operators.FlatMap(func(partition keys.Group) flux.Flux[*event] {
//			return flux.Pipe3(partition.Flux(), timeout, r.partitions.Hold(partition), handle)
//		}, operators.Concurrency(math.MaxInt))),
//		operators.Sequential,
//		operators.OnErrorContinue[*event](r.logUnexpected),
//	)
//
// debounce is GroupBy, then a Timeout and SampleTimeout on each group. handleIfEnabled is
// FromFuncOn and RetryWhen with a backoff, which gives up with OnErrorResume.
//
// # Guarantees
//
//  1. The last event of every key is handled in the end, or the program is told that it
//     was not: by OnOutcome, and by [ErrLost] from Shutdown.
//  2. A partition handles one event at a time, through retries, backlog and expiry, and
//     each debounce key's events run in order.
//  3. Every accepted event has exactly one [Outcome], and the last event of a key is
//     never superseded. A refused event is an error to its caller.
//  4. A slow or failing partition delays no other while a worker is free, and takes at
//     most its share of the room. A backoff holds no worker, and busy workers delay
//     neither accepting nor debouncing.
//  5. Memory follows live keys: idle partitions and debounce keys are freed. At the
//     limits the buffer fills, and then Emit waits and TryEmit refuses.
//  6. No error or panic in a user's function ends the pipeline.
//
// # Departures from the original
//
// Each of these mends a fault.
//
//   - ConcatMap replaces the inner flatMap, which starts a partition's next event
//     during a backoff, so that calls overlap and a stale event is handled last.
//   - A group times out only while it is idle, and then it completes. The original's
//     timeout counts from the last arrival: it cancels retries silently, drops events
//     that are being debounced, and lets a new partition run beside the old one.
//   - Debounce keys expire too, and any number can be live. The original keeps them
//     for the life of the partition, and stalls beyond 256.
//   - Handle has a pool to itself, which each attempt enters anew. In the original,
//     partitions are pinned to threads behind slow ones, a retry runs on a timer
//     thread, and a full queue ends the whole flux.
//   - PublishOn takes one event at a time, so a backlog stays in SampleTimeout, where
//     newer events supersede it. The original queues every stale event, and then overflows.
//   - Keys are worked out before an event is accepted, and a panic there refuses it. In
//     the original, a key function that throws ends the flux, which goes on accepting.
//   - Any number of goroutines may emit at once, and at the limits they wait or are
//     refused. The original drops events under contention and past its buffer.
//   - An event whose retries are used up, or whose handler is disabled, is kept. The
//     original drops it, and never handles a key that does not go quiet.
//   - Shutdown handles what is pending, where the original loses it.
//   - A handler that is disabled at start-up is listed and can be enabled, and a
//     handler's own debounce time is obeyed. The original ignores both.
package handler
