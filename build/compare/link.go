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

// write prints a Markdown table. A row has met its targets if Weft is no slower
// than any peer, and within linkSlack of the link.
func (res linkResults) write(w io.Writer) {
	table := [][]string{slices.Concat([]string{"Hosts", "Figure"}, res.names, []string{"Ratio", "Link", "Weft / link", "Met"})}
	for _, r := range res.rows {
		line := []string{r.placement.String(), r.label}
		for _, samples := range res.samples[r] {
			line = append(line, cell(shown(r, median(samples))))
		}
		overLink := median(res.samples[r][0]) / res.linkTime(r)
		_, met := res.verdict(r)
		if overLink > linkSlack {
			met = missed
		}
		table = append(table, append(line, cell(res.ratio(r), ""), cell(shown(r, res.linkTime(r))), cell(overLink, ""), met))
	}
	writeTable(w, table)
}
