package main

import (
	"fmt"
	"runtime"
	"slices"

	"github.com/weft-hpc/weft/build/internal/benchjson"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

// pair is a job of two ranks.
func pair(fabric string) job { return job{fabric: fabric, ranks: 2} }

// oversubscribed is a job of four ranks for each core.
func oversubscribed(fabric string) job { return job{fabric: fabric, ranks: 4 * runtime.NumCPU()} }

// sized is a row that is named for its benchmark and size.
func sized(j job, benchmark string, bytes int) row {
	return named(j, benchmark+", "+benchjson.FormatSize(bytes), benchmark, bytes)
}

// named is a row whose label also says if its job is oversubscribed.
func named(j job, label, benchmark string, bytes int) row {
	if j == oversubscribed(j.fabric) {
		label += fmt.Sprintf(", %d ranks on %d cores", j.ranks, runtime.NumCPU())
	}
	return row{j, label, benchmark, bytes}
}

// basics is the figures by which message-passing libraries are usually compared.
func basics() []row {
	shm, tcp, crowd := pair("shm"), pair("tcp"), oversubscribed("shm")
	ours, many := job{fabric: "shm", ranks: 2, alone: true}, job{fabric: "shm", ranks: 128, alone: true}
	shared := func(goroutines int) row { return row{ours, fmt.Sprintf(goroutinesLabel, goroutines), "goroutines", 8} }
	return []row{
		sized(shm, "latency", 8),
		sized(shm, "latency", 4*kib),
		sized(shm, "latency", 64*kib),
		sized(shm, "latency", mib),
		sized(shm, "bandwidth", mib),
		sized(shm, "bandwidth", 4*mib),
		sized(shm, "rate", 8),
		{shm, "barrier", "barrier", 0},
		sized(shm, "allreduce", 8),
		sized(shm, "allreduce", mib),
		{shm, "put + flush", "put", 8},
		{shm, "fetch-add", "fetchadd", 8},
		{shm, "match, posted", "posted", 8},
		{shm, "match, unexpected", "unexpected", 8},
		sized(tcp, "latency", 8),
		sized(tcp, "bandwidth", mib),
		sized(tcp, "rate", 8),
		sized(tcp, "allreduce", mib),
		named(crowd, "barrier", "barrier", 0),
		sized(crowd, "allreduce", 8),
		{job{fabric: "shm", ranks: 32, timed: true}, "start and stop 32 ranks", "barrier", 0},
		{shm, "CPU while blocked", "blocked", 0},
		{tcp, "CPU while blocked", "blocked", 0},
		{shm, "heat step, 64 × 64 cells", "stencil", 64 * 8},
		{shm, "heat step, 512 × 512 cells", "stencil", 512 * 8},
		shared(1),
		shared(8),
		shared(64),
		{ours, "overlap of a 16 MiB Isend", "overlap", 16 * mib},
		{many, "latency, 8 B, with 126 idle peers", "idle", 8},
	}
}

// calls is what else programs call.
func calls() []row {
	shm, tcp := pair("shm"), pair("tcp")
	return slices.Concat(
		[]row{{shm, "accumulate + flush, 64 KiB", "accumulate", 64 * kib}},
		exchanges(shm), collectives(shm), collectives(oversubscribed("shm")),
		exchanges(tcp), collectives(tcp))
}

func exchanges(j job) []row {
	return []row{
		{j, "face, 64 × 64 × 2", "face", 64 * 64 * 2 * 8},
		{j, "column, 500", "column", 500 * 8},
		sized(j, "wildcard", 8),
		sized(j, "sendrecv", 32*kib),
		sized(j, "sendrecv", mib),
	}
}

func collectives(j job) []row {
	rows := []row{sized(j, "iallreduce", 64)}
	for _, benchmark := range []string{"bcast", "reduce", "allgather", "alltoall"} {
		rows = append(rows, sized(j, benchmark, 64), sized(j, benchmark, mib))
	}
	return append(rows,
		named(j, "scan + barrier, 64 B", "scan", 64),
		sized(j, "allreduce", 16*kib),
		sized(j, "reducescatter", mib),
		sized(j, "gather", 64*kib),
		named(j, "split", "split", 0))
}

// sweep is latency and bandwidth at every power of two.
func sweep(fabric string) []row {
	var rows []row
	for _, benchmark := range []string{"latency", "bandwidth"} {
		for n := 1; n <= 64*mib; n *= 2 {
			rows = append(rows, sized(pair(fabric), benchmark, n))
		}
	}
	return rows
}

// sizedCollectives names the collectives that move data.
var sizedCollectives = []string{
	"bcast", "reduce", "allreduce", "iallreduce", "reducescatter", "scan", "gather", "scatter", "allgather", "alltoall",
}

// collectiveSweep is each collective at 8 B, and from 16 MiB down by a factor of step.
func collectiveSweep(fabric string, step int) []row {
	sizes := []int{8}
	for elements := 16 * mib / 8; elements > 1; elements /= step {
		sizes = append(sizes, 8*elements)
	}
	slices.Sort(sizes)
	var rows []row
	for _, j := range []job{pair(fabric), oversubscribed(fabric)} {
		for _, benchmark := range sizedCollectives {
			for _, n := range sizes {
				rows = append(rows, sized(j, benchmark, n))
			}
		}
	}
	return rows
}
