package admin

import (
	"encoding/json"
	"net/http"
)

// status is a handler as the API and the page show it.
type status struct {
	Name         string `json:"name"`
	Enabled      bool   `json:"enabled"`
	Accepted     int64  `json:"accepted"`
	Pending      int64  `json:"pending"`
	Handled      int64  `json:"handled"`
	Superseded   int64  `json:"superseded"`
	Skipped      int64  `json:"skipped"`
	Failed       int64  `json:"failed"`
	Abandoned    int64  `json:"abandoned"`
	Refused      int64  `json:"refused"`
	Retries      int64  `json:"retries"`
	Partitions   int64  `json:"partitions"`
	DebounceKeys int64  `json:"debounceKeys"`
}

type problem struct {
	Error string   `json:"error"`
	Known []string `json:"known,omitzero"`
}

func (a *admin) statuses() []status {
	all := make([]status, len(a.handlers))
	for i, h := range a.handlers {
		s := h.Stats()
		all[i] = status{
			Name: h.Name(), Enabled: s.Enabled, Accepted: s.Accepted, Pending: s.Pending,
			Handled: s.Handled, Superseded: s.Superseded, Skipped: s.Skipped, Failed: s.Failed, Abandoned: s.Abandoned,
			Refused: s.Refused, Retries: s.Retries, Partitions: s.Partitions, DebounceKeys: s.DebounceKeys,
		}
	}
	return all
}

func writeJSON(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(body) // It fails only if the client has gone.
}
