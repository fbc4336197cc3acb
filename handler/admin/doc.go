// Package admin lists handlers and switches them off and on over HTTP, in place of
// the JMX controller of the Spring original. [New] returns an http.Handler for you
// to mount, under a prefix with [http.StripPrefix]. It opens no port.
//
//	GET  /                         a page with a row and a button for each handler
//	GET  /handlers                 each handler's name, state and counts, as JSON
//	POST /handlers/{name}/enable   switches it, and lists the handlers of that name
//	POST /handlers/{name}/disable
//
// A name is percent-encoded, as by [net/url.PathEscape]. An unknown one is a 404 that
// lists the known ones. Handlers that share a name are each listed, and share a switch.
//
// Every request goes through the [Authoriser]. A write that a browser sends from
// another origin is refused by [http.CrossOriginProtection], and the page cannot be
// framed.
package admin
