import static java.time.Duration.ofMillis;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import org.reactivestreams.Subscription;
import reactor.core.publisher.BaseSubscriber;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** One execution of a recipe. Unlike a Run, it also notes what the sources, hooks and discard hook see. */
final class RecipeRun {
    private final Run run = new Run();
    final Clock clock = run.clock;
    private final Operations operations = new Operations(run);
    private final String a, b;
    private final List<String> signals = new ArrayList<>(), sources = new ArrayList<>(), discarded = new ArrayList<>();

    RecipeRun(String a, String b) {
        this.a = a;
        this.b = b;
    }

    Flux<Long> a() { return source("a", a, 0); }
    Flux<Long> b(long x) { return source("b", b, x); }
    Mono<Long> monoA() { return Mono.fromDirect(a()); }
    Mono<Long> monoB(long x) { return Mono.fromDirect(b(x)); }

    void note(String what) { signals.add(clock.now(MILLISECONDS) + " " + what.replace(",", "")); }

    /** A call that takes 3 ms, and is noted when it ends. */
    Mono<Long> step(String name) { return Mono.delay(ofMillis(3), clock).doOnNext(v -> note(name)); }

    /** Emits the first n values of each window as a list, so the time of each shows when its window ended. */
    Flux<List<Long>> read(Flux<Flux<Long>> windows, int n) {
        return windows.flatMapSequential(w -> w.take(n).doOnNext(v -> note("in window " + v)).collectList());
    }

    /** Subscribes to shared at 13 ms as well, for two values. */
    Flux<Long> withSecondReader(Flux<Long> shared) {
        clock.schedule(() -> shared.take(2).subscribe(v -> side("second " + v), e -> side("second error"), () -> side("second complete")),
                13, MILLISECONDS);
        return shared;
    }

    private void side(String what) { sources.add(clock.now(MILLISECONDS) + " " + what); }

    private Flux<Long> source(String name, String script, long x) {
        return Flux.defer(() -> {
            side(name + " subscribed");
            boolean[] ended = {false};
            return operations.source(Node.scripts(script), x).doOnTerminate(() -> ended[0] = true).doOnCancel(() -> {
                if (!ended[0]) side(name + " cancelled");
                ended[0] = true;
            });
        }).hide();
    }

    /** Returns the last three columns of a line. */
    String play(Function<RecipeRun, Flux<?>> recipe, String subscriber) {
        Flux<?> flux = recipe.apply(this).doOnDiscard(Long.class, v -> discarded.add(v.toString()));
        clock.time.schedule(() -> flux.subscribe(new BaseSubscriber<Object>() {
            @Override protected void hookOnSubscribe(Subscription s) {
                clock.schedule(this::cancel, Long.parseLong(subscriber.substring(subscriber.lastIndexOf(' ') + 1)), MILLISECONDS);
                for (List<Integer> d : Node.pairs(subscriber)) {
                    Runnable ask = () -> request(d.get(1) < 0 ? Long.MAX_VALUE : d.get(1));
                    if (d.get(0) == 0) ask.run();
                    else clock.schedule(ask, d.get(0), MILLISECONDS);
                }
            }

            @Override protected void hookOnNext(Object v) { note("next " + v); }
            @Override protected void hookOnComplete() { note("complete"); }
            @Override protected void hookOnError(Throwable e) { note("error " + operations.kind(e)); }
        }));
        clock.time.advanceTimeBy(ofMillis(2000));
        sources.sort(null);
        return String.join("\t", String.join(", ", signals), String.join(", ", sources),
                String.join(" ", discarded.stream().distinct().sorted().toList()));
    }
}
