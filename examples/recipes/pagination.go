package main

import (
	"context"
	"fmt"
	"io"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
)

type page struct {
	items []string
	next  string // the cursor of the next page, or empty on the last
}

// listAll emits the items of every page. It fetches a page only once the items before
// it have been taken.
func listAll(fetch func(ctx context.Context, cursor string) (page, error)) flux.Flux[string] {
	pageAt := func(cursor string) flux.Flux[page] {
		return flux.Go(func(ctx context.Context) (page, error) { return fetch(ctx, cursor) })
	}
	return flux.Pipe2(pageAt(""),
		operators.Expand(func(p page) flux.Flux[page] {
			if p.next == "" {
				return flux.Empty[page]()
			}
			return pageAt(p.next)
		}),
		operators.ConcatMap(func(p page) flux.Flux[string] { return flux.FromSlice(p.items) }),
	)
}

func showPagination(ctx context.Context, out io.Writer) error {
	pages := map[string]page{
		"":   {[]string{"ada", "bob"}, "p2"},
		"p2": {nil, "p3"},
		"p3": {[]string{"cy"}, ""},
	}
	users, err := listAll(func(_ context.Context, cursor string) (page, error) { return pages[cursor], nil }).Collect(ctx)
	fmt.Fprintln(out, users)
	return err
}
