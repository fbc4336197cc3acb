package operators_test

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

// keystrokes is a search box: two bursts of typing, with a pause between them.
func keystrokes() flux.Flux[string] {
	return flux.Merge(
		arriving(100, "s"), arriving(200, "sl"), arriving(300, "slu"),
		arriving(1100, "sluic"), arriving(1200, "sluice"),
		flux.Empty[string]().Transform(operators.DelaySubscription[string](2*time.Second)),
	)
}

// arriving emits v after that many milliseconds.
func arriving(ms int, v string) flux.Flux[string] {
	return flux.Just(v).Transform(operators.DelaySubscription[string](time.Duration(ms) * time.Millisecond))
}

// printTimeline runs f in virtual time, and prints when each value or error came.
func printTimeline[T any](f flux.Flux[T]) {
	virtualtime.Simulate(func(ctx context.Context, vt *virtualtime.Scheduler) {
		err := f.ForEach(ctx, func(v T) error {
			fmt.Println(vt.Elapsed(), v)
			return nil
		})
		if err != nil {
			fmt.Println(vt.Elapsed(), err)
		}
	})
}

func ExampleSampleTimeout() {
	searches := keystrokes().Transform(operators.SampleTimeout[string](500 * time.Millisecond))

	printTimeline(searches)
	// Output:
	// 800ms slu
	// 1.7s sluice
}

// The edits never pause for long enough, so MaxWait forces a save.
func ExampleSampleTimeoutWith() {
	changed := flux.Merge(arriving(0, "name"), arriving(400, "email"), arriving(800, "phone"), arriving(1200, "city"))
	saves := changed.Transform(operators.SampleTimeoutWith(operators.SampleConfig[string]{
		Quiet:   500 * time.Millisecond,
		MaxWait: time.Second,
		Merge:   func(old, next string) string { return old + "+" + next },
	}))

	printTimeline(saves)
	// Output:
	// 1s name+email+phone
	// 1.2s city
}

func ExampleSampleTimeoutWhen() {
	searches := keystrokes().Transform(operators.SampleTimeoutWhen(func(text string) flux.Flux[int] {
		if len(text) < 4 { // Probably not finished.
			return flux.Delay(time.Second)
		}
		return flux.Delay(200 * time.Millisecond)
	}))

	printTimeline(searches)
	// Output: 1.4s sluice
}

func ExampleSample() {
	drafts := keystrokes().Transform(operators.Sample[string](250 * time.Millisecond))

	printTimeline(drafts)
	// Output:
	// 250ms sl
	// 500ms slu
	// 1.25s sluice
}

func ExampleSampleFirst() {
	isTyping := keystrokes().Transform(operators.SampleFirst[string](500 * time.Millisecond))

	printTimeline(isTyping)
	// Output:
	// 100ms s
	// 1.1s sluic
}

// The first batch leaves because it is full, and the second because it has waited.
func ExampleBufferTimeout() {
	batches := flux.Pipe(keystrokes(), operators.BufferTimeout[string](3, 500*time.Millisecond))

	printTimeline(batches)
	// Output:
	// 300ms [s sl slu]
	// 1.6s [sluic sluice]
}

func ExampleDelayElements() {
	countdown := flux.Just(3, 2, 1).Transform(operators.DelayElements[int](time.Second))

	printTimeline(countdown)
	// Output:
	// 1s 3
	// 2s 2
	// 3s 1
}

func ExampleDelaySubscription() {
	reminders := flux.Just("stretch", "drink").Transform(operators.DelaySubscription[string](time.Hour))

	printTimeline(reminders)
	// Output:
	// 1h0m0s stretch
	// 1h0m0s drink
}

func ExampleTimeout() {
	impatient := keystrokes().Transform(operators.Timeout[string](500 * time.Millisecond))

	printTimeline(impatient)
	// Output:
	// 100ms s
	// 200ms sl
	// 300ms slu
	// 800ms operators.Timeout: timeout: no value within 500ms
}

func ExampleTimeoutOr() {
	live, cached := arriving(5000, "live price"), flux.Just("cached price")
	price := live.Transform(operators.TimeoutOr(time.Second, cached))

	printTimeline(price)
	// Output: 1s cached price
}

func ExampleTimeoutWhen() {
	chunks := flux.Merge(arriving(3000, "header"), arriving(3500, "page 1"), arriving(9000, "page 2"))
	toConnect := flux.Delay(5 * time.Second)
	betweenChunks := func(string) flux.Flux[int] { return flux.Delay(time.Second) }
	download := chunks.Transform(operators.TimeoutWhen(toConnect, betweenChunks))

	printTimeline(download)
	// Output:
	// 3s header
	// 3.5s page 1
	// 4.5s operators.TimeoutWhen: timeout: no value before the deadline
}

// The source is prompt and the stage below is slow, which trips a timeout only
// if it counts as Reactor's does.
func ExampleEvenUnrequested() {
	paced := flux.Just("first", "second").Transform(
		operators.Timeout[string](time.Second, operators.EvenUnrequested()),
		operators.DelayElements[string](time.Minute),
	)

	printTimeline(paced)
	// Output:
	// 1s operators.Timeout: timeout: no value within 1s
}

// A group ends after a second without a click, and the next click opens a new one.
func ExampleWhileIdle() {
	clicks := flux.Merge(arriving(0, "ada"), arriving(300, "bob"), arriving(600, "ada"), arriving(5000, "ada"))
	visits := flux.Pipe2(clicks,
		operators.GroupBy(func(user string) string { return user }),
		operators.FlatMap(func(user operators.Grouped[string, string]) flux.Flux[string] {
			return flux.Pipe3(user.Flux(),
				operators.TimeoutOr(time.Second, flux.Empty[string](), operators.WhileIdle()),
				operators.Count[string](),
				operators.Map(func(n int) string { return fmt.Sprintf("%s left, clicks: %d", user.Key(), n) }),
			)
		}),
	)

	printTimeline(visits)
	// Output:
	// 1.3s bob left, clicks: 1
	// 1.6s ada left, clicks: 2
	// 5s ada left, clicks: 1
}

// Two pings run at once, so the third starts when the quickest has replied.
func ExampleFlatMap() {
	latency := map[string]int{"tokyo": 300, "paris": 100, "lima": 150}
	ping := func(city string) flux.Flux[string] { return arriving(latency[city], city) }
	replies := flux.Pipe(flux.Just("tokyo", "paris", "lima"), operators.FlatMap(ping, operators.Concurrency(2)))

	printTimeline(replies)
	// Output:
	// 100ms paris
	// 250ms lima
	// 300ms tokyo
}

// The pings run at once, but a reply waits for those ahead of it.
func ExampleFlatMapSequential() {
	latency := map[string]int{"tokyo": 300, "paris": 100, "lima": 150}
	ping := func(city string) flux.Flux[string] { return arriving(latency[city], city) }
	replies := flux.Pipe(flux.Just("paris", "tokyo", "lima"), operators.FlatMapSequential(ping))

	printTimeline(replies)
	// Output:
	// 100ms paris
	// 300ms tokyo
	// 300ms lima
}

func ExampleConcatMap() {
	run := func(step string) flux.Flux[string] { return arriving(1000, step+" done") }
	release := flux.Pipe(flux.Just("build", "test", "deploy"), operators.ConcatMap(run))

	printTimeline(release)
	// Output:
	// 1s build done
	// 2s test done
	// 3s deploy done
}

// Each keystroke cancels the search before it.
func ExampleSwitchMap() {
	search := func(text string) flux.Flux[string] { return arriving(250, "results for "+text) }
	results := flux.Pipe(keystrokes(), operators.SwitchMap(search))

	printTimeline(results)
	// Output:
	// 550ms results for slu
	// 1.45s results for sluice
}

func ExampleMergeWith() {
	mail := flux.Merge(arriving(100, "mail 1"), arriving(300, "mail 2"))
	chat := arriving(200, "chat 1")
	inbox := mail.Transform(operators.MergeWith(chat))

	printTimeline(inbox)
	// Output:
	// 100ms mail 1
	// 200ms chat 1
	// 300ms mail 2
}

func ExampleMapConcurrent() {
	resize := func(ctx context.Context, megabytes int) (string, error) {
		err := scheduler.Sleep(ctx, time.Duration(megabytes)*time.Second)
		return fmt.Sprintf("resized %d MB", megabytes), err
	}
	images := flux.Pipe(flux.Just(3, 1, 2), operators.MapConcurrent(3, resize))

	printTimeline(images)
	// Output:
	// 3s resized 3 MB
	// 3s resized 1 MB
	// 3s resized 2 MB
}

func ExampleUnordered() {
	fetch := func(ctx context.Context, latency time.Duration) (string, error) {
		return "a mirror replied", scheduler.Sleep(ctx, latency)
	}
	mirrors := flux.Just(3*time.Second, time.Second, 2*time.Second)
	replies := flux.Pipe(mirrors, operators.MapConcurrent(3, fetch, operators.Unordered()))

	printTimeline(replies)
	// Output:
	// 1s a mirror replied
	// 2s a mirror replied
	// 3s a mirror replied
}

// Ticks that come while the slow stage is busy wait for it. A third waiting tick
// would be an overflow.
func ExampleOnBackpressureBuffer() {
	handled := flux.Interval(time.Second).Transform(
		operators.Take[int](3),
		operators.OnBackpressureBuffer[int](2),
		operators.DelayElements[int](3500*time.Millisecond),
	)

	printTimeline(handled)
	// Output:
	// 4.5s 0
	// 8s 1
	// 11.5s 2
}

// Ticks that come while the slow stage is busy are dropped.
func ExampleOnBackpressureDrop() {
	handled := flux.Interval(time.Second).Transform(
		operators.OnBackpressureDrop[int](),
		operators.DelayElements[int](2400*time.Millisecond),
		operators.Take[int](3),
	)

	printTimeline(handled)
	// Output:
	// 3.4s 0
	// 6.4s 3
	// 9.4s 6
}

// Whenever the slow stage is free, it goes straight on with the latest tick.
func ExampleOnBackpressureLatest() {
	handled := flux.Interval(time.Second).Transform(
		operators.OnBackpressureLatest[int](),
		operators.DelayElements[int](2400*time.Millisecond),
		operators.Take[int](3),
	)

	printTimeline(handled)
	// Output:
	// 3.4s 0
	// 5.8s 2
	// 8.2s 4
}

func ExampleShare() {
	prices := flux.Interval(time.Second).Transform(
		operators.Take[int](3),
		operators.DoOnSubscribe[int](func() { fmt.Println("connecting") }),
		operators.Share[int](),
	)
	viewer := func(name string) flux.Flux[string] {
		return flux.Pipe(prices, operators.Map(func(n int) string { return fmt.Sprint(name, " sees ", n) }))
	}
	late := viewer("bob").Transform(operators.DelaySubscription[string](2500 * time.Millisecond))
	both := flux.Merge(viewer("ada"), late)

	printTimeline(both)
	// Output:
	// connecting
	// 1s ada sees 0
	// 2s ada sees 1
	// 3s ada sees 2
	// 3s bob sees 2
}
