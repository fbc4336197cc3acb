package main

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"os"
	"slices"

	"github.com/sluice/sluice/bench/workload"
)

// The chart has no background, so each colour must show on both white and black.
const (
	ink    = "#767c85"
	faster = "#2f81f7"
	slower = "#cf6a0c"
)

// Sizes are in pixels. The chart is a column of names, and then two panels.
const (
	lineHeight = 20
	namesWidth = 190
	panelWidth = 320
	// labelWidth is kept free at each side of a panel, for the figures beside its marks.
	labelWidth = 80
)

// A chartLine is the speeds of one workload's variants: beside Reactor in the first
// panel, and beside a Go rival in the second.
type chartLine struct {
	name   string
	speeds [2]spread
}

// A chartGroup is the lines of consecutive sections that have the same Go rival.
type chartGroup struct {
	title, rival string
	lines        []chartLine
}

func chartGroups(tables []table) (groups []chartGroup) {
	for _, t := range tables {
		targets := targetsOf(t.rows)
		i := slices.IndexFunc(targets, func(t workload.Target) bool { return t.Rival != "" })
		if i < 0 {
			continue
		}
		if len(groups) == 0 || groups[len(groups)-1].rival != targets[i].Rival {
			groups = append(groups, chartGroup{title: t.Title, rival: targets[i].Rival})
		}
		group := &groups[len(groups)-1]
		group.lines = append(group.lines, chartLines(t.rows, targets[i].About)...)
	}
	return groups
}

func chartLines(rows []*row, goTarget string) (lines []chartLine) {
	for i, first := range rows {
		if i > 0 && rows[i-1].family() == first.family() {
			continue
		}
		variants := slices.DeleteFunc(slices.Clone(rows), func(r *row) bool { return r.family() != first.family() })
		besideReactor := spreadOf(variants, func(r *row) sample { return r.speedAgainst(r.entry(workload.Reactor)) })
		besideGo := spreadOf(variants, func(r *row) sample {
			if target, ok := r.target(goTarget); ok {
				return r.judge(target).sample
			}
			return nil
		})
		if besideReactor != nil || besideGo != nil {
			lines = append(lines, chartLine{first.family(), [2]spread{besideReactor, besideGo}})
		}
	}
	return lines
}

func writeChart(path string, tables []table) error {
	return os.WriteFile(path, drawChart(chartGroups(tables)), 0o600)
}

// A canvas is the body of the chart, drawn from the top down.
type canvas struct {
	bytes.Buffer
	y int // the middle of the current line
	// lowest and highest are the speeds at the ends of each panel's scale.
	lowest, highest float64
}

func drawChart(groups []chartGroup) []byte {
	c := canvas{y: lineHeight / 2, lowest: 0.5, highest: 2}
	for _, g := range groups {
		for _, line := range g.lines {
			for _, speed := range slices.Concat(line.speeds[:]...) {
				c.lowest, c.highest = min(c.lowest, speed.value), max(c.highest, speed.value)
			}
		}
	}
	c.text(0, "", "Sluice's speed, on a logarithmic scale. To the right of 1× it is faster. Each dot is one variant of a workload.")
	for _, g := range groups {
		c.drawGroup(g)
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" `+
		`font-family="sans-serif" font-size="13" fill="%s">`+"\n%s</svg>\n", namesWidth+2*panelWidth, c.y+lineHeight, ink, c.Bytes())
}

func (c *canvas) drawGroup(g chartGroup) {
	c.y += lineHeight * 3 / 2
	c.text(0, `font-weight="bold"`, g.title)
	for panel, rival := range []string{workload.Reactor, g.rival} {
		even := c.x(panel, 1)
		c.text(even, `font-weight="bold" text-anchor="middle"`, "1× = "+rival)
		fmt.Fprintf(c, `<path d="M%d %dv%d" stroke="%s"/>`+"\n", even, c.y+lineHeight/2, len(g.lines)*lineHeight, ink)
	}
	for _, line := range g.lines {
		c.y += lineHeight
		c.text(0, "", line.name)
		for panel, speeds := range line.speeds {
			if speeds != nil {
				c.drawSpeeds(panel, speeds)
			}
		}
	}
}

// drawSpeeds draws a stem from 1× to a dot for each speed, and labels their range.
func (c *canvas) drawSpeeds(panel int, speeds spread) {
	even := c.x(panel, 1)
	for _, speed := range speeds {
		colour, x := faster, c.x(panel, speed.value)
		if speed.value < 1 {
			colour = slower
		}
		fmt.Fprintf(c, `<path d="M%d %dH%d" stroke="%s" stroke-width="2"/><circle cx="%[3]d" cy="%[2]d" r="4" fill="%[4]s"/>`+"\n",
			even, c.y, x, colour)
	}
	low, high := speeds[0].value, speeds[len(speeds)-1].value
	label := twoFigures(low)
	if twoFigures(high) != label {
		label += "–" + twoFigures(high)
	}
	if high < 1 {
		c.text(c.x(panel, low)-8, `text-anchor="end"`, label+"×")
	} else {
		c.text(c.x(panel, high)+8, "", label+"×")
	}
}

// twoFigures rounds down, so that a speed just short of 1 is never shown as 1.
func twoFigures(speed float64) string {
	decimals := max(1-math.Floor(math.Log10(speed)), 0)
	scale := math.Pow(10, decimals)
	return fmt.Sprintf("%.*f", int(decimals), math.Floor(speed*scale)/scale)
}

func (c *canvas) x(panel int, speed float64) int {
	along := math.Log(speed/c.lowest) / math.Log(c.highest/c.lowest)
	return namesWidth + panel*panelWidth + labelWidth + int(math.Round(along*(panelWidth-2*labelWidth)))
}

func (c *canvas) text(x int, attributes, text string) {
	const belowMiddle = 4 // A text is placed by its baseline.
	fmt.Fprintf(c, `<text x="%d" y="%d" %s>%s</text>`+"\n", x, c.y+belowMiddle, attributes, html.EscapeString(text))
}
