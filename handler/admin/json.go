package admin

import (
	"encoding/json"
	"net/http"
	"time"
)

// A problem is the body of an answer that refuses a request.
type problem struct {
	Error string   `json:"error"`
	Known []string `json:"known,omitzero"`
}

// seconds is a duration that JSON gives as a number of seconds.
type seconds time.Duration

func (s seconds) MarshalJSON() ([]byte, error) { return json.Marshal(time.Duration(s).Seconds()) }

func writeJSON(w http.ResponseWriter, code int, body any) {
	setContentType(w, "application/json")
	w.WriteHeader(code)
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(body) // It fails only if the client has gone.
}

// setContentType also forbids the browser to guess another type from the users' text.
func setContentType(w http.ResponseWriter, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
}
