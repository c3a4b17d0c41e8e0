// Package benchjson reads the report that "weft bench -json" prints, for the programs
// that set Weft's figures beside another library's. Their C programs print the same form.
package benchjson

import (
	"encoding/json"
	"fmt"
	"slices"
)

// A Report holds the figures of one job.
type Report struct {
	Ranks   int
	Figures []Figure
}

// A Figure is the result of one benchmark at one size.
type Figure struct {
	Benchmark  string
	Bytes      int
	Goroutines int
	Value      float64
	Unit       string

	// The nanoseconds that a cache line took to cross cores, and the most that the program's
	// fixed loop took. They are zero if they were not timed.
	LineBefore, LineAfter, Loop float64
}

// Parse decodes a program's standard output.
func Parse(output []byte) (Report, error) {
	var r Report
	err := json.Unmarshal(output, &r)
	return r, err
}

// FormatSize gives n bytes in the largest unit that divides it, as the tables of
// "weft bench" do.
func FormatSize(n int) string {
	for i, unit := range slices.Backward([]string{"KiB", "MiB", "GiB"}) {
		if size := 1024 << (10 * i); n > 0 && n%size == 0 {
			return fmt.Sprint(n/size, " ", unit)
		}
	}
	return fmt.Sprint(n, " B")
}
