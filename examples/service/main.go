// Service is a small HTTP service with two handlers behind a publisher, and with
// configuration, an admin page and metrics.
//
//	go run ./examples/service [-addr 127.0.0.1:8080] [-traffic] [-dependency hung] [application.yml ...]
//
// It prints an address, which opens the admin page. The page has no password. Each
// outcome is printed too, and the log goes to standard error. Ctrl-C drains the
// handlers and prints their totals, and a second one ends the program at once.
//
// Files, and variables such as MYCONF_HANDLER_DEBOUNCETIME=5s, override the embedded
// application.yml. Rename a product twice within two seconds, and it is indexed once:
//
//	curl -X PUT localhost:8080/products/1 -d name=Tea
//	curl -X PUT localhost:8080/products/1 -d name=Sencha
//	curl -X DELETE localhost:8080/products/2
//
// Switch a handler off, and it catches up when it is switched on again:
//
//	curl -X POST localhost:8080/admin/handlers/search/disable
//	curl -X PUT localhost:8080/products/3 -d name=Jam
//	curl localhost:8080/admin/handlers
//	curl -X POST localhost:8080/admin/handlers/search/enable
//	curl localhost:8080/metrics
//
// To see trouble on the page, run with -traffic, which makes up five events a second.
// Then change how the search handler's dependency behaves, with -dependency or with
// one of these requests. Within about 12 seconds the handler is behind, stuck or
// failing. In an outage it keeps the keys whose retries are used up. Once the dependency
// is healthy again they are revisited by themselves, or at once with the page's button.
//
//	curl -X PUT localhost:8080/dependency/slow
//	curl -X PUT localhost:8080/dependency/hung
//	curl -X PUT localhost:8080/dependency/failing
//	curl -X PUT localhost:8080/dependency/healthy
//	curl -X POST localhost:8080/admin/handlers/search/revisit
//
// Give that handler more events than it has room for, to see it refuse some and recover:
//
//	curl -X POST localhost:8080/search/overload
//
// Shut that handler down while its dependency is slow, to see it drain and then stop:
//
//	curl -X POST localhost:8080/search/shutdown
package main

import (
	"context"
	"embed"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/sluice/sluice/handler/config"
)

//go:embed application.yml
var defaults embed.FS

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "the address to listen on")
	traffic := flag.Bool("traffic", false, "make up five events a second")
	m := healthy
	flag.Func("dependency", "the `mode` of the search handler's dependency: healthy (the default), slow, failing or hung",
		func(text string) (err error) {
			m, err = parseMode(text)
			return err
		})
	flag.Parse()
	if err := run(*addr, *traffic, m, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "service:", err)
		os.Exit(1)
	}
}

func run(addr string, traffic bool, m mode, files []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	props, err := config.Defaults(defaults, "application.yml").Load("myconf.handler", files...)
	if err != nil {
		return err
	}
	s, err := newService(ctx, props, m)
	if err != nil {
		return err
	}
	routes, err := s.routes()
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	fmt.Printf("listening on http://%s\n", browsable(listener.Addr()))
	if traffic {
		go s.sendTraffic(ctx)
	}
	server := &http.Server{Handler: routes, ReadTimeout: 5 * time.Second, WriteTimeout: 5 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	stop() // The next signal is not caught.
	defer s.printTotals()

	// The server goes first, so that the requests under way can still publish.
	deadline, cancel := context.WithTimeout(context.Background(), 25*time.Second)
	defer cancel()
	return errors.Join(err, server.Shutdown(deadline), s.publisher.Shutdown(deadline))
}

// browsable replaces an address such as [::]:8080, which a browser will not open.
func browsable(addr net.Addr) string {
	if tcp, ok := addr.(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		return fmt.Sprint("localhost:", tcp.Port)
	}
	return addr.String()
}
