package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

// results holds every figure measured.
type results struct {
	rows  []row
	names []string // of the contestants, Weft first

	// samples is indexed by contestant and then by round. A contestant that
	// cannot run a row has no rounds.
	samples map[row][][]float64
}

// median is NaN for no values.
func median(values []float64) float64 {
	n := len(values)
	if n == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(n-1)/2] + sorted[n/2]) / 2
}

// ratio is the median of Weft's figure over another's in the same round. That
// other is the peer that Weft does worst against, or the row that the target
// names. It is NaN if there is none.
func (res results) ratio(r row) float64 {
	others := res.samples[r][1:]
	if i := slices.IndexFunc(res.rows, func(other row) bool { return other.String() == r.target.against }); i >= 0 {
		others = res.samples[res.rows[i]][:1]
	}
	worst := math.NaN()
	for _, theirs := range others {
		var ratios []float64
		for round, figure := range theirs {
			ratios = append(ratios, res.samples[r][0][round]/figure)
		}
		if ratio := median(ratios); math.IsNaN(worst) || r.target.better(ratio, worst) == worst {
			worst = ratio
		}
	}
	return worst
}

// missed is the verdict on a row that does not meet its target.
const missed = "**no**"

// verdict returns the row's target, and whether Weft meets it.
func (res results) verdict(r row) (target, met string) {
	t, got := r.target, res.ratio(r)
	target = fmt.Sprintf("≤ %.3g", t.bound)
	if t.higher {
		target = fmt.Sprintf("≥ %.3g", t.bound)
	}
	if t.absolute {
		target, got = target+" "+r.unit(), median(res.samples[r][0])
	}
	switch {
	case t.bound == 0:
		return "–", "–"
	case math.IsNaN(got):
		return target, "–"
	case t.better(got, t.bound) == got:
		return target, "yes"
	default:
		return target, missed
	}
}

// cell gives v to at least three significant digits.
func cell(v float64, unit string) string {
	if math.IsNaN(v) {
		return "–"
	}
	decimals := 0
	if v > 0 {
		decimals = max(0, 2-int(math.Floor(math.Log10(v))))
	}
	return strings.TrimSpace(fmt.Sprintf("%.*f %s", decimals, v, unit))
}

// write prints the medians, and how they stand against the targets.
func (res results) write(w io.Writer) {
	table := [][]string{slices.Concat([]string{"Fabric", "Figure"}, res.names, []string{"Ratio", "Target", "Met"})}
	for _, r := range res.rows {
		line := []string{r.fabric, r.label}
		for _, samples := range res.samples[r] {
			line = append(line, cell(median(samples), r.unit()))
		}
		target, met := res.verdict(r)
		table = append(table, append(line, cell(res.ratio(r), ""), target, met))
	}
	writeTable(w, table)
}

// writeTable prints a Markdown table, padded so that it also reads as plain text.
func writeTable(w io.Writer, table [][]string) {
	const textColumns = 2 // the rest are set to the right
	widths, rule := make([]int, len(table[0])), make([]string, len(table[0]))
	for i := range widths {
		for _, line := range table {
			widths[i] = max(widths[i], utf8.RuneCountInString(line[i]))
		}
		rule[i] = strings.Repeat("-", widths[i]-1) + ":"
		if i < textColumns {
			rule[i] = strings.Repeat("-", widths[i])
			widths[i] = -widths[i]
		}
	}
	for _, line := range slices.Insert(table, 1, rule) {
		for i, text := range line {
			fmt.Fprintf(w, "| %*s ", widths[i], text)
		}
		fmt.Fprintln(w, "|")
	}
}

// writeWorst names the row where Weft does worst against the best peer.
func (res results) writeWorst(w io.Writer) {
	var worst row
	slowdown := 0.0
	for _, r := range res.rows {
		s := res.ratio(r)
		if r.target.higher {
			s = 1 / s
		}
		if s > slowdown {
			worst, slowdown = r, s
		}
	}
	if slowdown > 0 {
		fmt.Fprintf(w, "\nThe worst is %v, where Weft takes %.2f times as long as the best peer.\n", worst, slowdown)
	}
}
