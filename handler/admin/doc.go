// Package admin shows over HTTP how handlers are doing, and switches them off and on.
// It takes the place of the JMX controller of the Spring original. [New] returns an
// http.Handler for you to mount, under a prefix if you use [http.StripPrefix]. It
// opens no port. Mount it both with and without the final slash, as the example does.
//
//	GET  /                         a page that shows each handler, and keeps itself up to date
//	GET  /handlers                 each handler's health, counts, calls and failures, as JSON
//	POST /handlers/{name}/enable   switches the handlers of that name, and lists them
//	POST /handlers/{name}/disable
//	POST /handlers/{name}/revisit  revisits now the events that they keep after failures
//
// A name in a path is percent-encoded, as by [net/url.PathEscape]. An unknown name
// gets a 404 that lists the known ones. Handlers that share a name are each listed,
// and share a switch. The file docs/reference/admin.md describes the fields of the JSON.
//
// Every request goes through the [Authoriser]. Whoever it lets in can read the names
// of events and the text of errors, and can switch handlers. A write that a browser
// sends from another origin is refused by [http.CrossOriginProtection], unless
// [Options] trusts that origin, and the page cannot be put in a frame.
package admin
