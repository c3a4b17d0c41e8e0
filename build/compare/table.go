package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/weft-hpc/weft/build/internal/benchjson"
)

// write prints a line of figures for each comparison.
func (res results) write(w io.Writer, lines []comparison) {
	table := [][]string{slices.Concat([]string{"Fabric", "Figure", "Cores"}, res.names, []string{"Ratio", "Rounds"})}
	for _, c := range lines {
		line := []string{c.fabric, c.label, c.speed.String()}
		for _, figure := range c.figures {
			line = append(line, cell(figure, c.unit()))
		}
		table = append(table, append(line, cell(c.ratio, ""), strconv.Itoa(c.rounds)))
	}
	writeTable(w, 3, table)
}

// writeGrids prints the ratios of each job, with a line for each size and a column for
// each benchmark.
func writeGrids(w io.Writer, lines []comparison) {
	var rows []row
	for _, c := range lines {
		rows = append(rows, c.row)
	}
	for _, j := range jobsOf(rows) {
		fmt.Fprintf(w, "Time, Weft / best peer, on %s with %d ranks. Cores were far, near (n) or mixed (m).\n\n", j.fabric, j.ranks)
		writeTable(w, 1, grid(slices.DeleteFunc(slices.Clone(lines), func(c comparison) bool { return c.job != j })))
		fmt.Fprintln(w)
	}
}

var speedMarks = map[speed]string{near: " n", mixed: " m"}

func grid(lines []comparison) [][]string {
	var sizes []int
	heading := []string{"Size"}
	for _, c := range lines {
		sizes, heading = append(sizes, c.bytes), append(heading, c.benchmark)
	}
	slices.Sort(sizes)
	sizes, heading = slices.Compact(sizes), slices.Compact(heading)

	table := [][]string{heading}
	for _, n := range sizes {
		line := make([]string, len(heading))
		line[0] = benchjson.FormatSize(n)
		for _, c := range lines {
			if c.bytes != n || math.IsNaN(c.ratio) {
				continue
			}
			i := slices.Index(heading, c.benchmark)
			line[i] = strings.TrimPrefix(fmt.Sprintf("%s; %.2f%s", line[i], c.ratio, speedMarks[c.speed]), "; ")
		}
		table = append(table, line)
	}
	return table
}

// writeWorst names the row where Weft does worst against the best peer.
func writeWorst(w io.Writer, lines []comparison) {
	var worst row
	slowdown := 0.0
	for _, c := range lines {
		if s := c.slowdown(c.ratio); s > slowdown {
			worst, slowdown = c.row, s
		}
	}
	if slowdown > 0 {
		fmt.Fprintf(w, "\nThe worst is %v, where Weft takes %.2f times as long as the best peer.\n", worst, slowdown)
	}
}

// writeSpeeds says what the machine's speeds were, and how common.
func (res results) writeSpeeds(w io.Writer) {
	all := res.everySample()
	var parts []string
	for _, at := range []speed{near, quiet, far} {
		if n := len(all.at(at)); n > 0 {
			parts = append(parts, fmt.Sprintf("%.0f %% of all figures had %s", 100*float64(n)/float64(len(all)), res.describe(at)))
		}
	}
	if parts != nil {
		fmt.Fprintf(w, "\n%s.\n", strings.Join(parts, ", and "))
	}
}

// describe names a speed, with the median time of a cache line at that speed.
func (res results) describe(at speed) string {
	var times []float64
	for _, s := range res.everySample().at(at) {
		times = append(times, s.before, s.after)
	}
	if at == mixed || times == nil {
		return at.String() + " cores"
	}
	return fmt.Sprintf("%v cores (%.0f ns a cache line)", at, median(times))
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

// writeTable prints a Markdown table, padded so that it also reads as plain text.
// The columns after the first few, which hold text, are set to the right.
func writeTable(w io.Writer, textColumns int, table [][]string) {
	widths, rule := make([]int, len(table[0])), make([]string, len(table[0]))
	for i := range widths {
		for _, line := range table {
			widths[i] = max(widths[i], 2, utf8.RuneCountInString(line[i]))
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
