package admin

import (
	"context"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"slices"
	"strings"

	"github.com/sluice/sluice/handler"
)

// Managed is what the admin needs of a handler. A [handler.DebouncingParallelHandler]
// and a [handler.Pipeline] have it.
type Managed interface {
	Name() string
	Stats() handler.Stats
}

// An Authoriser is HTTP middleware that passes on the requests that may see and
// switch handlers, and answers the others itself. A GET never changes anything.
type Authoriser func(next http.Handler) http.Handler

// NoAuthoriser is the [Authoriser] that lets in anyone who can reach the port.
func NoAuthoriser(next http.Handler) http.Handler { return next }

type admin struct {
	switches *handler.DisablingService
	handlers []Managed // sorted by name
	page     *template.Template
}

// New returns the admin for handlers, each of which must have switches as the
// Disabling of its Config. It switches no other handler of that service.
func New(authorise Authoriser, switches *handler.DisablingService, handlers ...Managed) (http.Handler, error) {
	if authorise == nil {
		return nil, errors.New("admin: choose an Authoriser, or admin.NoAuthoriser to let anyone in")
	}
	if switches == nil {
		return nil, errors.New("admin: the DisablingService must not be nil")
	}
	for i, h := range handlers {
		if h == nil {
			return nil, fmt.Errorf("admin: handlers[%d] must not be nil", i)
		}
		// Watch answers at once, and fails for a name that the service does not have.
		if _, err := switches.Watch(h.Name()).BlockFirst(context.Background()); err != nil {
			return nil, fmt.Errorf("admin: handler %q needs this DisablingService in its Config: %w", h.Name(), err)
		}
	}
	a := &admin{switches, slices.Clone(handlers), parsePage()}
	slices.SortStableFunc(a.handlers, func(x, y Managed) int { return strings.Compare(x.Name(), y.Name()) })
	return http.NewCrossOriginProtection().Handler(authorise(a)), nil
}

// ServeHTTP does without a ServeMux, whose redirects would lose a stripped prefix
// and whose wildcards do not match every name.
func (a *admin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	path := strings.TrimPrefix(r.URL.Path, "/")
	switch name, enable, isSwitch := parseSwitch(path); {
	case path == "" && r.Method == http.MethodPost:
		a.pressButton(w, r)
	case path == "":
		if allow(w, r, http.MethodGet, http.MethodHead, http.MethodPost) {
			a.showPage(w)
		}
	case path == "handlers":
		if allow(w, r, http.MethodGet, http.MethodHead) {
			writeJSON(w, http.StatusOK, a.statuses())
		}
	case isSwitch:
		if allow(w, r, http.MethodPost) && a.set(w, name, enable) {
			writeJSON(w, http.StatusOK, slices.DeleteFunc(a.statuses(), func(s status) bool { return s.Name != name }))
		}
	default:
		writeJSON(w, http.StatusNotFound, problem{Error: fmt.Sprintf(
			"no route for %q; there are /, /handlers, /handlers/{name}/enable and /handlers/{name}/disable, "+
				"once http.StripPrefix has removed any prefix", r.URL.Path)})
	}
}

func parseSwitch(path string) (name string, enable, ok bool) {
	rest, ok := strings.CutPrefix(path, "handlers/")
	if !ok {
		return "", false, false
	}
	if name, ok = strings.CutSuffix(rest, "/enable"); ok {
		return name, true, true
	}
	name, ok = strings.CutSuffix(rest, "/disable")
	return name, false, ok
}

// allow reports whether r has one of the methods, and answers it if not.
func allow(w http.ResponseWriter, r *http.Request, methods ...string) bool {
	if slices.Contains(methods, r.Method) {
		return true
	}
	allowed := strings.Join(methods, ", ")
	w.Header().Set("Allow", allowed)
	writeJSON(w, http.StatusMethodNotAllowed, problem{Error: "the method must be one of: " + allowed})
	return false
}

// set reports whether it switched the handler, and answers the request if not.
func (a *admin) set(w http.ResponseWriter, name string, enable bool) bool {
	if known := a.names(); !slices.Contains(known, name) {
		writeJSON(w, http.StatusNotFound, problem{Error: fmt.Sprintf("unknown handler %q", name), Known: known})
		return false
	}
	set := a.switches.Disable
	if enable {
		set = a.switches.Enable
	}
	err := set(name)
	if err != nil {
		writeJSON(w, http.StatusInternalServerError, problem{Error: err.Error()})
	}
	return err == nil
}

func (a *admin) names() []string {
	names := make([]string, len(a.handlers))
	for i, h := range a.handlers {
		names[i] = h.Name()
	}
	return slices.Compact(names)
}
