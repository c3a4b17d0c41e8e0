package main

import (
	"io"
	"math"
	"slices"
)

// linkResults holds the figures of collectives across hosts.
type linkResults struct {
	results
	goodput float64 // of a link, in bytes a second
}

// linkTime is the microseconds that the busiest link needs for a large row. It is
// NaN for a short one.
func (res linkResults) linkTime(r row) float64 {
	if r.bytes != large {
		return math.NaN()
	}
	return float64(r.linkBytes()) / res.goodput * 1e6
}

// shown converts a row's microseconds to the unit in which it is shown.
func shown(r row, microseconds float64) (float64, string) {
	if r.bytes == large {
		return microseconds / 1e3, "ms"
	}
	return microseconds, "µs"
}

// write prints a Markdown table.
func (res linkResults) write(w io.Writer) {
	table := [][]string{slices.Concat([]string{"Hosts", "Figure"}, res.names, []string{"Ratio", "Link", "Weft / link"})}
	for _, r := range res.rows {
		c := res.compare(r, mixed)
		line := []string{r.placement.String(), r.label}
		for _, figure := range c.figures {
			line = append(line, cell(shown(r, figure)))
		}
		link := res.linkTime(r)
		table = append(table, append(line, cell(c.ratio, ""), cell(shown(r, link)), cell(c.figures[0]/link, "")))
	}
	writeTable(w, 2, table)
}
