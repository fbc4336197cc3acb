import static java.time.Duration.ofMillis;

import java.util.Comparator;
import java.util.List;
import java.util.TreeMap;
import java.util.function.Function;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/**
 * The Reactor side of examples/recipes. Each entry has a twin of the same name in that package's
 * reactor_test.go, and is recorded for every combination of its sources and the subscribers.
 */
final class Recipes {
    private static final List<String> NONE = List.of("");
    private static final List<String> MONO = List.of("20|", "10:3 10|", "0:3 0|", "20#");
    private static final List<String> FLUX = List.of("20|", "10:3 10|", "10:3 20:1 30:2 40:4 50|", "0:3 0:1 0:2 0|", "20#", "10:3 20:1 30#");
    private static final List<String> OTHER_MONO = List.of("7|", "7:100 7|", "32:100 32|", "7#");
    private static final List<String> OTHER_FLUX = List.of("7|", "7:100 14:200 14|", "7:100 14#");
    /** Each is the requests, as time:n with -1 for no limit, and then the time of the cancel. */
    private static final List<String> SUBSCRIBERS =
            List.of("0:-1 999", "0:-1 5", "0:-1 25", "0:1 61:1 129:-1 999", "61:1 129:-1 999", "0:1 99");

    private static void mono() {
        record("justOrEmpty", NONE, NONE, r -> Flux.concat(Mono.justOrEmpty((Long) null), Mono.justOrEmpty(7L)));
        record("fromRunnable", NONE, NONE, r -> Mono.fromRunnable(() -> r.note("run")).flux());
        record("then", FLUX, NONE, r -> r.a().then().flux());
        record("thenReturn", MONO, NONE, r -> r.monoA().thenReturn(7).flux());
        record("when", MONO, OTHER_MONO, r -> Mono.when(r.monoA(), r.monoB(0)).flux());
        record("whenDelayError", MONO, OTHER_MONO, r -> Mono.whenDelayError(r.monoA(), r.monoB(0)).flux());
        record("monoZip", MONO, OTHER_MONO, r -> Mono.zip(r.monoA(), r.monoB(0), Long::sum).flux());
        record("zipWhen", MONO, OTHER_MONO, r -> r.monoA().zipWhen(r::monoB, Long::sum).flux());
        record("Mono.flatMap", MONO, OTHER_MONO, r -> r.monoA().flatMap(r::monoB).flux());
        record("Mono.flatMapMany", MONO, OTHER_FLUX, r -> r.monoA().flatMapMany(r::b));
        record("Mono.delayElement", MONO, NONE, r -> r.monoA().delayElement(ofMillis(7), r.clock).flux());
        record("doOnSuccess", MONO, NONE, r -> r.monoA().doOnSuccess(v -> r.note("success " + v)).flux());
        record("next", FLUX, NONE, r -> Mono.from(r.a().doOnCancel(() -> r.note("cancel"))).flux());
        record("singleOrEmpty", FLUX, NONE, r -> r.a().singleOrEmpty().flux());
        record("Mono.usingWhen", MONO, NONE, r -> Mono.usingWhen(r.step("begin"), tx -> r.monoA(),
                tx -> r.step("commit"), (tx, e) -> r.step("rollback"), tx -> r.step("rollback")).flux());
    }

    private static void values() {
        record("flatMapIterable", FLUX, NONE, r -> r.a().flatMapIterable(v -> v == 1 ? List.<Long>of() : List.of(v + 100, v + 200)));
        record("ofType", FLUX, NONE, r -> r.a().map(v -> v % 2 == 0 ? (Object) v : "s" + v).ofType(String.class));
        record("index", FLUX, NONE, r -> r.a().index((i, v) -> i * 100 + v));
        record("scan", FLUX, NONE, r -> r.a().scan((sum, v) -> sum * 10 + v));
        record("reduce", FLUX, NONE, r -> r.a().reduce((sum, v) -> sum * 10 + v).flux());
        record("takeLast", FLUX, NONE, r -> r.a().takeLast(2));
        record("collectMap", FLUX, NONE, r -> r.a().collectMap(v -> v % 2).map(m -> new TreeMap<>(m).values()).flux());
        record("sort", FLUX, NONE, r -> r.a().sort(Comparator.naturalOrder()));
        record("collectSortedList", FLUX, NONE, r -> r.a().collectSortedList().flux());
        record("hasElements", FLUX, NONE, r -> r.a().hasElements().flux());
        record("any", FLUX, NONE, r -> r.a().any(v -> v == 1).flux());
        record("ignoreElements", FLUX, NONE, r -> r.a().ignoreElements().flux());
        record("concatWithValues", FLUX, NONE, r -> r.a().concatWithValues(8L, 9L));
    }

    private static void flow() {
        record("flatMapDelayError", FLUX, OTHER_FLUX, r -> r.a().flatMapDelayError(r::b, 1, 32));
        record("flatMapDelayError/concurrent", List.of("10:3 20:1 30|", "10:3 20:1 30#"), List.of("32:100 32|", "32#"),
                r -> r.a().flatMapDelayError(r::b, 256, 32));
        record("switchOnFirst", FLUX, NONE, r -> r.a().switchOnFirst(
                (first, all) -> first.hasValue() ? all.map(v -> first.get() * 100 + v) : all.onErrorReturn(9L)));
        record("switchOnFirst/later", FLUX, NONE, r -> r.a().switchOnFirst((first, all) -> all.delaySubscription(ofMillis(7), r.clock)));
        record("switchOnFirst/unread", FLUX, NONE, r -> r.a().switchOnFirst((first, all) -> r.step("other").flux()));
        record("delaySubscription", MONO, OTHER_FLUX, r -> r.a().delaySubscription(r.b(0)));
        record("onBackpressureError", FLUX, NONE, r -> r.a().onBackpressureError());
        record("limitRate", FLUX, NONE, r -> r.a().limitRate(2));
        record("take(Duration)", FLUX, NONE, r -> r.a().take(ofMillis(22), r.clock));
        record("createOnRequest", NONE, NONE, r -> Flux.<Long>create(sink -> {
            long[] sent = {0};
            sink.onRequest(n -> {
                r.note("asked for " + Math.min(n, 99));
                for (long i = 0; i < n && sent[0] < 4; i++) sink.next(sent[0]++);
                if (sent[0] == 4) sink.complete();
            });
        }));
        record("window", FLUX, NONE, r -> r.read(r.a().window(2), 99));
        record("windowEvery", FLUX, NONE, r -> r.read(r.a().window(ofMillis(18), r.clock), 99));
        record("windowEvery/first-value", FLUX, NONE, r -> r.read(r.a().window(ofMillis(22), r.clock), 1));
        record("windowEvery/first-window", FLUX, NONE, r -> r.read(r.a().window(ofMillis(22), r.clock).take(1), 99));
        record("refCount", FLUX, NONE, r -> r.withSecondReader(r.a().publish().refCount(2)));
        record("autoConnect", FLUX, NONE, r -> r.withSecondReader(r.a().publish().autoConnect(2)));
    }

    private static void hooks() {
        record("doAfterTerminate", FLUX, NONE, r -> r.a().doAfterTerminate(() -> r.note("after")));
        record("doOnEach", FLUX, NONE, r -> r.a()
                .doOnEach(s -> r.note(s.getContextView().get("key") + " " + s.get() + " " + s.hasError()))
                .contextWrite(c -> c.put("key", "each")));
        record("usingWhen", FLUX, NONE, r -> Flux.usingWhen(r.step("begin"), tx -> r.a(),
                tx -> r.step("commit"), (tx, e) -> r.step("rollback"), tx -> r.step("rollback")));
    }

    static void printAll() {
        mono();
        values();
        flow();
        hooks();
    }

    private static void record(String name, List<String> as, List<String> bs, Function<RecipeRun, Flux<?>> recipe) {
        for (String a : as) {
            for (String b : bs) {
                for (String subscriber : SUBSCRIBERS) {
                    RecipeRun run = new RecipeRun(a, b);
                    String line = String.join("\t", name, a, b, subscriber, run.play(recipe, subscriber));
                    if (run.clock.sawTie) throw new IllegalStateException("two timers are due at the same instant: " + line);
                    System.out.print(line + "\n");
                }
            }
        }
    }
}
