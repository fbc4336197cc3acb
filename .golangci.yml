version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - containedctx
    - copyloopvar
    - durationcheck
    - errname
    - errorlint
    - gocritic
    - gosec
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - revive
    - sloglint
    - testifylint
    - thelper
    - unconvert
    - unparam
    - usetesting
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      # An assertion that goes on after a failure often shows more.
      disable: [require-error]
    thelper:
      test: { begin: false }
      benchmark: { begin: false }
      tb: { name: false, begin: false }
  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests use seeded random numbers, and files and programs of their own.
      - path: _test\.go
        linters: [gosec, containedctx]
      # The linter cannot follow a response through a Flux to the stage that closes it.
      - path: examples/fetch/main\.go
        linters: [bodyclose]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/sluice/sluice]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
run:
  tests: true
  allow-parallel-runners: true
