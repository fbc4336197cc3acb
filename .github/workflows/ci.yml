name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    # This image is Debian, whose package of Chromium .ci/run installs.
    container: golang:1.26
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # The API check reads the commit of the last release.
          persist-credentials: false
      - name: Let Git read a checkout that the container's user does not own
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache
            /go/pkg/mod
          key: go-${{ hashFiles('**/go.sum', '.ci/tools') }}
          restore-keys: go-
      - run: .ci/run

  # Package virtualtime relies on things that Go does not promise. CONTRIBUTING.md lists them.
  virtual-time:
    strategy:
      fail-fast: false
      matrix:
        go: [stable, oldstable]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: ${{ matrix.go }}
          check-latest: true
      - run: go test ./virtualtime ./examples/replay
