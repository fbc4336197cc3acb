package sluice.bench;

import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.*;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Scheduler;
import reactor.core.scheduler.Schedulers;

/** The blocking workloads. An operation makes {@code size} calls. */
@State(Scope.Benchmark)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.NANOSECONDS)
@Fork(value = 1, jvmArgs = {"-Xms1g", "-Xmx1g", "-XX:+UseParallelGC", "-XX:+AlwaysPreTouch"})
@Warmup(iterations = 1, time = 1500, timeUnit = TimeUnit.MILLISECONDS)
@Measurement(iterations = 1, time = 300, timeUnit = TimeUnit.MILLISECONDS)
public class Blocking {
  private static final int CALLS_AT_ONCE = 64;

  @Param("50000")
  public int size;

  @Param("0")
  public long sleepNanos;

  private Scheduler workers;
  private long wantSum;
  private long wantInOrder;

  @Setup
  public void setUp() {
    // The shared boundedElastic has ten threads for each core, which may be too few.
    workers = Schedulers.newBoundedElastic(CALLS_AT_ONCE, Integer.MAX_VALUE, "call");
    for (int v = 0; v < size; v++) {
      wantSum += v * 3;
      wantInOrder = inOrder(wantInOrder, v * 3);
    }
  }

  @TearDown
  public void tearDown() {
    workers.dispose();
  }

  @Benchmark
  public void flatMap() {
    Operators.check(wantSum, Operators.sum(Flux.range(0, size).flatMap(this::call, CALLS_AT_ONCE)));
  }

  @Benchmark
  public void flatMapSequential() {
    Flux<Integer> results = Flux.range(0, size).flatMapSequential(this::call, CALLS_AT_ONCE);
    Operators.check(wantInOrder, results.collect(() -> new long[1], (acc, v) -> acc[0] = inOrder(acc[0], v)).map(acc -> acc[0]));
  }

  private Mono<Integer> call(int v) {
    return Mono.fromCallable(() -> {
      TimeUnit.NANOSECONDS.sleep(sleepNanos); // Like Go's, it returns at once for 0.
      return v * 3;
    }).subscribeOn(workers);
  }

  private static long inOrder(long acc, int v) {
    return acc * 31 + v;
  }
}
