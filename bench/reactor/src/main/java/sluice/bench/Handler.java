package sluice.bench;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import org.openjdk.jmh.annotations.*;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.publisher.Sinks;
import reactor.core.scheduler.Scheduler;
import reactor.core.scheduler.Schedulers;
import reactor.util.retry.Retry;

/**
 * The debouncing parallel handler on Reactor, with its default properties and no
 * logging. An operation emits {@code size} events, completes the sink and drains.
 */
@State(Scope.Benchmark)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.NANOSECONDS)
@Fork(value = 1, jvmArgs = {"-Xms1g", "-Xmx1g", "-XX:+UseParallelGC", "-XX:+AlwaysPreTouch"})
@Warmup(iterations = 1, time = 4)
@Measurement(iterations = 1, time = 1)
public class Handler {
  private static final int BUFFER = 10_000;
  private static final int QUEUE_CAP = 20_000;
  private static final int WORKERS_PER_CORE = 5;
  /** The default. Were it to follow a short debounce, partitions would expire and lose events. */
  private static final Duration TIME_TO_LIVE = Duration.ofSeconds(20);
  private static final long POLL_NANOS = 100_000;
  private static final long MAX_POLLS = 100_000; // This is at least ten seconds.
  private static final Retry RETRY = Retry.backoff(3, Duration.ofSeconds(1));

  record Event(String partition, String debounce, int key, int seq) {}

  @Param("200000")
  public int size;

  @Param("200")
  public int perKey;

  @Param("2000000")
  public long debounceMicros;

  /** Whether a key's next event is held back until its last has been handled. */
  @Param("false")
  public boolean inTurn;

  @Param("1")
  public int publishers;

  @Param("true")
  public boolean twoKeys;

  private Event[] events;
  private Duration quiet;
  private Scheduler workers;
  private ExecutorService publisherThreads;
  private AtomicIntegerArray lastHandled;
  private final AtomicReference<Throwable> fault = new AtomicReference<>();

  @Setup
  public void setUp() {
    events = new Event[size / perKey];
    for (int key = 0; key < events.length; key++) {
      events[key] = new Event("partition-" + key, "key-" + key, key, 0);
    }
    quiet = Duration.ofNanos(debounceMicros * 1000);
    workers = Schedulers.newBoundedElastic(WORKERS_PER_CORE * Runtime.getRuntime().availableProcessors(), QUEUE_CAP, "handler");
    publisherThreads = Executors.newFixedThreadPool(publishers);
  }

  @TearDown
  public void tearDown() {
    workers.dispose();
    publisherThreads.shutdownNow();
  }

  @Benchmark
  public void flood() throws Exception {
    lastHandled = new AtomicIntegerArray(events.length);
    Sinks.Many<Event> sink = Sinks.unsafe().many().multicast().onBackpressureBuffer(BUFFER);
    CompletableFuture<Void> drained = pipeline(sink.asFlux()).then().toFuture();

    List<Callable<Void>> jobs = new ArrayList<>();
    for (int p = 0; p < publishers; p++) {
      int publisher = p;
      jobs.add(() -> publish(sink, publisher));
    }
    for (Future<Void> job : publisherThreads.invokeAll(jobs)) {
      job.get();
    }
    // Waiting keeps completion from racing with the last quiet periods, which end about now.
    for (int key = 0; inTurn && key < events.length; key++) {
      awaitHandled(key, perKey);
    }
    sink.tryEmitComplete().orThrow();
    drained.get();
    check();
  }

  private Flux<Event> pipeline(Flux<Event> source) {
    return source
        .groupBy(Event::partition)
        .map(partition -> partition.timeout(TIME_TO_LIVE))
        .parallel()
        .runOn(workers)
        .flatMap(partition -> debounce(partition).publishOn(workers).flatMap(this::handleWithRetry))
        .sequential()
        .onErrorContinue((error, value) -> {
          if (!(error instanceof TimeoutException)) {
            fault.set(error);
          }
        });
  }

  /** With one key function the inner groupBy is left out, as it is in Sluice. */
  private Flux<Event> debounce(Flux<Event> partition) {
    return twoKeys ? partition.groupBy(Event::debounce).flatMap(this::lastOfBurst) : lastOfBurst(partition);
  }

  private Flux<Event> lastOfBurst(Flux<Event> ofOneKey) {
    return ofOneKey.sampleTimeout(event -> Mono.delay(quiet));
  }

  private Mono<Event> handleWithRetry(Event event) {
    return Mono.fromCallable(() -> handle(event)).retryWhen(RETRY);
  }

  private Event handle(Event event) {
    if (lastHandled.getAndSet(event.key(), event.seq()) >= event.seq()) {
      fault.set(new IllegalStateException(event + " was handled twice or out of order"));
    }
    return event;
  }

  private Void publish(Sinks.Many<Event> sink, int publisher) {
    for (int seq = 1; seq <= perKey; seq++) {
      for (int key = publisher; key < events.length; key += publishers) {
        if (inTurn) {
          awaitHandled(key, seq - 1);
        }
        emit(sink, new Event(events[key].partition(), events[key].debounce(), key, seq));
      }
    }
    return null;
  }

  /** It polls as the Go publishers do. Every event of a key is awaited, so none is lost unnoticed. */
  private void awaitHandled(int key, int seq) {
    for (long polls = 0; lastHandled.get(key) < seq; polls++) {
      if (polls == MAX_POLLS) {
        throw new IllegalStateException("event " + seq + " of key " + key + " was never handled", fault.get());
      }
      LockSupport.parkNanos(POLL_NANOS);
    }
  }

  /** A bare tryEmitNext would lose the event if publishers collide or the buffer is full. */
  private static void emit(Sinks.Many<Event> sink, Event event) {
    synchronized (sink) {
      Sinks.EmitResult result;
      while ((result = sink.tryEmitNext(event)) == Sinks.EmitResult.FAIL_OVERFLOW) {
        Thread.yield();
      }
      result.orThrow();
    }
  }

  private void check() {
    if (fault.get() != null) {
      throw new IllegalStateException("the pipeline went wrong", fault.get());
    }
    for (int key = 0; key < events.length; key++) {
      if (lastHandled.get(key) != perKey) {
        throw new IllegalStateException("key " + key + " ended with event " + lastHandled.get(key) + ", want " + perKey);
      }
    }
  }
}
