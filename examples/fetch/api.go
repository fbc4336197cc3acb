package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"
)

const (
	pages    = 5
	pageSize = 10
)

type page struct {
	IDs  []int
	Next string
}

type item struct {
	ID   int
	Name string
}

// unreliableAPI takes a while over every request. Of the paths that it is asked for
// the first time, it fails every seventh and never answers every eleventh.
type unreliableAPI struct {
	routes http.ServeMux

	mu           sync.Mutex
	seen         map[string]bool
	failed, hung int
}

func newUnreliableAPI() *unreliableAPI {
	api := &unreliableAPI{seen: map[string]bool{}}
	api.serve("GET /pages/{n}", func(n int) any {
		var p page
		for i := range pageSize {
			p.IDs = append(p.IDs, n*pageSize+i)
		}
		if n+1 < pages {
			p.Next = fmt.Sprint("/pages/", n+1)
		}
		return p
	})
	api.serve("GET /items/{n}", func(n int) any { return item{n, fmt.Sprint("item ", n)} })
	return api
}

func (a *unreliableAPI) serve(pattern string, answer func(n int) any) {
	a.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		n, err := strconv.Atoi(r.PathValue("n"))
		if err != nil {
			http.NotFound(w, r)
			return
		}
		_ = json.NewEncoder(w).Encode(answer(n)) // The client may have given up.
	})
}

func (a *unreliableAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	fail, hang := a.decide(r.URL.Path)
	var answered <-chan time.Time
	if !hang {
		answered = time.After(20 * time.Millisecond)
	}
	select {
	case <-r.Context().Done():
	case <-answered:
		if fail {
			http.Error(w, "try again", http.StatusServiceUnavailable)
		} else {
			a.routes.ServeHTTP(w, r)
		}
	}
}

func (a *unreliableAPI) decide(path string) (fail, hang bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.seen[path] {
		return false, false
	}
	a.seen[path] = true
	if fail, hang = len(a.seen)%7 == 0, len(a.seen)%11 == 0; hang {
		a.hung++
	} else if fail {
		a.failed++
	}
	return fail, hang
}

func (a *unreliableAPI) trouble() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return fmt.Sprintf("%d requests that failed and %d that hung", a.failed, a.hung)
}
