package main

import (
	"fmt"
	"slices"

	"github.com/weft-hpc/weft/build/internal/benchjson"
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

// A row is one figure to compare.
type row struct {
	job
	label     string
	benchmark string // its name in the twin, and in weft bench
	bytes     int
	target    target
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

// A target bounds the ratio of Weft's figure to the best peer's.
type target struct {
	bound    float64 // zero if there is none
	higher   bool    // more is better
	absolute bool    // the bound is on Weft's own figure instead
	against  string  // the ratio is to Weft's figure in the row of this name instead
}

func atMost(ratio float64) target  { return target{bound: ratio} }
func atLeast(ratio float64) target { return target{bound: ratio, higher: true} }

// better returns the better of two figures.
func (t target) better(a, b float64) float64 {
	if t.higher {
		return max(a, b)
	}
	return min(a, b)
}

const (
	kib = 1 << 10
	mib = 1 << 20
)

// sized is a row that is named for its benchmark and size.
func sized(j job, benchmark string, bytes int, t target) row {
	return row{j, benchmark + ", " + benchjson.FormatSize(bytes), benchmark, bytes, t}
}

// targets is the table of Weft's goals.
func targets(cores int) []row {
	shm, tcp := job{fabric: "shm", ranks: 2}, job{fabric: "tcp", ranks: 2}
	oversubscribed := job{fabric: "shm", ranks: 4 * cores}
	ranksOnCores := fmt.Sprintf(", %d ranks on %d cores", oversubscribed.ranks, cores)
	asleep := target{bound: 1, absolute: true}
	pair, many := job{fabric: "shm", ranks: 2, alone: true}, job{fabric: "shm", ranks: 128, alone: true}
	shared := func(goroutines int, bound float64) row {
		t := target{bound: bound, higher: true, against: "shm " + fmt.Sprintf(goroutinesLabel, 1)}
		return row{pair, fmt.Sprintf(goroutinesLabel, goroutines), "goroutines", 8, t}
	}
	return []row{
		sized(shm, "latency", 8, atMost(1)),
		sized(shm, "latency", 4*kib, atMost(1)),
		sized(shm, "latency", 64*kib, atMost(1)),
		sized(shm, "latency", mib, atMost(0.7)),
		sized(shm, "bandwidth", mib, atLeast(1.5)),
		sized(shm, "bandwidth", 4*mib, atLeast(1.5)),
		sized(shm, "rate", 8, atLeast(1)),
		{shm, "barrier", "barrier", 0, atMost(1)},
		sized(shm, "allreduce", 8, atMost(1)),
		sized(shm, "allreduce", mib, atMost(0.7)),
		{shm, "put + flush", "put", 8, atMost(1)},
		{shm, "fetch-add", "fetchadd", 8, atMost(1)},
		{shm, "match, posted", "posted", 8, atMost(1.5)},
		{shm, "match, unexpected", "unexpected", 8, atMost(1.5)},
		sized(tcp, "latency", 8, atMost(0.9)),
		sized(tcp, "bandwidth", mib, atLeast(0.95)),
		sized(tcp, "rate", 8, atLeast(10)),
		sized(tcp, "allreduce", mib, atMost(1)),
		{oversubscribed, "barrier" + ranksOnCores, "barrier", 0, atMost(1)},
		{oversubscribed, "allreduce, 8 B" + ranksOnCores, "allreduce", 8, atMost(1)},
		{job{fabric: "shm", ranks: 32, timed: true}, "start and stop 32 ranks", "barrier", 0, atMost(0.2)},
		{shm, "CPU while blocked", "blocked", 0, asleep},
		{tcp, "CPU while blocked", "blocked", 0, asleep},
		{shm, "heat step, 64 × 64 cells", "stencil", 64 * 8, target{}},
		{shm, "heat step, 512 × 512 cells", "stencil", 512 * 8, target{}},
		shared(1, 0),
		shared(8, 0),
		shared(64, 0.5),
		{pair, "overlap of a 16 MiB Isend", "overlap", 16 * mib, target{higher: true}},
		{many, "latency, 8 B, with 126 idle peers", "idle", 8, target{bound: 1.2, against: "shm latency, 8 B"}},
	}
}

// calls is what programs call besides the rows of targets.
func calls(cores int) []row {
	shm, tcp := job{fabric: "shm", ranks: 2}, job{fabric: "tcp", ranks: 2}
	level := atMost(1)
	exchanges := func(j job) []row {
		return []row{
			{j, "face, 64 × 64 × 2", "face", 64 * 64 * 2 * 8, level},
			{j, "column, 500", "column", 500 * 8, level},
			sized(j, "wildcard", 8, level),
			sized(j, "sendrecv", 32*kib, level),
			sized(j, "sendrecv", mib, level),
		}
	}
	collectives := func(j job) []row {
		rows := []row{sized(j, "iallreduce", 64, level)}
		for _, benchmark := range []string{"bcast", "reduce", "allgather", "alltoall"} {
			rows = append(rows, sized(j, benchmark, 64, level), sized(j, benchmark, mib, level))
		}
		return append(rows,
			row{j, "scan + barrier, 64 B", "scan", 64, level},
			sized(j, "allreduce", 16*kib, level),
			sized(j, "reducescatter", mib, level),
			sized(j, "gather", 64*kib, level),
			row{j, "split", "split", 0, level})
	}
	crowded := collectives(job{fabric: "shm", ranks: 4 * cores})
	for i, r := range crowded {
		crowded[i].label += fmt.Sprintf(", %d ranks on %d cores", r.ranks, cores)
	}
	accumulate := row{shm, "accumulate + flush, 64 KiB", "accumulate", 64 * kib, level}
	return slices.Concat([]row{accumulate}, exchanges(shm), collectives(shm), crowded, exchanges(tcp), collectives(tcp))
}

// sweep is latency and bandwidth at every power of two, where Weft should never
// be much slower than a peer.
func sweep(fabric string) []row {
	const slack = 1.2
	pair := job{fabric: fabric, ranks: 2}
	var latency, bandwidth []row
	for n := 1; n <= 64*mib; n *= 2 {
		latency = append(latency, sized(pair, "latency", n, atMost(slack)))
		bandwidth = append(bandwidth, sized(pair, "bandwidth", n, atLeast(1/slack)))
	}
	return append(latency, bandwidth...)
}
