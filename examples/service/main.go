// Service is a small HTTP service with two handlers behind a publisher, and with
// configuration, admin and metrics.
//
//	go run ./examples/service [-addr 127.0.0.1:8080] [application.yml ...]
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
// The admin page is at http://localhost:8080/admin/, with no password. Each outcome
// is printed, and the log goes to standard error. Ctrl-C drains the handlers and
// prints their totals; a second one ends the program at once.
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
	flag.Parse()
	if err := run(*addr, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "service:", err)
		os.Exit(1)
	}
}

func run(addr string, files []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	props, err := config.Defaults(defaults, "application.yml").Load("myconf.handler", files...)
	if err != nil {
		return err
	}
	s, err := newService(ctx, props)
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
	fmt.Printf("listening on http://%s\n", listener.Addr())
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
