package admin

import (
	"context"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/handler"
)

// Managed is what the admin needs of a handler. A [handler.DebouncingParallelHandler],
// a [handler.Pipeline] and a Kafka consumer implement it.
//
// The first two also have the method RevisitNow(), for which the page shows a button.
// A type that wraps one of them should pass that method on.
type Managed interface {
	Name() string
	Stats() handler.Stats
	Status() handler.Status
}

// An Authoriser is HTTP middleware that passes on the requests that may see and
// switch handlers, and answers the others itself. A GET never changes anything.
type Authoriser func(next http.Handler) http.Handler

// NoAuthoriser is the [Authoriser] that lets in anyone who can reach the port.
func NoAuthoriser(next http.Handler) http.Handler { return next }

// Options are the settings that most programs do not need. The zero value is what
// [New] uses.
type Options struct {
	// TrustedOrigins are the origins, such as "http://ops.example.com:8080", whose
	// pages may switch handlers even though they seem to belong to another site. List
	// the admin page's public origin here if it is served over plain HTTP through a
	// proxy that rewrites the Host header. Their requests still go through the Authoriser.
	TrustedOrigins []string
}

type admin struct {
	switches *handler.DisablingService
	handlers []Managed // sorted by name
	page     *template.Template
	started  time.Time // stands for the start of the service
}

// New returns the admin for handlers. Each of them must have switches as the Disabling
// of its Config. Other handlers that use switches are neither shown nor switched.
func New(authorise Authoriser, switches *handler.DisablingService, handlers ...Managed) (http.Handler, error) {
	return Options{}.New(authorise, switches, handlers...)
}

// New is like the function [New], but applies the options.
func (o Options) New(authorise Authoriser, switches *handler.DisablingService, handlers ...Managed) (http.Handler, error) {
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
	protection, err := o.crossOriginProtection()
	if err != nil {
		return nil, err
	}
	a := &admin{switches, slices.Clone(handlers), parsePage(), time.Now()}
	slices.SortStableFunc(a.handlers, func(x, y Managed) int { return strings.Compare(x.Name(), y.Name()) })
	return protection.Handler(authorise(a)), nil
}

func (o Options) crossOriginProtection() (*http.CrossOriginProtection, error) {
	protection := http.NewCrossOriginProtection()
	for i, origin := range o.TrustedOrigins {
		// Origins are compared exactly, and a browser sends its own in lower case.
		if err := protection.AddTrustedOrigin(strings.ToLower(origin)); err != nil {
			return nil, fmt.Errorf("admin: Options.TrustedOrigins[%d]: %w", i, err)
		}
	}
	protection.SetDenyHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		writeJSON(w, http.StatusForbidden, problem{Error: fmt.Sprintf(
			"refused a cross-origin request from %q; if that is the admin page behind a proxy, "+
				"add it to admin.Options.TrustedOrigins", r.Header.Get("Origin"))})
	}))
	return protection, nil
}

// ServeHTTP does without a ServeMux, whose redirects would lose a stripped prefix
// and whose wildcards do not match every name.
func (a *admin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	path := strings.TrimPrefix(r.URL.Path, "/")
	switch name, action, isAction := parseAction(path); {
	case path == "" && r.Method == http.MethodPost:
		a.pressButton(w, r)
	case path == "":
		if allow(w, r, http.MethodGet, http.MethodHead, http.MethodPost) {
			a.showPage(w)
		}
	case path == "handlers":
		if allow(w, r, http.MethodGet, http.MethodHead) {
			writeJSON(w, http.StatusOK, a.reports())
		}
	case isAction:
		if allow(w, r, http.MethodPost) && a.act(w, name, action) {
			writeJSON(w, http.StatusOK, slices.DeleteFunc(a.reports(), func(r report) bool { return r.Name != name }))
		}
	default:
		writeJSON(w, http.StatusNotFound, problem{Error: fmt.Sprintf(
			"no route for %q; once http.StripPrefix has removed any prefix, there are /, /handlers, %s",
			r.URL.Path, actionRoutes)})
	}
}

// allow reports whether r has one of the methods. If it does not, allow answers it.
func allow(w http.ResponseWriter, r *http.Request, methods ...string) bool {
	if slices.Contains(methods, r.Method) {
		return true
	}
	allowed := strings.Join(methods, ", ")
	w.Header().Set("Allow", allowed)
	writeJSON(w, http.StatusMethodNotAllowed, problem{Error: "the method must be one of: " + allowed})
	return false
}
