import java.time.Duration;
import java.util.function.Consumer;
import reactor.core.Scannable;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.publisher.SignalType;
import reactor.core.publisher.Sinks;

/** Builds the ops that several readers share, and objects where the library differs on purpose. */
final class Sharing {
    /** A sink's readers' end, and the empty Flux that fills the sink while it is subscribed. */
    record Fed(Flux<Long> flux, Flux<Long> feeder) {}

    private final Run run;

    Sharing(Run run) { this.run = run; }

    Flux<Long> cache(Flux<Long> in, Duration ttl) {
        int[] readers = {0};
        boolean[] running = {false};
        Mono<Long> watched = in.take(1).singleOrEmpty().doFirst(() -> running[0] = true).doOnEach(signal -> running[0] = false);
        return watched.cache(v -> ttl, e -> Duration.ZERO, () -> ttl, run.clock).flux()
                .doFirst(() -> readers[0]++)
                .doFinally(signal -> {
                    if (--readers[0] == 0 && signal == SignalType.CANCEL && running[0]) run.object("every reader left a cache's run");
                });
    }

    Fed sink(Flux<Long> in, Node op) {
        String strategy = op.str("strategy");
        if (strategy.equals("one")) {
            Sinks.One<Long> one = Sinks.one();
            return new Fed(one.asMono().flux(), feed(in, one::tryEmitValue, one::tryEmitError, one::tryEmitEmpty));
        }
        Sinks.Many<Long> many = switch (strategy) {
            case "unicast" -> Sinks.many().unicast().onBackpressureBuffer();
            case "multicast" -> Sinks.many().multicast().onBackpressureBuffer(256, false);
            case "replay", "broadcast" -> Sinks.many().replay().limit(op.num("n"));
            default -> throw new IllegalArgumentException(strategy);
        };
        return new Fed(many.asFlux(), feed(in, many::tryEmitNext, e -> {
            boolean overtakes = strategy.equals("multicast") && many.scanOrDefault(Scannable.Attr.BUFFERED, 0) > 0;
            if (overtakes) run.object("a multicast sink failed with values in its buffer");
            many.tryEmitError(e);
        }, many::tryEmitComplete));
    }

    private static Flux<Long> feed(Flux<Long> in, Consumer<Long> next, Consumer<Throwable> error, Runnable complete) {
        return in.doOnNext(next).doOnError(error).doOnComplete(complete).onErrorComplete().ignoreElements().flux();
    }
}
