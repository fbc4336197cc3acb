package admin_test

import (
	"context"
	"encoding/json"
	"html"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/admin"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var awkwardNames = []string{
	"orders/eu", "/", "a//b", "..", "x/enable", "two words", "a+b&c=d", "100%", "%2F", "why?#", "Größe 注文",
	`<script>alert("x")</script>`, "line\nbreak", "bad\xffbyte",
}

func pipelines(t *testing.T, switches *handler.DisablingService, names ...string) (all []admin.Managed) {
	t.Helper()
	for _, name := range names {
		p, err := handler.NewPipeline(handler.Config[string]{
			Name:         name,
			PartitionKey: func(s string) string { return s },
			Handle:       func(context.Context, string) error { return nil },
			Disabling:    switches,
			Logger:       slog.New(slog.DiscardHandler),
		})
		require.NoError(t, err)
		all = append(all, p)
	}
	return all
}

func open(t *testing.T, names ...string) (http.Handler, *handler.DisablingService) {
	t.Helper()
	switches := handler.NewDisablingService()
	h, err := admin.New(admin.NoAuthoriser, switches, pipelines(t, switches, names...)...)
	require.NoError(t, err)
	return h, switches
}

// send takes the request's headers as pairs of name and value.
func send(h http.Handler, method, target, form string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, target, strings.NewReader(form))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

// firstButton returns the form that a browser sends for it.
func firstButton(t *testing.T, page string) string {
	t.Helper()
	button := regexp.MustCompile(`<button name="(\w+)" value="([^"]*)"`).FindStringSubmatch(page)
	require.NotNil(t, button, page)
	return url.Values{button[1]: {html.UnescapeString(button[2])}}.Encode()
}

func TestEveryCountIsShownUnderItsName(t *testing.T) {
	_, switches := open(t, "fixed")
	h, err := admin.New(admin.NoAuthoriser, switches, fake{name: "fixed", stats: handler.Stats{
		Accepted: 21, Handled: 1, Superseded: 2, Skipped: 3, Failed: 4, Abandoned: 5, Pending: 6,
		Refused: 7, Retries: 8, Partitions: 9, DebounceKeys: 10, KeptFailed: 11, KeptDisabled: 12, Enabled: true,
	}})
	require.NoError(t, err)

	w := send(h, "GET", "/handlers", "")
	assert.Equal(t, "application/json", w.Header().Get("Content-Type"))
	assert.Equal(t, "no-store", w.Header().Get("Cache-Control"))
	assert.Subset(t, decode[map[string]any](t, w.Body.String()), map[string]any{
		"name": "fixed", "enabled": true, "accepted": 21.0, "handled": 1.0, "superseded": 2.0,
		"skipped": 3.0, "failed": 4.0, "abandoned": 5.0, "pending": 6.0, "refused": 7.0, "retries": 8.0,
		"partitions": 9.0, "debounceKeys": 10.0, "keptFailed": 11.0, "keptDisabled": 12.0,
	})

	var shown []string
	for _, m := range regexp.MustCompile(`<dt>([^<]*)</dt><dd[^>]*>([1-9]\d*)<`).FindAllStringSubmatch(send(h, "GET", "/", "").Body.String(), -1) {
		shown = append(shown, m[1]+" "+m[2])
	}
	assert.Equal(t, []string{
		"Accepted 21", "Pending 6", "Handled 1", "Superseded 2", "Skipped (lost) 3", "Failed 4", "Abandoned 5",
		"Refused 7", "Retries 8", "Partitions 9", "Debounce keys 10",
	}, shown)
}

func TestWithNoHandlers(t *testing.T) {
	h, _ := open(t)
	assert.JSONEq(t, `[]`, send(h, "GET", "/handlers", "").Body.String())
	assert.Contains(t, send(h, "GET", "/", "").Body.String(), "There are no handlers.")
	assert.JSONEq(t, `{"error": "unknown handler \"x\"", "known": []}`, send(h, "POST", "/handlers/x/enable", "").Body.String())
}

func TestAnyNameCanBeSwitchedUnderAnyMount(t *testing.T) {
	for _, prefix := range []string{"/ops/admin", "/ops/admin/"} {
		h, switches := open(t, awkwardNames...)
		mux := http.NewServeMux()
		mux.Handle("/ops/admin/", http.StripPrefix(prefix, h))
		assert.Contains(t, send(mux, "GET", "/ops/admin/", "").Body.String(), "<h1>")
		for _, name := range awkwardNames {
			path := "/ops/admin/handlers/" + strings.ReplaceAll(url.PathEscape(name), ".", "%2E")
			assert.Equal(t, http.StatusOK, send(mux, "POST", path+"/disable", "").Code, name)
			assert.Equal(t, []string{name}, switches.Disabled())
			assert.Equal(t, http.StatusOK, send(mux, "POST", path+"/enable", "").Code, name)
			assert.Empty(t, switches.Disabled())
		}
	}
}

func TestButtonsSwitchAnyNameAndLeadBackToThePage(t *testing.T) {
	for _, name := range awkwardNames {
		h, switches := open(t, name)
		server := httptest.NewServer(http.StripPrefix("/ops", h))
		page := send(h, "GET", "/", "").Body.String()
		for _, path := range []string{"/ops/", "/ops"} {
			before := switches.IsEnabled(name)
			response, err := server.Client().Post(server.URL+path, "application/x-www-form-urlencoded",
				strings.NewReader(firstButton(t, page)))
			require.NoError(t, err)
			body, err := io.ReadAll(response.Body)
			require.NoError(t, err)
			require.NoError(t, response.Body.Close())
			page = string(body)
			assert.Equal(t, "GET "+path, response.Request.Method+" "+response.Request.URL.Path)
			assert.Equal(t, !before, switches.IsEnabled(name), name)
		}
		server.Close()
	}
}

func TestNamesStayText(t *testing.T) {
	h, _ := open(t, awkwardNames...)
	w := send(h, "GET", "/", "")
	assert.Equal(t, 1, strings.Count(w.Body.String(), "<script"), "only the page's own")
	assert.Contains(t, w.Body.String(), "&lt;script&gt;")
	assert.Contains(t, w.Body.String(), "bad\uFFFDbyte")
	assert.Contains(t, w.Header().Get("Content-Security-Policy"), "frame-ancestors 'none'")
	for _, w := range []*httptest.ResponseRecorder{send(h, "GET", "/handlers", ""), send(h, "POST", "/handlers/%3Cscript%3E/enable", "")} {
		assert.NotContains(t, w.Body.String(), "<script")
		assert.Equal(t, "nosniff", w.Header().Get("X-Content-Type-Options"))
	}
}

func TestHandlersThatShareANameAreListedAndSwitchedTogether(t *testing.T) {
	h, _ := open(t, "twin", "single", "twin")
	type state struct {
		Name    string
		Enabled bool
	}
	states := func(w *httptest.ResponseRecorder) (all []state) {
		require.NoError(t, json.Unmarshal(w.Body.Bytes(), &all))
		return all
	}
	assert.Equal(t, []state{{"twin", false}, {"twin", false}}, states(send(h, "POST", "/handlers/twin/disable", "")))
	assert.Equal(t, []state{{"single", true}, {"twin", false}, {"twin", false}}, states(send(h, "GET", "/handlers", "")))
	assert.Equal(t, 2, strings.Count(send(h, "GET", "/", "").Body.String(), "shares its name"))
}

type revisitable struct {
	fake
	revisits *int
}

func (r revisitable) RevisitNow() { *r.revisits++ }

func TestRevisit(t *testing.T) {
	_, switches := open(t, "twin", "other", "plain")
	var twins, others int
	stale := fake{"twin", handler.Stats{Enabled: true, KeptFailed: 1}, handler.Status{State: handler.Running}}
	h, err := admin.New(admin.NoAuthoriser, switches, revisitable{stale, &twins}, revisitable{stale, &twins},
		revisitable{fake{name: "other"}, &others}, fake{"plain", stale.stats, stale.status})
	require.NoError(t, err)
	assert.Equal(t, 2, strings.Count(send(h, "GET", "/", "").Body.String(), `<button name="revisit"`))
	assert.Equal(t, http.StatusOK, send(h, "POST", "/handlers/twin/revisit", "").Code)
	assert.Equal(t, http.StatusSeeOther, send(h, "POST", "/", `revisit="twin"`).Code)

	require.NoError(t, switches.Disable("twin"))
	for name, says := range map[string]string{"twin": "is disabled", "plain": "no RevisitNow"} {
		w := send(h, "POST", "/handlers/"+name+"/revisit", "")
		assert.Equal(t, http.StatusConflict, w.Code)
		assert.Contains(t, w.Body.String(), says)
	}
	assert.Equal(t, []int{4, 0}, []int{twins, others})
}

func TestUnknownNameListsTheKnownOnes(t *testing.T) {
	h, switches := open(t, "b", "a", "b")
	pipelines(t, switches, "unlisted")
	for _, w := range []*httptest.ResponseRecorder{
		send(h, "POST", "/handlers/unlisted/disable", ""),
		send(h, "POST", "/", `disable="unlisted"`),
	} {
		assert.Equal(t, http.StatusNotFound, w.Code)
		assert.JSONEq(t, `{"error": "unknown handler \"unlisted\"", "known": ["a", "b"]}`, w.Body.String())
	}
	assert.Empty(t, switches.Disabled())
}

func TestBadRequestsChangeNothing(t *testing.T) {
	h, switches := open(t, "a")
	for _, c := range []struct {
		method, target, form string
		code                 int
		says                 string
	}{
		{"GET", "/handlers/a/disable", "", http.StatusMethodNotAllowed, "POST"},
		{"POST", "/handlers", "", http.StatusMethodNotAllowed, "GET"},
		{"PUT", "/", `disable="a"`, http.StatusMethodNotAllowed, "GET"},
		{"GET", `/?disable="a"`, "", http.StatusOK, "Disable"},
		{"POST", "/", "", http.StatusBadRequest, "/handlers/{name}/enable"},
		{"POST", "/", `disable="a"&enable="a"`, http.StatusBadRequest, "form"},
		{"POST", "/", `disable="a"&pad=` + strings.Repeat("x", 1<<17), http.StatusBadRequest, "form"},
		{"POST", "/handlers/a/pause", "", http.StatusNotFound, "no route"},
		{"POST", "/admin/handlers/a/disable", "", http.StatusNotFound, "StripPrefix"},
	} {
		w := send(h, c.method, c.target, c.form)
		assert.Equal(t, c.code, w.Code, "%s %s", c.method, c.target)
		assert.Contains(t, w.Body.String(), c.says)
		assert.Empty(t, switches.Disabled())
	}
}

func TestCrossOriginWritesAreRefused(t *testing.T) {
	h, switches := open(t, "a")
	for _, headers := range [][]string{
		{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "https://elsewhere.test"},
	} {
		assert.Equal(t, http.StatusForbidden, send(h, "POST", "/handlers/a/disable", "", headers...).Code)
		assert.Equal(t, http.StatusForbidden, send(h, "POST", "/", `disable="a"`, headers...).Code)
		assert.Equal(t, http.StatusOK, send(h, "GET", "/", "", headers...).Code, "a link to the page")
	}
	assert.Empty(t, switches.Disabled())
	assert.Equal(t, http.StatusOK, send(h, "POST", "/handlers/a/disable", "", "Sec-Fetch-Site", "same-origin").Code)
}

func TestATrustedOriginCanSwitchThroughAProxyThatRewritesHost(t *testing.T) {
	const public = "http://ops.test:8080"
	plain, switches := open(t, "a")
	w := send(plain, "POST", "/", `disable="a"`, "Origin", public)
	assert.Equal(t, http.StatusForbidden, w.Code)
	assert.Regexp(t, public+".*TrustedOrigins", w.Body.String())

	options := admin.Options{TrustedOrigins: []string{"http://OPS.test:8080"}}
	guarded, err := options.New(requirePassword("another password"), switches, fake{name: "a"})
	require.NoError(t, err)
	assert.Equal(t, http.StatusUnauthorized, send(guarded, "POST", "/", `disable="a"`, "Origin", public).Code)
	h, err := options.New(admin.NoAuthoriser, switches, fake{name: "a"})
	require.NoError(t, err)
	assert.Equal(t, http.StatusForbidden, send(h, "POST", "/", `disable="a"`, "Origin", "http://ops.test").Code)
	assert.Empty(t, switches.Disabled())
	assert.Equal(t, http.StatusSeeOther, send(h, "POST", "/", `disable="a"`, "Origin", public).Code)
	assert.Equal(t, []string{"a"}, switches.Disabled())
}

func TestAuthoriserGuardsEveryRoute(t *testing.T) {
	switches := handler.NewDisablingService()
	h, err := admin.New(requirePassword("open sesame"), switches, pipelines(t, switches, "hidden")...)
	require.NoError(t, err)
	for _, route := range []string{"GET /", "POST /", "GET /handlers", "POST /handlers/hidden/disable", "POST /handlers/x/enable"} {
		method, target, _ := strings.Cut(route, " ")
		w := send(h, method, target, `disable="hidden"`)
		assert.Equal(t, http.StatusUnauthorized, w.Code, route)
		assert.NotContains(t, w.Body.String(), "hidden")
	}
	assert.Empty(t, switches.Disabled())
}

func TestNewRefusesWhatCouldNotWork(t *testing.T) {
	switches := handler.NewDisablingService()
	_, err := admin.New(nil, switches)
	assert.ErrorContains(t, err, "admin.NoAuthoriser")
	_, err = admin.New(admin.NoAuthoriser, nil)
	assert.ErrorContains(t, err, "DisablingService must not be nil")
	_, err = admin.New(admin.NoAuthoriser, switches, nil)
	assert.ErrorContains(t, err, "handlers[0] must not be nil")
	_, err = admin.New(admin.NoAuthoriser, switches, pipelines(t, nil, "stray")...)
	assert.ErrorIs(t, err, handler.ErrUnknownHandler)
	assert.ErrorContains(t, err, `handler "stray" needs this DisablingService`)
	for _, origin := range []string{"", "ops.test", "http://ops.test/admin"} {
		_, err = admin.Options{TrustedOrigins: []string{"http://ops.test", origin}}.New(admin.NoAuthoriser, switches)
		assert.ErrorContains(t, err, "Options.TrustedOrigins[1]", origin)
	}
}
