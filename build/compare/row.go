package main

import (
	"fmt"
	"runtime"
	"strings"
)

// A job is one launch of a program, which can measure several rows.
type job struct {
	fabric string
	ranks  int

	// placement is set, in place of fabric, for a job on several hosts.
	placement placement

	// timed marks a job whose one figure is the seconds that it takes.
	timed bool
	// alone marks one that has no counterpart in MPI.
	alone bool
}

// lineFlag returns the flag, if the job can have it, with which either program times a cache line.
func (j job) lineFlag() []string {
	if j.timed || runtime.GOOS != "linux" {
		return nil
	}
	return []string{"-cacheline"}
}

// A row is one figure to compare.
type row struct {
	job
	label     string
	benchmark string // its name in the twin and in weft bench
	bytes     int
}

// goroutines returns how many the row has on each rank, if its label says.
func (r row) goroutines() (n int) {
	_, _ = fmt.Sscanf(r.label, goroutinesLabel, &n) // other labels leave it zero
	return n
}

const goroutinesLabel = "rate, 8 B, goroutines: %d"

func (r row) String() string {
	if r.placement.hosts > 0 {
		return r.placement.String() + " " + r.label
	}
	return r.fabric + " " + r.label
}

// unit is that of the row's figures, which each report must confirm.
func (r row) unit() string {
	if r.timed {
		return "s"
	}
	switch r.benchmark {
	case "bandwidth":
		return "GB/s"
	case "rate", "goroutines":
		return "M/s"
	case "blocked", "overlap":
		return "%"
	}
	return "µs"
}

// higherIsBetter reports whether the row's figures are rates or the like, and not times.
func (r row) higherIsBetter() bool {
	return strings.HasSuffix(r.unit(), "/s") || r.benchmark == "overlap"
}

// slowdown converts a ratio of the row's figures to one in which more is worse.
func (r row) slowdown(ratio float64) float64 {
	if r.higherIsBetter() {
		return 1 / ratio
	}
	return ratio
}

// baseline names the row of Weft's own with which one that MPI lacks is compared, if any.
func (r row) baseline() string {
	switch r.benchmark {
	case "goroutines":
		return "shm " + fmt.Sprintf(goroutinesLabel, 1)
	case "idle":
		return "shm latency, 8 B"
	}
	return ""
}
