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
	//go:embed page/patch.js
	patchScript template.JS
	//go:embed page/request.js
	requestScript template.JS
	//go:embed page/live.js
	liveScript template.JS
	//go:embed page/buttons.js
	buttonsScript template.JS
)

func parsePage() *template.Template {
	return template.Must(template.New("page.html").
		Funcs(template.FuncMap{"number": formatNumber, "duration": formatDuration, "join": strings.Join}).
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

	CanRevisit bool
}

// Badges are the most pressing condition, and the handler's state if that would hide it.
func (c card) Badges() []string {
	if c.State == "running" || c.State == c.Health {
		return []string{c.Health}
	}
	return []string{c.Health, c.State}
}

// NoWorkerIsFree leaves out a handler that is busy but keeps up.
func (c card) NoWorkerIsFree() bool {
	return (c.Stuck || c.Behind) && c.Workers > 0 && c.BusyWorkers >= c.Workers
}

// WhileDisabled is what becomes of the handler's events if it is disabled now.
func (c card) WhileDisabled() string {
	switch {
	case c.CatchUpKeys != 0 && c.Redelivered:
		return "redelivered"
	case c.CatchUpKeys == 0, c.State == "draining":
		return "dropped"
	default:
		return "kept"
	}
}

func (a *admin) showPage(w http.ResponseWriter) {
	var cards []card
	for i, r := range a.reports() {
		_, revisits := a.handlers[i].(revisiter)
		cards = append(cards, card{
			report: r, Label: strings.ToValidUTF8(r.Name, "\uFFFD"), Value: strconv.QuoteToASCII(r.Name),
			CanRevisit: revisits && r.Enabled,
		})
		if i > 0 && cards[i-1].Name == r.Name {
			cards[i-1].Shared, cards[i].Shared = true, true
		}
	}
	page := struct {
		Cards   []card
		Started time.Time
		Uptime  seconds
		Style   template.CSS
		Script  template.JS
		Nonce   string
	}{
		cards, a.started, seconds(time.Since(a.started).Truncate(time.Second)),
		pageStyle, chartsScript + patchScript + requestScript + liveScript + buttonsScript, rand.Text(),
	}
	setContentType(w, "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", fmt.Sprintf(pagePolicy, page.Nonce))
	_ = a.page.Execute(w, page) // It fails only if the client has gone.
}

// pressButton takes the page's form, and sends the browser back to that card. The page's
// script is given the page itself, so to the script any redirect is somebody else's.
func (a *admin) pressButton(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 1<<16)
	name, asked, ok := parseForm(r)
	switch {
	case !ok:
		writeJSON(w, http.StatusBadRequest, problem{Error: "this is not the page's form; the API has " + actionRoutes})
	case !a.act(w, name, asked):
	case r.PostForm.Has("script"):
		a.showPage(w)
	default:
		first := slices.IndexFunc(a.handlers, func(h Managed) bool { return h.Name() == name })
		// Not http.Redirect, which would resolve it against the stripped path.
		w.Header().Set("Location", fmt.Sprint("#row", first))
		w.WriteHeader(http.StatusSeeOther)
	}
}

// parseForm reports false unless exactly one button was pressed.
func parseForm(r *http.Request) (name string, asked action, ok bool) {
	var quoted string
	for _, button := range []action{enable, disable, revisit} {
		if value := r.PostFormValue(string(button)); value != "" {
			quoted, asked = quoted+value, button
		}
	}
	name, err := strconv.Unquote(quoted)
	return name, asked, err == nil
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
