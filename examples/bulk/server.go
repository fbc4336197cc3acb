package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
)

// A server stands in for a search engine. It is too busy for one document in ten, the
// first time that it is sent.
type server struct {
	mu              sync.Mutex
	versions        map[string]int
	rejected        map[string]bool
	requests, items int
}

func newServer() *server { return &server{versions: map[string]int{}, rejected: map[string]bool{}} }

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var documents []document
	if err := json.NewDecoder(r.Body).Decode(&documents); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	_ = json.NewEncoder(w).Encode(s.store(documents)) // A client that gets no answer sends them again.
}

func (s *server) store(documents []document) (statuses []int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
	s.items += len(documents)
	for _, d := range documents {
		if strings.HasSuffix(d.ID, "7") && !s.rejected[d.ID] {
			s.rejected[d.ID] = true
			statuses = append(statuses, http.StatusTooManyRequests)
		} else {
			s.versions[d.ID] = d.Version
			statuses = append(statuses, http.StatusOK)
		}
	}
	return statuses
}

func (s *server) summary() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return fmt.Sprintf("%d items were sent in %d requests, and %d were rejected", s.items, s.requests, len(s.rejected))
}

func (s *server) has(truth map[string]int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Equal(s.versions, truth)
}
