// Command recipes runs eight short programs, each in a file of its own, for jobs that
// come up again and again. In each file the first function is the recipe, and the rest
// tries it on a pretend service.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
)

var demos = []struct {
	name string
	run  func(context.Context, io.Writer) error
}{
	{"pagination", showPagination},
	{"token", showToken},
	{"hedge", showHedge},
	{"polling", showPolling},
	{"bulk", showBulk},
	{"rate limit", showRateLimit},
	{"transaction", showTransaction},
	{"events", showEvents},
}

func main() {
	for _, demo := range demos {
		fmt.Printf("== %s\n", demo.name)
		if err := demo.run(context.Background(), os.Stdout); err != nil {
			log.Fatal(err)
		}
	}
}
