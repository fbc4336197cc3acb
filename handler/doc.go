// Package handler has [DebouncingParallelHandler]: events are partitioned by key,
// debounced, handled in parallel and retried, and the handler can be switched off.
// It is a port of a Spring and Reactor handler, and like that one it is a single
// pipeline of operators:
//
//	return flux.Pipe6(accepted,
//		r.partition,
//		operators.Parallel[flux.Flux[*event]](0),
//		operators.RunOn[flux.Flux[*event]](r.rails),
//		operators.Rails(operators.FlatMap(flux.Compose(
//			r.debounce(),
//			operators.PublishOn[*event](r.dispatch, operators.Prefetch(1)),
//			operators.ConcatMap(r.handleIfEnabled),
//		), operators.Concurrency(math.MaxInt))),
//		operators.Sequential,
//		operators.OnErrorContinue[*event](r.logUnexpected),
//	)
//
// partition is GroupBy with a Timeout on each group; debounce is GroupBy, then
// SampleTimeout; handleIfEnabled is FromFuncOn, RetryWhen and OnErrorResume.
//
// # Guarantees
//
//  1. A partition handles one event at a time, through retries, backlog and expiry.
//     Each debounce key's events run in order. Different keys run in the order that
//     their quiet periods end, unless a key already has an event waiting.
//  2. Every accepted event has exactly one [Outcome], and the last event of a key is
//     never superseded. A refused event is an error to its caller.
//  3. A slow or failing partition delays no other while a worker is free. A backoff
//     holds no worker. Below the limits, busy workers delay neither intake nor
//     debouncing.
//  4. Memory follows live keys: idle partitions and debounce keys are freed. At the
//     limits the buffer fills, and then Emit waits and TryEmit refuses.
//  5. No error or panic in a user's function ends the pipeline.
//
// # Departures from the original
//
// Each is forced by a fault.
//
//   - ConcatMap replaces the inner flatMap, which starts a partition's next event
//     during a backoff, so that calls overlap and a stale event is handled last.
//   - A group times out only while idle, and by completing. The original's timeout
//     counts from the last arrival: it cancels retries silently, drops events that
//     are being debounced, and lets a new partition run beside the old one.
//   - Debounce keys expire too, and any number can be live. The original keeps them
//     for the life of the partition, and stalls beyond 256.
//   - Handle has a pool to itself, which each attempt enters anew. In the original,
//     partitions are pinned to threads behind slow ones, a retry runs on a timer
//     thread, and a full queue kills the flux.
//   - A prefetch of one keeps a backlog in SampleTimeout, where it coalesces. The
//     original queues every stale event, and then overflows.
//   - Keys are worked out before the sink, under recover. In the original, a key
//     function that throws ends the flux while the sink goes on accepting.
//   - The sink takes concurrent publishers, and a gate pushes back on them. The
//     original drops events under contention and past its buffer.
//   - Shutdown drains, where the original loses what is pending.
//   - A handler that is disabled at start-up is listed and can be enabled, and a
//     handler's own debounce time is obeyed. The original ignores both.
package handler
