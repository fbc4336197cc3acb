package sluice.bench;

import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.LongStream;
import org.openjdk.jmh.annotations.*;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.publisher.Sinks;
import reactor.core.scheduler.Scheduler;
import reactor.core.scheduler.Schedulers;
import reactor.util.concurrent.Queues;

/** The operator workloads. An operation is one whole pipeline of {@code size} elements. */
@State(Scope.Benchmark)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.NANOSECONDS)
@Fork(value = 1, jvmArgs = {"-Xms1g", "-Xmx1g", "-XX:+UseParallelGC", "-XX:+AlwaysPreTouch"})
@Warmup(iterations = 3, time = 500, timeUnit = TimeUnit.MILLISECONDS)
@Measurement(iterations = 1, time = 500, timeUnit = TimeUnit.MILLISECONDS)
public class Operators {
  private static final int BUFFER = 256;
  private static final int KEYS = 1000;
  private static final int RAILS = 2;

  @Param("500000")
  public int size;

  private Scheduler producer;
  private Scheduler consumer;
  private Scheduler rails;
  private long wantChain;
  private long wantSum;
  private long wantGroups;
  private Long wantWork; // It is costly, so it waits for the first warm-up that needs it.

  @Setup
  public void setUp() {
    producer = Schedulers.newSingle("producer");
    consumer = Schedulers.newSingle("consumer");
    rails = Schedulers.newParallel("rail", RAILS);
    long[] groups = new long[KEYS];
    for (int v = 0; v < size; v++) {
      wantChain += v * 3 % 2 == 0 ? v * 3 : 0;
      wantSum += v;
      groups[v % KEYS] += v;
    }
    wantGroups = Arrays.stream(groups).map(sum -> sum * sum).sum();
  }

  @TearDown
  public void tearDown() {
    producer.dispose();
    consumer.dispose();
    rails.dispose();
  }

  @Benchmark
  public void mapFilterReduce() {
    check(wantChain, sum(Flux.range(0, size).map(v -> v * 3).filter(v -> v % 2 == 0)));
  }

  /** Like Sluice's, this sink guards against two threads emitting at once. */
  @Benchmark
  public void sinkMapFilterReduce() {
    Sinks.Many<Integer> sink = Sinks.many().unicast().onBackpressureBuffer(Queues.<Integer>get(BUFFER).get());
    CompletableFuture<Long> result = sum(sink.asFlux().map(v -> v * 3).filter(v -> v % 2 == 0)).toFuture();
    for (int v = 0; v < size; v++) {
      sink.tryEmitNext(v).orThrow();
    }
    sink.tryEmitComplete().orThrow();
    check(wantChain, Mono.fromFuture(result));
  }

  @Benchmark
  public void flatMapRanges() {
    check(2 * wantSum + size, sum(Flux.range(0, size).flatMap(v -> Flux.range(v, 2))));
  }

  @Benchmark
  public void flatMapTakes() {
    check(2 * wantSum + size, sum(Flux.range(0, size).flatMap(v -> Flux.range(v, 3).take(2))));
  }

  @Benchmark
  public void flatMap() {
    check(2 * wantSum + size, sum(Flux.range(0, size).flatMap(v -> Flux.just(v, v + 1))));
  }

  /** The default concurrency would hang at the 257th key. */
  @Benchmark
  public void groupBy() {
    Flux<Long> sums = Flux.range(0, size).groupBy(v -> v % KEYS).flatMap(Operators::sum, KEYS + 1);
    check(wantGroups, sum(sums.map(sum -> sum * sum)));
  }

  /** Without subscribeOn, the range would be read on the consumer's own thread. */
  @Benchmark
  public void handOff() {
    check(wantSum, sum(Flux.range(0, size).subscribeOn(producer).publishOn(consumer)));
  }

  /** A sink cannot wait for room, so the producer yields until there is some. */
  @Benchmark
  public void sinkHandOff() {
    Sinks.Many<Integer> sink = Sinks.unsafe().many().unicast().onBackpressureBuffer(Queues.<Integer>get(BUFFER).get());
    CompletableFuture<Long> result = sum(sink.asFlux().publishOn(consumer)).toFuture();
    for (int v = 0; v < size; v++) {
      while (sink.tryEmitNext(v).isFailure() && !result.isDone()) {
        Thread.yield();
      }
    }
    sink.tryEmitComplete().orThrow();
    check(wantSum, Mono.fromFuture(result));
  }

  @Benchmark
  public void parallel() {
    if (wantWork == null) {
      wantWork = LongStream.range(0, size).map(Operators::work).sum();
    }
    check(wantWork, sum(Flux.range(0, size).parallel(RAILS).runOn(rails).map(v -> work(v)).sequential()));
  }

  private static long work(long v) {
    long x = v + 1;
    for (int i = 0; i < 700; i++) {
      x ^= x << 13;
      x ^= x >> 7;
      x ^= x << 17;
    }
    return x;
  }

  /** It collects into an array, as reduce would box every partial sum. */
  static Mono<Long> sum(Flux<? extends Number> values) {
    return values.collect(() -> new long[1], (sum, v) -> sum[0] += v.longValue()).map(sum -> sum[0]);
  }

  static void check(long want, Mono<Long> result) {
    long got = result.block();
    if (got != want) {
      throw new IllegalStateException("checksum is " + got + ", want " + want);
    }
  }
}
