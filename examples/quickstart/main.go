// Quickstart debounces what is typed into a channel.
package main

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
)

func main() {
	typed := make(chan string)
	go func() {
		defer close(typed)
		for _, text := range []string{"s", "slu", "sluice"} {
			typed <- text
		}
	}()

	searches, wait := flux.Pipe2(flux.FromChan(typed),
		operators.SampleTimeout[string](time.Second), // wait for a pause in typing
		operators.Map(strings.ToUpper),
	).Chan(context.Background())

	for search := range searches {
		fmt.Println(search) // SLUICE
	}
	if err := wait(); err != nil {
		log.Fatal(err)
	}
}
