package bench

import (
	"fmt"
	"io"
	"math"
	"strconv"
)

// A Table prints figures as they are made, under a heading for each benchmark.
type Table struct {
	W       io.Writer
	heading string // the benchmark of the last figure
}

// Add prints a figure of b.
func (t *Table) Add(b Benchmark, f Figure) {
	if t.heading != b.Name {
		t.heading = b.Name
		fmt.Fprintf(t.W, "\n# %s: %s\n# %-24s%10s\n", b.Name, b.About, "size", b.Unit)
	}
	label := FormatSize(f.Bytes)
	if f.Goroutines > 0 {
		label += fmt.Sprintf(" × %d", f.Goroutines)
	}
	fmt.Fprintf(t.W, "%-26s%10s", label, FormatValue(f.Value))
	if f.LineBefore > 0 {
		fmt.Fprintf(t.W, "   # cache line: %.0f ns before, %.0f after; fixed loop: %.0f ns", f.LineBefore, f.LineAfter, f.Loop)
	}
	fmt.Fprintln(t.W)
}

// FormatValue gives v to at least three significant digits, with no exponent.
func FormatValue(v float64) string {
	decimals := 0
	if v > 0 {
		decimals = max(0, 2-int(math.Floor(math.Log10(v))))
	}
	return strconv.FormatFloat(v, 'f', decimals, 64)
}
