// Package config reads a handler's properties, and the routes of package inject,
// from YAML files, properties files and environment variables.
//
// It reads them as Spring Boot does, so a service that is ported from Spring can keep
// its configuration. Given this config/application.yml,
//
//	myconf:
//	  handler:
//	    debounce-time: 500ms
//	    retry-count: ${RETRIES:5}
//
// Load("myconf.handler", "config/") returns the default properties with those two
// changed. The first argument is the prefix: only the keys that start with it are
// read. An unknown key under the prefix, or a bad value, is an error that names the
// key and its file.
//
// A key may be written in kebab, camel or snake case, and either nested or with dots.
// The environment overrides all files, so MYCONF_HANDLER_RETRYCOUNT=9 changes the
// retry count above.
//
// ${RETRIES:5} is a placeholder. It stands for the environment variable or the key
// named RETRIES, or for 5 if there is neither.
//
// A profile is a name, such as prod, for a set of overrides. With the variable
// SPRING_PROFILES_ACTIVE=prod, the call above also reads config/application-prod.yml.
//
// A file must be in UTF-8, or have a byte order mark, and be no larger than 1 MiB.
// The local files that it names in spring.config.import are read too. The page
// docs/configuration.md lists the keys, and docs/reference/configuration.md every rule.
package config
