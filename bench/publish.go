package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// What is between these markers in a page belongs to the benchmark.
const (
	beginMarker = "<!-- begin results: bench -publish writes this part -->"
	endMarker   = "<!-- end results -->"
)

// splitPage returns the text on either side of the results, without the markers.
func splitPage(path string) (before, after string, err error) {
	page, err := os.ReadFile(path) //nolint:gosec // The user names the page.
	if err != nil {
		return "", "", fmt.Errorf("-publish: %w", err)
	}
	before, rest, _ := strings.Cut(string(page), beginMarker)
	_, after, found := strings.Cut(rest, endMarker)
	if !found {
		return "", "", fmt.Errorf("-publish: %s needs a line %q, and after it a line %q", path, beginMarker, endMarker)
	}
	return before, after, nil
}

// publish replaces the results in a page with the chart and the report.
func publish(page, chart, report string) error {
	before, after, err := splitPage(page)
	if err != nil {
		return err
	}
	link, err := filepath.Rel(filepath.Dir(page), chart)
	if err != nil {
		return err
	}
	results := fmt.Sprintf("%s\n\n![A chart of the speeds in the tables below](%s)\n\n%s\n%s",
		beginMarker, filepath.ToSlash(link), report, endMarker)
	return os.WriteFile(page, []byte(before+results+after), 0o600)
}
