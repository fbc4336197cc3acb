package admin

import (
	_ "embed"
	"fmt"
	"html/template"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

//go:embed page.html
var pageSource string

func parsePage() *template.Template { return template.Must(template.New("page").Parse(pageSource)) }

// The page runs no script and names no URL, so it works wherever it is mounted.
const pagePolicy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; " +
	"form-action 'self'; frame-ancestors 'none'; base-uri 'none'"

type row struct {
	status
	Label  string // the name, as valid UTF-8
	Value  string // the name, quoted in ASCII, since a browser would change its line ends and stray bytes
	Shared bool
}

func (a *admin) showPage(w http.ResponseWriter) {
	var rows []row
	for i, s := range a.statuses() {
		rows = append(rows, row{status: s, Label: strings.ToValidUTF8(s.Name, "\uFFFD"), Value: strconv.QuoteToASCII(s.Name)})
		if i > 0 && rows[i-1].Name == s.Name {
			rows[i-1].Shared, rows[i].Shared = true, true
		}
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", pagePolicy)
	_ = a.page.Execute(w, rows) // It fails only if the client has gone.
}

// pressButton takes the page's form, and sends the browser back to that row.
func (a *admin) pressButton(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 1<<16)
	enable := r.PostFormValue("enable")
	name, err := strconv.Unquote(enable + r.PostFormValue("disable"))
	if err != nil {
		writeJSON(w, http.StatusBadRequest, problem{
			Error: "this is not the page's form; use POST /handlers/{name}/enable or /handlers/{name}/disable",
		})
		return
	}
	if a.set(w, name, enable != "") {
		first := slices.IndexFunc(a.handlers, func(h Managed) bool { return h.Name() == name })
		// Not http.Redirect, which would resolve it against the stripped path.
		w.Header().Set("Location", fmt.Sprint("#row", first))
		w.WriteHeader(http.StatusSeeOther)
	}
}
