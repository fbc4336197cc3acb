// Package config reads a handler's properties, and the routes of package inject,
// from Spring Boot's application.yml and application.properties files and from the
// environment.
//
// It follows Spring Boot's binding: camel, kebab and snake case, dotted or nested
// keys, map keys in brackets, ${name:default}, multi-document files with profiles,
// and names such as MYCONF_HANDLER_RETRYCOUNT. Later files override earlier ones,
// and the environment overrides all files.
//
// Keys outside the prefix are ignored. An unknown key under it, or a bad value, is
// an error that names the file or variable, and the key.
//
// Only the files that are named are read: neither application-PROFILE.yml nor
// spring.config.import is followed. A file must be in UTF-8, or have a byte order
// mark, and be no larger than 1 MiB.
package config
