package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/sluice/sluice/bench/workload"
)

// printMarkdown prints a table, unless it has no lines.
func printMarkdown(w io.Writer, headings []string, lines [][]string) {
	if len(lines) == 0 {
		return
	}
	fmt.Fprintln(w)
	for _, cells := range slices.Concat([][]string{headings, slices.Repeat([]string{"---"}, len(headings))}, lines) {
		fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | "))
	}
}

func format(metric workload.Metric, value float64) string {
	switch metric {
	case workload.Time:
		return threeFigures(value)
	case workload.DelayP50, workload.DelayP99:
		return threeFigures(value/float64(time.Millisecond)) + " ms"
	case workload.HandledShare, workload.Retained, workload.Growth:
		return fmt.Sprintf("%.1f%%", value)
	case workload.KeyBytes:
		return fmt.Sprintf("%.0f B", value)
	default:
		return fmt.Sprintf("%.2f", value)
	}
}

func formatSpeed(s sample) string {
	if len(s) == 1 {
		return threeFigures(s[0]) + "×"
	}
	return fmt.Sprintf("%s× (%s–%s)", threeFigures(s.median()), threeFigures(s[0]), threeFigures(s[len(s)-1]))
}

// threeFigures shows at least three significant figures, with commas and no exponent.
func threeFigures(value float64) string {
	decimals := min(max(2-math.Floor(math.Log10(math.Abs(value))), 0), 4)
	return message.NewPrinter(language.English).Sprintf(fmt.Sprintf("%%.%df", int(decimals)), value)
}
