package operators_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

// unsteadyCall fails that many times before it succeeds, and prints each attempt.
func unsteadyCall(failures int) flux.Flux[string] {
	return flux.FromFunc(func(ctx context.Context) (string, error) {
		fmt.Println("calling at", scheduler.Now(ctx).Format(time.TimeOnly))
		if failures--; failures >= 0 {
			return "", errors.New("busy")
		}
		return "ok", nil
	})
}

func ExampleRetry() {
	virtualtime.Simulate(func(ctx context.Context, _ *virtualtime.Scheduler) {
		reply := unsteadyCall(1).Transform(operators.Retry[string](3))

		fmt.Println(reply.Collect(ctx))
	})
	// Output:
	// calling at 00:00:00
	// calling at 00:00:00
	// [ok] <nil>
}

func ExampleRetryWhen() {
	virtualtime.Simulate(func(ctx context.Context, _ *virtualtime.Scheduler) {
		reply := unsteadyCall(3).Transform(operators.RetryWhen[string](operators.Backoff(5, time.Second).Jitter(0)))

		fmt.Println(reply.Collect(ctx))
	})
	// Output:
	// calling at 00:00:00
	// calling at 00:00:01
	// calling at 00:00:03
	// calling at 00:00:07
	// [ok] <nil>
}

func ExampleBackoff() {
	virtualtime.Simulate(func(ctx context.Context, _ *virtualtime.Scheduler) {
		policy := operators.Backoff(5, 10*time.Second).
			MaxBackoff(15 * time.Second).
			Jitter(0).
			Filter(func(err error) bool { return !errors.Is(err, os.ErrPermission) }).
			BeforeRetry(func(s operators.RetrySignal) { fmt.Println("failed:", s.Failure) })
		reply := unsteadyCall(2).Transform(operators.RetryWhen[string](policy))

		fmt.Println(reply.Collect(ctx))
	})
	// Output:
	// calling at 00:00:00
	// failed: busy
	// calling at 00:00:10
	// failed: busy
	// calling at 00:00:25
	// [ok] <nil>
}

func ExampleFixedDelay() {
	virtualtime.Simulate(func(ctx context.Context, _ *virtualtime.Scheduler) {
		reply := unsteadyCall(9).Transform(operators.RetryWhen[string](operators.FixedDelay(2, time.Minute)))

		_, err := reply.Collect(ctx)
		fmt.Println(err)
	})
	// Output:
	// calling at 00:00:00
	// calling at 00:01:00
	// calling at 00:02:00
	// operators.RetryWhen: retries exhausted (2/2): busy
}

// The connection keeps dropping, but each message earns it another retry.
func ExampleMaxRetries() {
	connection := flux.Concat(flux.Just("message"), flux.Error[string](io.ErrUnexpectedEOF))
	messages := connection.Transform(
		operators.RetryWhen[string](operators.MaxRetries(1).Transient()),
		operators.Take[string](3),
	)

	fmt.Println(messages.Collect(context.Background()))
	// Output: [message message message] <nil>
}

func ExampleOnErrorResume() {
	settings := flux.Error[string](os.ErrNotExist)
	withDefaults := settings.Transform(operators.OnErrorResume(func(err error) flux.Flux[string] {
		if errors.Is(err, os.ErrNotExist) {
			return flux.Just("theme=light", "font=12")
		}
		return flux.Error[string](err)
	}))

	fmt.Println(withDefaults.Collect(context.Background()))
	// Output: [theme=light font=12] <nil>
}

func ExampleOnErrorReturn() {
	port := flux.Pipe2(flux.Just("http"), operators.TryMap(strconv.Atoi), operators.OnErrorReturn(8080, strconv.ErrSyntax))

	fmt.Println(port.Collect(context.Background()))
	// Output: [8080] <nil>
}

func ExampleOnErrorComplete() {
	lines := flux.Concat(flux.Just("first", "last"), flux.Error[string](io.EOF))
	file := lines.Transform(operators.OnErrorComplete[string](io.EOF))

	fmt.Println(file.Collect(context.Background()))
	// Output: [first last] <nil>
}

func ExampleOnErrorMap() {
	users := flux.Error[string](os.ErrPermission).Transform(
		operators.OnErrorMap[string](func(err error) error { return fmt.Errorf("listing users: %w", err) }),
	)

	fmt.Println(users.Collect(context.Background()))
	// Output: [] listing users: permission denied
}

func ExampleOnErrorContinue() {
	ports := flux.Pipe2(flux.Just("80", "http", "443"),
		operators.TryMap(strconv.Atoi),
		operators.OnErrorContinue[int](func(_ error, value any) { fmt.Println("skipped", value) }),
	)

	fmt.Println(ports.Collect(context.Background()))
	// Output:
	// skipped http
	// [80 443] <nil>
}

// A Flux that is handed to other code can keep its errors from being skipped
// there.
func ExampleOnErrorStop() {
	strict := flux.Pipe2(flux.Just("80", "http", "443"), operators.TryMap(strconv.Atoi), operators.OnErrorStop[int]())
	ports := strict.Transform(operators.OnErrorContinue[int](func(_ error, value any) { fmt.Println("skipped", value) }))

	fmt.Println(ports.Collect(context.Background()))
	// Output: [80] strconv.Atoi: parsing "http": invalid syntax
}
