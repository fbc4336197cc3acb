package admin

import (
	"crypto/rand"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	//go:embed page/*.html
	pageTemplates embed.FS
	//go:embed page/page.css
	pageStyle template.CSS
	//go:embed page/charts.js
	chartsScript template.JS
	//go:embed page/live.js
	liveScript template.JS
)

func parsePage() *template.Template {
	return template.Must(template.New("page.html").
		Funcs(template.FuncMap{"number": formatNumber, "duration": formatDuration}).
		ParseFS(pageTemplates, "page/*.html"))
}

// The page holds its own style and script, and fetches only its own address, so it
// works wherever it is mounted. No script runs without the response's nonce.
const pagePolicy = "default-src 'none'; script-src 'nonce-%s'; connect-src 'self'; style-src 'unsafe-inline'; " +
	"img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"

// A card is the part of the page that shows one handler.
type card struct {
	report
	Label  string // the name, as valid UTF-8
	Value  string // the name, quoted in ASCII, since a browser would change its line ends and stray bytes
	Shared bool   // whether another handler has the same name
}

// Badge is the one word that sums the handler up.
func (c card) Badge() string {
	switch {
	case c.HasStatus():
		return c.Health
	case c.Enabled:
		return "enabled"
	default:
		return "disabled"
	}
}

func (a *admin) showPage(w http.ResponseWriter) {
	var cards []card
	for i, r := range a.reports() {
		cards = append(cards, card{report: r, Label: strings.ToValidUTF8(r.Name, "\uFFFD"), Value: strconv.QuoteToASCII(r.Name)})
		if i > 0 && cards[i-1].Name == r.Name {
			cards[i-1].Shared, cards[i].Shared = true, true
		}
	}
	page := struct {
		Cards  []card
		Style  template.CSS
		Script template.JS
		Nonce  string
	}{cards, pageStyle, chartsScript + liveScript, rand.Text()}
	setContentType(w, "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", fmt.Sprintf(pagePolicy, page.Nonce))
	_ = a.page.Execute(w, page) // It fails only if the client has gone.
}

// pressButton takes the page's form, and sends the browser back to that card.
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

// formatNumber puts a comma between each group of three digits.
func formatNumber(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// formatDuration keeps only the digits that matter at a glance.
func formatDuration(s seconds) string {
	d := time.Duration(s)
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	default:
		return d.Round(time.Second).String()
	}
}
