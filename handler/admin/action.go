package admin

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// An action is what an operator asks of the handlers that have one name.
type action string

const (
	enable  action = "enable"
	disable action = "disable"
	revisit action = "revisit"
)

const actionRoutes = "/handlers/{name}/enable, /handlers/{name}/disable and /handlers/{name}/revisit"

func (a action) isKnown() bool { return a == enable || a == disable || a == revisit }

// A revisiter is a handler that keeps events after failures.
type revisiter interface{ RevisitNow() }

func parseAction(path string) (name string, _ action, ok bool) {
	rest, ok := strings.CutPrefix(path, "handlers/")
	slash := strings.LastIndex(rest, "/")
	if !ok || slash < 0 {
		return "", "", false
	}
	asked := action(rest[slash+1:])
	return rest[:slash], asked, asked.isKnown()
}

// act reports whether it could do what was asked. If it could not, it answers the request.
func (a *admin) act(w http.ResponseWriter, name string, asked action) bool {
	if known := a.names(); !slices.Contains(known, name) {
		writeJSON(w, http.StatusNotFound, problem{Error: fmt.Sprintf("unknown handler %q", name), Known: known})
		return false
	}
	var err error
	switch asked {
	case enable:
		err = a.switches.Enable(name)
	case disable:
		err = a.switches.Disable(name)
	case revisit:
		err = a.revisit(name)
	}
	if err != nil {
		writeJSON(w, http.StatusConflict, problem{Error: err.Error()})
	}
	return err == nil
}

func (a *admin) revisit(name string) error {
	if !a.switches.IsEnabled(name) {
		return errors.New("the handler is disabled; enabling it revisits its kept events")
	}
	err := errors.New("the handler has no RevisitNow method")
	for _, h := range a.handlers {
		if r, ok := h.(revisiter); ok && h.Name() == name {
			r.RevisitNow()
			err = nil
		}
	}
	return err
}

func (a *admin) names() []string {
	names := make([]string, len(a.handlers))
	for i, h := range a.handlers {
		names[i] = h.Name()
	}
	return slices.Compact(names)
}
