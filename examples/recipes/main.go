// Command recipes holds functions to copy into your own program.
//
// Most stand in for a name of Reactor's that Sluice does not have. docs/porting.md says
// which file has which, and testdata/README.md how they are checked against Reactor.
//
// The other eight files are short programs for jobs that come up again and again, which
// this command runs. In each the first function is the recipe, and the rest tries it on
// a pretend service.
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
